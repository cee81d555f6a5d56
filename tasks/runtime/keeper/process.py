"""The keeper process: runs a worker's local processes, and keeps its attempts' work after it.

It stays small: no Django, and psutil only once something must end. Its worker sends it lines of
JSON over a socket. Other workers read its spool, and write to the named pipe there.
"""

import json
import os
import signal
import socket
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from tasks.runtime.keeper import folder
from tasks.runtime.keeper.calls import CallJob, Children
from tasks.runtime.keeper.guards import Guards
from tasks.runtime.keeper.jobs import CommandJob, Job, NotStarted
from tasks.runtime.keeper.journal import Facts
from tasks.runtime.keeper.loop import READ_BYTES, Lines, Loop, Sender
from tasks.runtime.keeper.own_spool import OwnSpool
from tasks.runtime.keeper.sinks import Recording, Relay

#: How often timeouts and leases are checked and new output is spooled, while there is any work.
TICK_SECONDS = 0.1


class KeeperProcess:
    def __init__(self, spool: Path, worker: socket.socket, lock: int, worker_pid: int) -> None:
        self._worker, self._worker_pid = worker, worker_pid
        self._loop = Loop()
        self.spool = OwnSpool(spool, lock, self._loop, self._obey_adopter)
        self._journal = self.spool.journal
        self._children = Children(self._loop)
        self._jobs: dict[str, Job] = {}
        self._guards = Guards(self._journal)
        self._unwanted: set[str] = set()
        self._lease_ends = float("inf")
        self._has_worker = True
        self._may_remove_spool = False
        self._next_tick = 0.0
        self._requests = Lines()
        self._to_obey: deque[list[Any]] = deque()
        self._replies = Sender(self._loop, os.dup(worker.fileno()))
        worker.setblocking(False)
        self._loop.on_readable(worker.fileno(), self._on_worker)

    def run(self) -> None:
        self.spool.write_journal()
        self._tell("", "ready")
        self._replies.send()
        while self._has_worker or self._to_obey:
            self._turn()
        self._end_what_needs_the_worker()
        while self._jobs or self.spool.owes_the_journal():
            self._turn()
        self._children.close()
        self.spool.leave()
        # Only background children of finished commands are left, so a TERM may end the keeper.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        while self._loop.drained:
            self._loop.turn(None)

    def _turn(self) -> None:
        is_busy = self._jobs or self._guards or self._journal.is_behind or not self._has_worker
        pause = max(self._next_tick - time.monotonic(), 0) if is_busy else None
        self._loop.turn(0 if self._to_obey else pause)
        self._obey_up_to_a_start()
        now = time.monotonic()
        if now >= self._next_tick:
            self._next_tick = now + TICK_SECONDS
            self._tick(now)
        # The journal comes first, so that it is never behind what the worker knows.
        if self._journal.is_behind and now >= self.spool.next_write:
            self.spool.write_journal()
        self._replies.send()

    def _obey_up_to_a_start(self) -> None:
        """A start is slow. Endings are told between two, so the worker refills slots meanwhile."""
        while self._to_obey:
            self._obey_worker(message := self._to_obey.popleft())
            if message[0] == "start":
                return

    def _tick(self, now: float) -> None:
        self._loop.reap()
        for job in list(self._jobs.values()):
            if why := self._why_overdue(job, now):
                job.interrupt(why, [job.marker])
            if isinstance(job.sink, Recording):
                job.sink.tick()
            job.advance()
        if now > self._lease_ends:
            self._guards.end_repeatable(now)

    def _why_overdue(self, job: Job, now: float) -> str | None:
        if now >= job.deadline:
            return "timeout"
        return "lost" if job.repeatable and now > (job.lease_ends or self._lease_ends) else None

    def _on_worker(self) -> None:
        try:
            data, pipes, _, _ = socket.recv_fds(self._worker, 4 * READ_BYTES, 16)
        except BlockingIOError:
            return
        except ConnectionError:
            data, pipes = b"", []
        for pipe in pipes:
            os.set_inheritable(pipe, False)
            self._loop.drain(pipe)
        if not data:
            self._has_worker = False
            self._loop.ignore(self._worker.fileno())
        for message in map(json.loads, filter(None, self._requests.feed(data))):
            # A renewal must not wait behind starts, or the lease would seem to have run out.
            if message[0] == "lease":
                self._lease_ends = message[1]
            else:
                self._to_obey.append(message)

    def _obey_worker(self, message: list[Any]) -> None:  # noqa: C901
        match message:
            case ["start", name, request]:
                self._start(name, request)
            case ["forget", tokens]:
                self._forget_for_worker(tokens)
            case ["forget all but", tokens]:
                self._forget_for_worker(self._journal.entries.keys() - tokens)
            case ["stop", name]:
                self._stop(name)
            case ["abandon", name]:
                self._stop_relaying(name)
                self._stop(name)
            case ["more", name] if (job := self._jobs.get(name)) and isinstance(job.sink, Relay):
                job.sink.under_way -= 1
                job.resume()
            case ["open", marker, repeatable]:
                self._guards.open(marker, repeatable)
            case ["watch", marker, group]:
                self._guards.watch(marker, group)
            case ["close", marker]:
                self._guards.close(marker)
            case ["warm", recipe]:
                with suppress(OSError):
                    self._children.put_back(self._children.take(recipe))
            case ["settled"]:
                self._may_remove_spool = True

    def _obey_adopter(self, message: object) -> None:
        match message:
            case ["take", str(token)] if token:
                if not self._journal.entries.get(token, {}).get("taken"):
                    self._journal.note(token, {"taken": True})
            case ["stop", str(token)]:
                self._stop(token)
            case ["lease", str(token), float(ends)] if token in self._jobs:
                self._jobs[token].lease_ends = ends
            case ["forget", str(token)]:
                self._forget(token)

    def _start(self, name: str, request: Facts) -> None:
        tell = partial(self._tell, name)
        terms = request.get("terms")
        if "start" in self._journal.entries.get(name, {}):
            tell("ended", {"at": time.time(), "not_started": ["token", "its token is used up"]})
            return
        if name in self._journal.entries or os.getppid() != self._worker_pid:
            tell("refused")
            return
        if time.monotonic() > self._lease_ends:
            tell("lapsed")
            return
        if terms and (cause := self._note_start(name, terms, "call" in request)):
            tell("ended", {"at": time.time(), "not_started": ["spool", cause]})
            return
        sink = Recording(self.spool.path, name, terms, tell) if terms else Relay(tell)
        common = self._loop, request, sink, partial(self._on_end, name)
        job = CallJob(self._children, *common) if "call" in request else CommandJob(*common)
        self._jobs[name] = job
        try:
            job.start(request)
        except NotStarted as error:
            self._on_end(name, {"at": time.time(), "not_started": error.args})
            return
        if terms:
            self._journal.note(name, {"pid": job.pid})
        else:
            tell("started", job.pid)

    def _note_start(self, token: str, terms: Facts, is_call: bool) -> str:
        start = {"at": time.time(), "memo": terms["memo"], "offset": terms["offset"]}
        self._journal.note(token, {"start": start | {"is_call": is_call}})
        if cause := self.spool.write_journal():
            self._journal.withdraw(token)
        return cause

    def _on_end(self, name: str, ending: Facts) -> None:
        job = self._jobs.pop(name)
        if isinstance(job.sink, Recording):
            ending["output"] = job.sink.close()
            if ending["output"]["has_files"]:
                self.spool.with_files.add(name)
            self._journal.note(name, {"end": job.sink.without_secrets(ending)})
            if name in self._unwanted:
                self._forget(name)
        elif job.pid and "code" in ending:
            # Its background children belong to the attempt for as long as that lasts.
            self._guards.watch(job.marker, job.pid)
        self._tell(name, "ended", ending)

    def _stop(self, name: str) -> None:
        self._loop.reap()
        if job := self._jobs.get(name):
            # A worker asks for a stop at the timeout too, and its clock is a moment ahead.
            why = self._why_overdue(job, time.monotonic() + TICK_SECONDS / 2)
            job.interrupt(why or "stopped", [job.marker])

    def _stop_relaying(self, name: str) -> None:
        if (job := self._jobs.get(name)) and isinstance(job.sink, Relay):
            job.sink.let_go()
            job.resume()

    def _forget_for_worker(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            # An adopter may still be reading it.
            if not self._journal.entries.get(token, {}).get("taken"):
                self._forget(token)

    def _forget(self, token: str) -> None:
        if token in self._jobs:
            # Its worker has given up waiting for it.
            self._unwanted.add(token)
            return
        self._unwanted.discard(token)
        self.spool.forget(token)

    def _tell(self, name: str, *message: object) -> None:
        self._replies.unsent += json.dumps([name, *message]).encode() + b"\n"

    def _end_what_needs_the_worker(self) -> None:
        self._journal.seal()
        self.spool.write_journal()
        self._children.close()
        relayed = {name: job for name, job in self._jobs.items() if isinstance(job.sink, Relay)}
        if len(relayed) < len(self._jobs):
            # An upgrade may replace these files before a timeout needs them.
            with suppress(ImportError):
                import_module("servers.process_table")
        for name, job in relayed.items():
            self._stop_relaying(name)
            job.interrupt("stopped", self._guards.without_work([job.marker]))
        if self._guards:
            # A process that was forked as the worker died shows its marker only after its exec.
            time.sleep(TICK_SECONDS / 2)
            while self._guards.is_ending:
                self._turn()
            self._guards.end_all()
        while self._guards.is_ending or relayed.keys() & self._jobs.keys():
            self._turn()
        if self._may_remove_spool and not self._journal.entries:
            folder.remove(self.spool.path)
        self._replies.close()
        self._worker.close()
        # Close the worker's stderr, or its reader would wait for all the work to end.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
