"""The drill's workers, and what is done to them and to their database."""

import signal
import sqlite3
import sys
import threading
import time
import uuid
from collections import Counter
from contextlib import closing, suppress

import psutil


class Fleet:
    def __init__(self, site, size, server, relay, without):
        self._site, self._server, self._relay, self._without = site, server, relay, without
        #: In the environment of every process that comes of this fleet.
        self.mark = uuid.uuid4().hex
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

    def suffer(self, count, seconds, chance):
        """Faults overlap, but each part has one at a time."""
        common = [self.kill, self.freeze, self.restart, self.kill_keeper]
        kinds = common + ([self.restart_database, self.cut] if self._server else [self.lock])
        began, threads = time.monotonic(), []
        for index in range(count):
            time.sleep(max(began + index * seconds / count - time.monotonic(), 0))
            # Each kind comes once before chance takes over, so a short drill has them all.
            fault = kinds[index] if index < len(kinds) else chance.choice(kinds + common)
            number, roll = chance.randrange(len(self._workers)), chance.random()
            part = {self.cut: 0, self.restart_database: "database", self.lock: "database"}
            part = part.get(fault, number)
            is_long = seconds > 120 and roll < 0.08
            length = self._past_the_lease if is_long else 0.5 + 3 * roll
            while part in self._afflicted:
                fault = fault if fault in common else self.kill
                part = number = (number + 1) % len(self._workers)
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
        self._relay.stall()
        time.sleep(length / 2)
        self._relay.cut()
        time.sleep(length / 2)
        self._relay.mend()

    def restart_database(self, _, length):
        self._server.stop("immediate" if length > 2 else "fast")
        time.sleep(min(length, 3) / 3)
        self._server.start()

    def lock(self, _, length):
        with closing(sqlite3.connect(self._site.home / "dueline.sqlite3", timeout=120)) as intruder:
            intruder.execute("BEGIN IMMEDIATE")
            time.sleep(length)

    def _inflict(self, fault, part, length):
        try:
            fault(part, length)
            lasts = fault in (self.freeze, self.cut, self.lock)
            is_long = lasts and length == self._past_the_lease
            self.faults[fault.__name__ + (f" for {length} s" if is_long else "")] += 1
        finally:
            self._afflicted.discard(part)

    def _start(self, number):
        environment = {"DRILL": self.mark}
        if self._relay and number == 0:
            environment["DUELINE_DATABASE_URL"] = self._server.url("postgres", self._relay.port)
        program = (
            ["-m", "tests.drill.unguarded", self._without]
            if self._without
            else ["-m", "scheduler_site"]
        )
        on_stop = "drain" if number % 2 else "leave"
        arguments = [*program, "worker", "--name", f"worker-{number}", "--on-stop", on_stop]
        return self._site.start(*arguments, program=sys.executable, **environment)

    def _await(self, number):
        """As a service manager would, start it again if it found the database away."""
        give_up = time.monotonic() + 180
        while "is ready" not in self._workers[number].output and time.monotonic() < give_up:
            if self._workers[number].poll() is not None:
                self._workers[number] = self._start(number)
            time.sleep(0.1)
