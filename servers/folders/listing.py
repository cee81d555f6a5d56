"""What a listing is, and the rules that hold wherever its entries come from."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from dueline import Failure

MAX_ENTRIES = 500_000
MAX_LISTING_SECONDS = 600
MAX_NOTES = 10


class FileInfo(NamedTuple):
    name: str
    size: int
    #: Seconds since 1970, if the server tells them exactly.
    modified: float | None

    def is_same_as(self, size: int | None, modified: float | None) -> bool:
        # A time that the server gives in one check and not in the next is no change.
        times = (self.modified, modified)
        return self.size == size and (None in times or self.modified == modified)


class MissingFolder(Failure):
    """The folder is not there. To a watch that is an error; a wait expects it to be made."""


@dataclass(frozen=True)
class Listing:
    files: list[FileInfo]
    #: A sentence for each entry that was skipped.
    notes: list[str]
    #: Whether the times may be the server's local time, and so all shift at its clock changes.
    times_may_be_local: bool = field(default=False, compare=False)


class Collector:
    def __init__(
        self, path: str, matches: Callable[[str], bool], encoding: str, seconds: float | None = None
    ) -> None:
        self.times_may_be_local = False
        self._path = path
        self._matches = matches
        self._encoding = encoding
        self._files: dict[str, FileInfo] = {}
        self._notes: list[str] = []
        self._entries = 0
        self._seconds = seconds or MAX_LISTING_SECONDS
        self._give_up = time.monotonic() + self._seconds

    @property
    def seconds_left(self) -> float:
        return self._give_up - time.monotonic()

    def count(self) -> None:
        """Called for each entry as it arrives, so that no server can go on for ever."""
        self._entries += 1
        if self._entries > MAX_ENTRIES:
            raise self.failure(f"it has more than {MAX_ENTRIES:,} entries")
        self._check_time()

    def wanted(self, raw_name: bytes) -> str | None:
        """The name as text, if it matches."""
        try:
            name = raw_name.decode(self._encoding)
        except UnicodeDecodeError:
            self.note(raw_name, f"its name is not {self._encoding}")
            return None
        if "/" in name or "\0" in name:
            self.note(raw_name, "it is not the name of a file in this folder")
            return None
        return name if self._matches(name) else None

    def add(self, name: str, size: int, modified: float | None) -> None:
        self._check_time()
        self._files[name] = FileInfo(name, size, modified)

    def note(self, raw_name: bytes, cause: str) -> None:
        self._notes.append(f"Passed over {repr(raw_name[:200])[1:]}: {cause}.")

    def failure(self, cause: object, is_missing: bool = False) -> Failure:
        kind = MissingFolder if is_missing else Failure
        return kind(f"Cannot list {self._path}: {str(cause).rstrip('.')}.")

    def listing(self) -> Listing:
        notes = self._notes[:MAX_NOTES]
        if more := len(self._notes) - len(notes):
            notes.append(f"Passed over {more} more.")
        return Listing(list(self._files.values()), notes, self.times_may_be_local)

    def _check_time(self) -> None:
        if self.seconds_left < 0:
            raise self.failure(f"it took more than {self._seconds:g} s")
