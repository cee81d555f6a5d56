"""The worker's side of its keeper, the process that runs its commands and maintains.

A keeper that dies is replaced. What it was running is then ended, and its outcome is unknown.
"""

import json
import logging
import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from servers.environment import child_environment
from servers.intervals import GRACE_SECONDS, GRACE_VARIABLE
from servers.processes import KILL_SECONDS
from tasks.runtime.keeper import folder
from tasks.runtime.keeper.journal import Facts, JournalReader
from tasks.runtime.keeper.loop import READ_BYTES, Lines

logger = logging.getLogger(__name__)

#: The least time between two starts, so that a keeper that cannot start does not spin.
RESTART_SECONDS = 1.0
#: How long a `forget` waits for another message to travel with.
_FORGET_SECONDS = 1.0

#: What the keeper says about one job. If the keeper dies, the last is "gone" with its journal, or
#: with None if it never got ready.
Replies = SimpleQueue[list[Any]]
LAST_REPLIES = ("ended", "refused", "lapsed", "gone", "let go")


class AttemptGuard:
    """A `dueline.host.Guard`. The keeper hears of the attempt only once that is of any use."""

    def __init__(self, keeper: "Keeper", token: str, repeatable: bool) -> None:
        self.keeper, self.token, self.repeatable = keeper, token, repeatable
        self.groups: list[int] = []

    def _open(self) -> str:
        self.keeper.guarded[self.token] = self
        self.keeper.tell("open", self.token, self.repeatable)
        return self.token

    #: Whoever reads this may start a process with it.
    marker: str = cached_property(_open)  # type: ignore[assignment]

    def watch(self, process_group: int) -> None:
        self.groups.append(process_group)
        self.keeper.tell("watch", self.marker, process_group)

    def drain(self, descriptor: int) -> None:
        self.keeper.drain(descriptor)


