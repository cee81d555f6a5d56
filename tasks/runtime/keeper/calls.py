"""The keeper's calls of maintains, and their processes: started ahead, used again, few when idle.

`dueline.child` is the program in those processes.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from servers.intervals import GRACE_SECONDS
from tasks.runtime.keeper.jobs import Job, NotStarted
from tasks.runtime.keeper.journal import Facts
from tasks.runtime.keeper.loop import READ_BYTES, Lines, Loop, Sender

MAX_IDLE = 4
#: A process is replaced after this many calls, which bounds what a maintain can leak.
MAX_CALLS = 1000


class _Child:
    def __init__(self, loop: Loop, recipe: Facts) -> None:
        self.recipe, self.calls = recipe, 0
        self.is_ready = self.is_cut_off = False
        self.answer: bytearray | None = None
        #: Called when the child has got ready, has answered, or is gone.
        self.on_change: Callable[[], None] = lambda: None
        self._loop, self._lines = loop, Lines()
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._sender = Sender(loop, os.dup(self._channel.fileno()))
            try:
                self.process = subprocess.Popen(
                    [sys.executable, "-Pu", "-m", "dueline.child", str(theirs.fileno())],
                    env=recipe["environment"],
                    # Never written to: the child learns from its closing that the keeper is gone.
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            except OSError:
                self._sender.close()
                raise
        self._channel.setblocking(False)
        loop.on_readable(self._channel.fileno(), self._on_readable)
        loop.on_exit(self.process, self._on_exit)
        self._sender.send(recipe["setup"].encode() + b"\n")

    @property
    def is_alive(self) -> bool:
        return self.process.returncode is None

    def call(self, request: str, pipes: list[int]) -> None:
        self.calls += 1
        # If the child has died, that is reported with its exit code.
        with suppress(OSError):
            socket.send_fds(self._channel, [b"!"], pipes)
            self._sender.send(request.encode() + b"\n")

    def kill(self) -> None:
        """End the process itself. What it started in the background is left alone."""
        if self.is_alive:
            os.kill(self.process.pid, signal.SIGKILL)

    def _receive(self) -> bool:
        """Returns whether more may be waiting."""
        try:
            data = self._channel.recv(READ_BYTES)
        except BlockingIOError:
            return False
        except ConnectionError:
            data = b""
        for line in self._lines.feed(data):
            self.answer = line if self.is_ready else None
            self.is_ready = True
        if not data:
            self.is_cut_off = True
            self._loop.ignore(self._channel.fileno())
        return bool(data)

    def _on_readable(self) -> None:
        self._receive()
        self.on_change()

    def _on_exit(self) -> None:
        # The channel's closing is no sign of the child's death, since a fork may hold it open.
        while self._receive():
            pass
        self._loop.ignore(self._channel.fileno())
        self._channel.close()
        self._sender.close()
        assert self.process.stdin
        self.process.stdin.close()
        self.on_change()


class Children:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._idle: list[_Child] = []

    def take(self, recipe: Facts) -> _Child:
        """The recipe changes with the maintains' files, and with the datasources."""
        while self._idle:
            child = self._idle.pop()
            if child.recipe == recipe and child.is_alive and not child.is_cut_off:
                return child
            child.kill()
        return _Child(self._loop, recipe)

    def put_back(self, child: _Child) -> None:
        child.answer, child.on_change = None, lambda: None
        self._idle.append(child)
        if len(self._idle) > MAX_IDLE:
            self._idle.pop(0).kill()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().kill()


class CallJob(Job):
    def __init__(self, children: Children, *others: Any) -> None:
        super().__init__(*others)
        self._children = children
        self._answer: Facts | None = None
        self._give_up_at: float | None = None
        self._is_cut_off = False

    def start(self, request: Facts) -> None:
        self._far_ends: list[int] = []
        self._request: str = request["call"]["request"]
        try:
            self._open_pipes(self._far_ends)
            self._child = self._children.take(request["call"]["recipe"])
        except OSError as error:
            self._close_far_ends()
            self._close_pipes()
            raise NotStarted("child", error.strerror) from None
        self.pid = self._child.process.pid
        self._child.on_change = self.advance
        self._send_if_ready()

    def advance(self) -> None:
        child = self._child
        self._send_if_ready()
        if not self._is_over and (child.answer is not None or not child.is_alive):
            self._is_over = True
            if self._take_answer():
                self._children.put_back(child)
                self._finish({"answer": self._answer})
                return
        elif not self._is_over and child.is_cut_off and not self._ender:
            self._give_up_at = self._give_up_at or time.monotonic() + GRACE_SECONDS
            if time.monotonic() > self._give_up_at:
                self._is_cut_off = True
                self._end_processes([self.marker])
        if self._is_being_ended or not (self._is_over or self._ender):
            return
        if child.is_alive and not self._ender:
            child.kill()
            return
        child.kill()
        child.on_change = lambda: None
        self._loop.reap()
        self._close_far_ends()
        self._close_pipes()
        code = None if self._is_cut_off else child.process.returncode
        self._finish({"answer": self._answer, "code": code})

    def _send_if_ready(self) -> None:
        # Wait until the child has read its setup, or its buffered read could also consume the
        # message that carries the pipes.
        if self._far_ends and self._child.is_ready and self._child.is_alive and not self._ender:
            self._child.call(self._request, self._far_ends)
            self._close_far_ends()

    def _take_answer(self) -> bool:
        """Returns whether the child can serve another call."""
        child = self._child
        with suppress(ValueError):
            # A maintain can write anything to the channel, and that must not harm the keeper.
            match answer := json.loads(child.answer or b""):
                case {"outcome": {"detail": _, "result": _}, "warnings": list()}:
                    self._answer = answer
        if self._answer is None:
            if not self._ender:
                self._end_processes([self.marker])
            return False
        is_reusable = self._answer.pop("reusable", False)
        if self._ender:
            return False
        is_held = self._close_pipes()
        return is_reusable and not is_held and child.is_alive and child.calls < MAX_CALLS

    def _close_far_ends(self) -> None:
        while self._far_ends:
            os.close(self._far_ends.pop())
