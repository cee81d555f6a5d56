"""Finding the Python maintains, by importing each source in a child process."""

import json
import threading
import time
from contextlib import closing
from dataclasses import dataclass, field

from dueline import Context
from dueline.maintains import MaintainInfo
from dueline.output import MemoryOutput, Stream
from tasks.actions.maintains import pool, sources

IMPORT_SECONDS = 20
#: A failed source is scanned again after this long, since the cause may have passed.
RETRY_SECONDS = 60


@dataclass(frozen=True)
class PythonMaintain:
    info: MaintainInfo
    source: str
    module: str
    place: str


@dataclass(frozen=True)
class Scan:
    maintains: list[PythonMaintain] = field(default_factory=list)
    problem: str = ""
    at: float = field(default_factory=time.monotonic)


class _Discarded(MemoryOutput):
    def write(self, data: bytes | str, stream: Stream = "stdout") -> None:
        """What a file prints while it is listed belongs to no execution."""


_lock = threading.Lock()
_scans: dict[sources.Fingerprint, dict[str, Scan]] = {}


def scans(retry: bool) -> list[Scan]:
    """A scan of each source, kept until a file changes. `retry` repeats those that failed."""
    fingerprint, wanted = sources.fingerprint(), sources.sources()
    known = _scans.get(fingerprint, {})
    if not retry and known.keys() >= wanted.keys():
        # Answer without the lock, which another thread may hold for a slow scan.
        return [known[source] for source in wanted]
    with _lock, closing(pool.OwnProcess()) as process:
        if fingerprint not in _scans:
            _scans.clear()
        known = _scans.setdefault(fingerprint, {})
        for source, place in wanted.items():
            scan = known.get(source)
            if not scan or (retry and scan.problem and time.monotonic() - scan.at > RETRY_SECONDS):
                known[source] = _scan(source, place, process)
        return [known[source] for source in wanted]


def _scan(source: str, place: str, process: pool.OwnProcess) -> Scan:
    deadline = time.monotonic() + IMPORT_SECONDS
    context = Context(output=_Discarded(), interrupted=lambda: time.monotonic() > deadline)
    describe = "tasks.actions.maintains.loading:describe"
    outcome = pool.call(describe, {"source": source}, context, caller=process)
    if outcome.status != "ok":
        cause = f"It takes over {IMPORT_SECONDS} s." if context.interrupted() else outcome.detail
        return Scan(problem=f"{place} does not import. {cause}")
    return Scan(
        [
            PythonMaintain(MaintainInfo.from_json(each, "python"), source, each["module"], place)
            for each in json.loads(outcome.result)
        ]
    )
