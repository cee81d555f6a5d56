"""The one job that every contender runs. It notes its own start, so no scheduler times itself."""

import shlex
import subprocess
import time
from typing import NamedTuple

SLOTS = 10
#: Every scheduled job recurs, so each contender must also work out and store its next due time.
PERIOD = 24 * 3600
#: After this long without a start, whatever has not started is lost.
PATIENCE = 20


class Job(NamedTuple):
    name: str
    command: str
    due: int = 0


def run(command):
    """How the floor and the peers run a job: they capture no output."""
    subprocess.run(command, shell=True, check=True)


def dormant(count):
    """Jobs that are stored, and not due for hours."""
    first = int(time.time()) + PERIOD // 4
    return [Job(f"stored-{n}", "echo done", first + n * PERIOD // 2 // count) for n in range(count)]


class Journal:
    def __init__(self, path):
        self._path = path
        path.touch()

    def job(self, number, due=0):
        command = f"date '+{number} %s.%N' >> {shlex.quote(str(self._path))}"
        return Job(f"{self._path.name}-{number}", command, due)

    def __len__(self):
        return self._path.read_bytes().count(b"\n")

    def wait_for(self, count, patience=PATIENCE):
        """Whether that many have started. It looks seldom, to leave the cores to the contender."""
        seen, seen_at = 0, time.monotonic()
        while (started := len(self)) < count:
            if started > seen:
                seen, seen_at = started, time.monotonic()
            if time.monotonic() > seen_at + patience:
                return False
            time.sleep(0.2)
        return True

    def starts(self):
        """When each job first started, by its number."""
        lines = map(str.split, reversed(self._path.read_text().splitlines()))
        return {int(number): float(moment) for number, moment in lines}
