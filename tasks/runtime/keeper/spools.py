"""What a worker finds in the spools that other workers of its home have left."""

import threading
import time
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from weakref import WeakValueDictionary

from servers.processes import end_processes
from tasks.runtime.keeper import folder
from tasks.runtime.keeper.client import Keeper
from tasks.runtime.keeper.journal import KILLED, Facts, JournalReader
from tasks.runtime.keeper.local import unknown_because

#: How long a keeper that lives may take to say whether it has started some work.
PATIENCE_SECONDS = 5
#: A process that began this close to a noted start is the one that was started.
_SAME_START_SECONDS = 5
_VANISHED = f"{KILLED}, or its host restarted"

#: Keepers that have just failed to answer. They are not waited for again with each further token.
_silent_until: dict[Path, float] = {}


@dataclass(frozen=True)
class Sighting:
    state: Literal["never started", "running", "ended", "unknown"]
    #: What the worker gave the keeper with the start.
    memo: str = field(default="", repr=False)
    #: For "unknown": why, as a detail for the attempt.
    cause: str = ""
    #: Whether the work is a maintain, and not a command.
    is_call: bool = False


def spools_folder(home: Path) -> Path:
    return home / "spool"


def new_keeper(home: Path) -> Keeper:
    """Its spool's name is to be its worker's token, with which each attempt's token begins."""
    return Keeper(spools_folder(home) / uuid.uuid4().hex)


class Spool:
    """Another worker's spool. The threads that follow work in it share one reading of it."""

    _known: "WeakValueDictionary[Path, Spool]" = WeakValueDictionary()

    def __init__(self, path: Path) -> None:
        self.path = path
        self._journal = JournalReader(path)
        self._lock = threading.Lock()

    @classmethod
    def of(cls, spools: Path, token: str) -> "Spool":
        path = spools / token.partition("-")[0]
        return cls._known.setdefault(path, cls(path))

    def read(self, token: str) -> tuple[Facts, Facts, str]:
        """The token's facts, those of the journal, and the journal's fault."""
        with self._lock:
            journal = self._journal.refresh()
            return dict(journal.entries.get(token, {})), dict(journal.own), journal.fault

    def follow(self, token: str, *messages: list[object]) -> Facts:
        """The facts of started work. With no keeper left to tell its end, that is unknown."""
        # Ask before reading, since a keeper writes its last ending before it exits.
        has_keeper = folder.tell_keeper(self.path, *messages)
        entry, _, fault = self.read(token)
        if "end" not in entry and not has_keeper:
            entry["end"] = {"at": time.time(), "unknown": fault or _VANISHED}
        if "unknown" in entry.get("end", ()):
            end_work(token, entry)
        return entry


def look(spools: Path, token: str, claimed_at: float) -> Sighting:
    """What became of the token's work. It cannot start after this, so ask only about the dead's."""
    spool = Spool.of(spools, token)
    is_known_silent = time.monotonic() < _silent_until.get(spool.path, 0)
    give_up = time.monotonic() + (0 if is_known_silent else PATIENCE_SECONDS)
    while True:
        has_keeper = folder.tell_keeper(spool.path, ["take", token])
        with folder.if_abandoned(spool.path) as is_abandoned:
            entry, own, fault = spool.read(token)
        if "start" in entry:
            return _sighting_of(spool.follow(token))
        is_final = "taken" in entry or "sealed" in own
        if is_final and not fault and claimed_at > own["whole_since"]:
            return Sighting("never started")
        if is_final or (is_abandoned and not has_keeper) or time.monotonic() > give_up:
            break
        time.sleep(0.02)
    if is_final:
        cause = fault or "its spool no longer holds it"
    elif is_abandoned:
        cause = fault or _VANISHED
    else:
        cause = fault or "its keeper does not answer"
        _silent_until[spool.path] = time.monotonic() + PATIENCE_SECONDS
    end_work(token, entry)
    return Sighting("unknown", cause=unknown_because(cause))


def _sighting_of(entry: Facts) -> Sighting:
    if cause := entry.get("end", {}).get("unknown"):
        return Sighting("unknown", cause=unknown_because(cause))
    start = entry["start"]
    return Sighting("ended" if "end" in entry else "running", start["memo"], "", start["is_call"])


def end_work(token: str, entry: Facts) -> None:
    """End the processes of work that no keeper has. After a restart, its pid is another's."""
    import psutil

    groups = []
    if "pid" in entry and "start" in entry:
        with suppress(psutil.Error):
            began = psutil.Process(entry["pid"]).create_time()
            if abs(began - entry["start"]["at"]) < _SAME_START_SECONDS:
                groups.append(entry["pid"])
    end_processes(groups, [token])


def tidy(spools: Path, wanted_tokens: Callable[[], Collection[str]]) -> None:
    """Remove the spools that have no worker, no keeper, and none of the wanted tokens."""
    # Ask only afterwards, since a spool can get further tokens until it is abandoned.
    abandoned = [path for path in spools.glob("*") if path.is_dir() and _is_abandoned(path)]
    wanted = {token.partition("-")[0] for token in wanted_tokens()} if abandoned else set()
    for path in abandoned:
        if path.name in wanted:
            continue
        with folder.if_abandoned(path) as is_abandoned:
            if is_abandoned:
                for token, entry in JournalReader(path).refresh().entries.items():
                    if "start" in entry and "end" not in entry:
                        end_work(token, entry)
                folder.remove(path)


def _is_abandoned(path: Path) -> bool:
    with folder.if_abandoned(path) as is_abandoned:
        return is_abandoned
