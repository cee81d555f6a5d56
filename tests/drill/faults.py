"""The drill's workers, and what is done to them, their database and their SSH server."""

import signal
import sqlite3
import sys
import threading
import time
import uuid
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass

import psutil

_TO_WORKERS = ("kill", "freeze", "restart", "kill_keeper")
#: The part that each other kind hits. Only the first worker reaches PostgreSQL through a relay.
_PARTS = {
    "restart_database": "database",
    "cut": 0,
    "lock": "database",
    "cut_ssh": "ssh",
    "stall_ssh": "ssh",
}
KINDS = (*_TO_WORKERS, *_PARTS)


@dataclass
class Parts:
    sshd: object
    ssh_relay: object
    postgresql: object = None
    database_relay: object = None


class Fleet:
    def __init__(self, site, size, parts, without):
        self._site, self._parts, self._without = site, parts, without
        #: In the environment of every process that comes of this fleet.
        self._mark = uuid.uuid4().hex
        self.faults = Counter()
        self._past_the_lease = int(site.environment["DUELINE_LEASE"]) * 4 // 3
        self._workers = [self._start(number) for number in range(size)]
        self._afflicted = set()

    def __enter__(self):
        for worker in self._workers:
            worker.wait_for("is ready")
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        for process in self._site.processes:
            process.end()

    def spools(self):
        return [path.name for path in self._site.home.glob("spool/*")]

    def wait_until_tidy(self, seconds=30):
        """Live workers remove the spools of the others only some seconds after their last use."""
        give_up = time.monotonic() + seconds
        while len(self.spools()) > len(self._workers) and time.monotonic() < give_up:
            time.sleep(0.5)

    def logs(self):
        return "".join(process.output for process in self._site.processes)

    def processes_left(self):
        """Keepers and the SSH server get the time that they take to end what a worker left."""
        marks = {("DRILL", self._mark), ("HOME", str(self._parts.sshd.home))}
        give_up = time.monotonic() + 15
        while True:
            everyone = [each.info for each in psutil.process_iter(["environ", "cmdline"])]
            left = [each["cmdline"] for each in everyone if marks & (each["environ"] or {}).items()]
            if not left or time.monotonic() > give_up:
                return left
            time.sleep(0.5)

    def start(self, *arguments, **environment):
        program = ["-m", "tests.drill.program", ",".join(self._without), *arguments]
        return self._site.start(*program, program=sys.executable, DRILL=self._mark, **environment)

    def suffer(self, count, seconds, spared, chance):
        """Faults overlap, but each part has one at a time."""
        unfit = ["lock"] if self._parts.postgresql else ["restart_database", "cut"]
        kinds = [kind for kind in KINDS if kind not in (*spared, *unfit)]
        common = [kind for kind in kinds if kind in _TO_WORKERS]
        began, threads = time.monotonic(), []
        for index in range(count if kinds else 0):
            time.sleep(max(began + index * seconds / count - time.monotonic(), 0))
            # Each kind comes once before chance takes over, so a short drill has them all.
            fault = kinds[index] if index < len(kinds) else chance.choice(kinds + common)
            number, roll = chance.randrange(len(self._workers)), chance.random()
            is_long = seconds > 120 and roll < 0.08
            length = self._past_the_lease if is_long else 0.5 + 3 * roll
            while (part := _PARTS.get(fault, number)) in self._afflicted:
                fault = fault if fault in common or not common else common[0]
                number = (number + 1) % len(self._workers)
                time.sleep(0.02)
            self._afflicted.add(part)
            threads.append(threading.Thread(target=self._inflict, args=[fault, part, length]))
            threads[-1].start()
        for thread in threads:
            thread.join()

    def kill(self, number, _):
        self._workers[number].kill()
        self._workers[number].wait()
        self._workers[number] = self._start(number)
        self._await(number)

    def restart(self, number, _):
        """As an upgrade does. Half of the workers drain, and the others leave their work."""
        self._workers[number].terminate()
        self._workers[number] = self._start(number)
        self._await(number)

    def kill_keeper(self, number, _):
        for keeper in self._site.keepers():
            with suppress(psutil.NoSuchProcess):
                if keeper.ppid() == self._workers[number].pid:
                    keeper.kill()

    def freeze(self, number, length):
        self._workers[number].send_signal(signal.SIGSTOP)
        time.sleep(length)
        self._workers[number].send_signal(signal.SIGCONT)

    def cut(self, _, length):
        _cut(self._parts.database_relay, length)

    def cut_ssh(self, _, length):
        _cut(self._parts.ssh_relay, length)

    def stall_ssh(self, _, length):
        self._parts.ssh_relay.stall()
        time.sleep(length)
        self._parts.ssh_relay.mend()

    def restart_database(self, _, length):
        self._parts.postgresql.stop("immediate" if length > 2 else "fast")
        time.sleep(min(length, 3) / 3)
        self._parts.postgresql.start()

    def lock(self, _, length):
        with closing(sqlite3.connect(self._site.home / "dueline.sqlite3", timeout=120)) as intruder:
            intruder.execute("BEGIN IMMEDIATE")
            time.sleep(length)

    def _inflict(self, fault, part, length):
        try:
            getattr(self, fault)(part, length)
            lasts = fault in ("freeze", "cut", "lock", "cut_ssh", "stall_ssh")
            is_long = lasts and length == self._past_the_lease
            self.faults[fault + (f" for {length} s" if is_long else "")] += 1
        finally:
            self._afflicted.discard(part)

    def _start(self, number):
        environment, relay = {}, self._parts.database_relay
        if relay and number == 0:
            environment["DUELINE_DATABASE_URL"] = self._parts.postgresql.url("postgres", relay.port)
        on_stop = "drain" if number % 2 else "leave"
        return self.start(
            "worker", "--name", f"worker-{number}", "--on-stop", on_stop, **environment
        )

    def _await(self, number):
        """As a service manager would, start it again if it found the database away."""
        give_up = time.monotonic() + 180
        while "is ready" not in self._workers[number].output and time.monotonic() < give_up:
            if self._workers[number].poll() is not None:
                self._workers[number] = self._start(number)
            time.sleep(0.1)


def _cut(relay, length):
    relay.stall()
    time.sleep(length / 2)
    relay.cut()
    time.sleep(length / 2)
    relay.mend()
