"""Notes that outlast an attempt, so that the next one can go on without doing anything twice."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol

Facts = Mapping[str, Any]


class Ledger(Protocol):
    """A task's entries. Each lasts until the last execution to write it succeeds or is pruned."""

    def read(self, prefix: str = "") -> dict[str, Facts]:
        """Those whose keys begin so: this execution's, and what failed ones have left."""

    def write(self, changes: Mapping[str, Facts | None], lasting: Collection[str] = ()) -> None:
        """Commit all of them, or raise Failure. None removes an entry.

        The entries whose keys are `lasting` outlive the pruning of a failed execution.

        A key has up to 100 characters, and facts are stored as JSON, in the clear. It fails once
        the attempt has been given up, so write before each step that must not happen after that.
        """

    def claim(self, key: str) -> bool:
        """Hold the key until this attempt ends. False while another running attempt holds it."""


class MemoryLedger:
    """For tests."""

    def __init__(self) -> None:
        self._entries: dict[str, Facts] = {}

    def read(self, prefix: str = "") -> dict[str, Facts]:
        return {key: facts for key, facts in self._entries.items() if key.startswith(prefix)}

    def write(self, changes: Mapping[str, Facts | None], lasting: Collection[str] = ()) -> None:
        for key, facts in changes.items():
            if facts is None:
                self._entries.pop(key, None)
            else:
                self._entries[key] = dict(facts)

    def claim(self, key: str) -> bool:
        return True