class Keeper:
    def __init__(self, spool: Path | None = None) -> None:
        """Without a spool in the home, no other worker can find its work."""
        self.spool = spool.absolute() if spool else Path(tempfile.mkdtemp(prefix="dueline-spool-"))
        self._is_spool_temporary = spool is None
        self.guarded: dict[str, AttemptGuard] = {}
        #: On the monotonic clock, which all processes of a host share.
        self.lease_ends: float | None = None
        self.is_closed = False
        self._lock = folder.hold(self.spool)
        self._sending = threading.Lock()
        self._followed: dict[str, Replies] = {}
        #: The tokens of work whose result is not stored yet.
        self._wanted: set[str] = set()
        self._forgotten: deque[str] = deque()
        self._has_ended = threading.Event()
        self._starts = 0
        self._start_process()
        threading.Thread(target=self._listen, name="keeper", daemon=True).start()

    @property
    def pid(self) -> int:
        return self._process.pid

    @contextmanager
    def guard(self, marker: str, repeatable: bool) -> Iterator[AttemptGuard]:
        """Guard one attempt. What it leaves running after the block is left alone."""
        try:
            yield AttemptGuard(self, marker, repeatable)
        finally:
            if self.guarded.pop(marker, None):
                self.tell("close", marker)

    def renew_lease(self, seconds: float) -> None:
        """From `seconds` on, until a renewal, nothing starts and `repeatable` work is ended."""
        self.lease_ends = time.monotonic() + seconds
        self._send_unless_stalled(["lease", self.lease_ends])

    def start(self, name: str, request: Facts, replies: Replies) -> bool:
        """Ask for a job. False if the request has certainly not reached a keeper."""
        line = _line(["start", name, request])
        with self._sending:
            if is_sent := not self.is_closed:
                self._followed[name] = replies
                if "terms" in request:
                    self._wanted.add(name)
                if not (is_sent := self._send(line)):
                    del self._followed[name]
        return is_sent

    def warm(self, recipe: Facts) -> None:
        """Start a process for maintains ahead of the first call."""
        self.tell("warm", recipe)

    def unfollow(self, name: str) -> None:
        self._followed.pop(name, None)

    def forget(self, token: str) -> None:
        self._wanted.discard(token)
        self._forgotten.append(token)

    def tell(self, *message: object) -> None:
        line = _line(message)
        with self._sending:
            self._send(line)

    def drain(self, descriptor: int) -> None:
        with self._sending, suppress(OSError):
            socket.send_fds(self._socket, [b"\n"], [descriptor])

    def close(self, is_settled: bool = True) -> None:
        """Leave the keeper, which goes on with attempts' work and ends every other process.

        `is_settled` is false if an attempt that was claimed has no stored result. The spool then
        stays, even if it is empty, as the proof that the attempt's work was never started.
        """
        if self.is_closed:
            return
        self.is_closed = True
        self._send_unless_stalled(["settled"] if is_settled else None)
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        self._has_ended.wait(GRACE_SECONDS + KILL_SECONDS)
        os.close(self._lock)
        if self._is_spool_temporary:
            folder.remove(self.spool)

    def _send(self, data: bytes) -> bool:
        """The caller holds `_sending`."""
        tokens = [self._forgotten.popleft() for _ in range(len(self._forgotten))]
        try:
            self._socket.sendall(_line(["forget", tokens]) + data if tokens else data)
        except OSError:
            self._forgotten.extend(tokens)
            return False
        return True

    def _send_unless_stalled(self, message: list[object] | None) -> None:
        """A keeper that waits for its disk must not hold up the worker's heartbeat."""
        if self._sending.acquire(timeout=1):
            try:
                if _is_ready(self._socket, select.POLLOUT, 1):
                    self._send(_line(message) if message else b"")
            finally:
                self._sending.release()

    def _start_process(self) -> None:
        self._started_at = time.monotonic()
        near, far = socket.socketpair()
        numbers = [far.fileno(), self._lock, os.getpid(), self._starts]
        with far:
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-Pm", __package__, str(self.spool), *map(str, numbers)],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    pass_fds=numbers[:2],
                    env=child_environment() | {GRACE_VARIABLE: str(GRACE_SECONDS)},
                    start_new_session=True,
                )
            except OSError:
                near.close()
                raise
        self._socket = near
        self._starts += 1

    def _listen(self) -> None:
        while True:
            was_ready = self._pass_on_replies()
            last: list[Any] = ["let go"]
            if not self.is_closed:
                logger.warning("The keeper process has gone; starting another.")
                self._process.kill()
                self._process.wait()
                last = ["gone", JournalReader(self.spool).refresh() if was_ready else None]
            with self._sending:
                self._socket.close()
                followed, self._followed = self._followed, {}
            for replies in list(followed.values()):
                replies.put(last)
            if not self._replace():
                break
        self._has_ended.set()
        self._process.wait()

    def _pass_on_replies(self) -> bool:
        """Returns once the keeper is gone: whether it had got ready to start anything."""
        was_ready = False
        lines, waiting = Lines(), select.poll()
        waiting.register(self._socket, select.POLLIN)
        with suppress(ConnectionError):
            while True:
                if not waiting.poll(_FORGET_SECONDS * 1000):
                    if self._forgotten:
                        self._send_unless_stalled(None)
                    continue
                if not (data := self._socket.recv(4 * READ_BYTES)):
                    break
                was_ready = True
                for line in lines.feed(data):
                    name, *reply = json.loads(line)
                    find = self._followed.pop if reply[0] in LAST_REPLIES else self._followed.get
                    if replies := find(name, None):
                        replies.put(reply)
        return was_ready

    def _replace(self) -> bool:
        while not self.is_closed:
            time.sleep(max(self._started_at + RESTART_SECONDS - time.monotonic(), 0))
            with self._sending:
                if self.is_closed:
                    break
                try:
                    self._start_process()
                except OSError as error:
                    logger.error("The keeper process did not start: %s", error)
                    continue
                # The journal does not say what its keeper had been told to forget.
                state: list[list[object]] = [["forget all but", list(self._wanted)]]
                if self.lease_ends:
                    state.append(["lease", self.lease_ends])
                for guard in list(self.guarded.values()):
                    state.append(["open", guard.token, guard.repeatable])
                    state += [["watch", guard.token, group] for group in guard.groups]
                self._send(b"".join(map(_line, state)))
                return True
        return False


def _line(message: object) -> bytes:
    return json.dumps(message, default=os.fsdecode).encode() + b"\n"


def _is_ready(channel: socket.socket, event: int, seconds: float) -> bool:
    if channel.fileno() < 0:
        return False
    waiting = select.poll()
    waiting.register(channel, event)
    return bool(waiting.poll(seconds * 1000))
