"""The attempts that have processes besides their work. Those must not outlive the worker."""

import threading

from tasks.runtime.keeper.jobs import end_in_thread
from tasks.runtime.keeper.journal import Journal

#: How often `repeatable` attempts are ended anew while the lease is expired.
_EXPIRED_SECONDS = 1.0


class Guards:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        #: The process groups of each attempt, by its marker.
        self._groups: dict[str, set[int]] = {}
        self._repeatable: set[str] = set()
        self._ender: threading.Thread | None = None
        self._next_ending = 0.0

    def __bool__(self) -> bool:
        return bool(self._groups)

    def open(self, marker: str, repeatable: bool) -> None:
        if marker not in self._groups:
            self._groups[marker] = set()
            if repeatable:
                self._repeatable.add(marker)

    def watch(self, marker: str, group: int) -> None:
        if marker in self._groups:
            self._groups[marker].add(group)

    def close(self, marker: str) -> None:
        self._groups.pop(marker, None)
        self._repeatable.discard(marker)

    @property
    def is_ending(self) -> bool:
        return self._ender is not None and self._ender.is_alive()

    def end_repeatable(self, now: float) -> None:
        """For an expired lease, since another worker may then repeat these attempts."""
        if now > self._next_ending and not self.is_ending:
            self._next_ending = now + _EXPIRED_SECONDS
            self._end(list(self._repeatable))

    def end_all(self) -> None:
        self._end(list(self._groups))
        self._groups.clear()
        self._repeatable.clear()

    def without_work(self, markers: list[str]) -> list[str]:
        """An attempt's work carries its marker too, and so do the children that it has left."""
        return [each for each in markers if "start" not in self._journal.entries.get(each, {})]

    def _end(self, markers: list[str]) -> None:
        if markers:
            groups = [group for marker in markers for group in self._groups[marker]]
            self._ender = end_in_thread(groups, self.without_work(markers))
