"""Ending an attempt's local processes. The keeper imports this: no Django here."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from servers.intervals import GRACE_SECONDS

if TYPE_CHECKING:
    from psutil import Process

    from servers.process_table import ProcessTable

#: A process that is stuck in the kernel survives even KILL, and must not hold its slot for ever.
KILL_SECONDS = 10
#: The pause between two checks doubles, so that waiting for hundreds of slow processes costs the
#: worker little.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5


def end_processes(groups: Iterable[int], markers: Iterable[str]) -> None:
    """End the members of these groups, the processes with these markers, and their descendants."""
    targets = _Targets(groups, markers)
    try:
        targets.terminate()
        # Scan again as processes end: a child that a TERM handler starts, to clean up, gets the
        # rest of the grace period too.
        give_up = time.monotonic() + GRACE_SECONDS
        while targets.wait(give_up):
            targets.scan()
        if targets.found:
            # Suspend the survivors, so that they cannot fork while the last scan looks for their
            # children.
            targets.send(signal.SIGSTOP)
            targets.scan()
    finally:
        # Kill the groups even if no scan found anything: a process that keeps forking and exiting
        # can slip past a scan.
        targets.send(signal.SIGKILL)
    give_up = time.monotonic() + KILL_SECONDS
    while targets.wait(give_up):
        targets.scan()
        targets.send(signal.SIGKILL)


class _Targets:
    def __init__(self, groups: Iterable[int], markers: Iterable[str]) -> None:
        #: Parents come first. Otherwise a shell would see its child end, and start its next
        #: command.
        self._groups = list(dict.fromkeys(groups))
        self._markers = set(markers)
        #: Targets that share their group with unrelated processes, and so are signalled one by one.
        self._strays: list[Process] = []
        self.found: set[Process] = set()

    def terminate(self) -> None:
        """Send each process one TERM. Known groups go first, since scanning the host is slow."""
        self._groups = _with_groups_of_descendants(self._groups)
        first = list(self._groups)
        # CONT, because a suspended process would not see the signal.
        self.send(signal.SIGTERM, signal.SIGCONT)
        table = self.scan()
        # These groups have had their TERM. Their descendants get none now, since they may have been
        # started to clean up.
        signalled = table.with_descendants(
            process for group in first for process in table.members(group)
        )
        groups = [group for group in self._groups[len(first) :] if table.members(group) - signalled]
        strays = [process for process in self._strays if process not in signalled]
        for number in (signal.SIGTERM, signal.SIGCONT):
            _send(number, groups, strays)

    def scan(self) -> ProcessTable:
        # psutil is loaded only once something must end.
        from servers.process_table import fresh_table

        table = fresh_table()
        self.found = table.find(self._groups, self._markers, self.found)
        self._strays = []
        for process in sorted(self.found, key=lambda each: (each.create_time(), each.pid)):
            if (group := table.group_of[process]) in self._groups:
                continue
            if table.members(group) <= self.found:
                self._groups.append(group)
            else:
                self._strays.append(process)
        return table

    def send(self, *numbers: int) -> None:
        for number in numbers:
            _send(number, self._groups, self._strays)

    def wait(self, give_up: float) -> bool:
        """Wait for the last scan's processes. True if there were any, and all ended in time."""
        from servers.process_table import is_alive

        pause = _FIRST_PAUSE
        while self.found and (left := give_up - time.monotonic()) > 0:
            time.sleep(min(pause, left))
            if not any(map(is_alive, self.found)):
                return True
            pause = min(2 * pause, _LONGEST_PAUSE)
        return False


def _with_groups_of_descendants(leaders: list[int]) -> list[int]:
    """The leaders' process groups, and those of their descendants.

    Call this before any signal: once orphaned, a process with an empty environment cannot be
    traced. Linux lists each thread's children, so this reads no other processes.
    """
    groups, family = dict.fromkeys(leaders), list(leaders)
    for pid in family:
        with suppress(OSError):
            group = os.getpgid(pid)
            if pid in leaders and group != pid:
                # The leader is long gone, and an unrelated process has its pid.
                continue
            groups[group] = None
            for thread in Path(f"/proc/{pid}/task").iterdir():
                family += map(int, (thread / "children").read_text().split())
    return list(groups)


def _send(number: int, groups: Iterable[int], strays: Iterable[Process]) -> None:
    """A signal to a group reaches every member, even one that is forking at that moment."""
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
    for process in strays:
        with suppress(ProcessLookupError, PermissionError):
            if process.is_running():
                os.kill(process.pid, number)
