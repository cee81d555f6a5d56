"""A child process that runs maintains. dueline.child is its other end."""

import fcntl
import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import termios
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress

from dueline.action import Outcome
from dueline.messages import Message, pack_answer
from dueline.output import Stream

_TICK_SECONDS = 0.1
_GRACE_SECONDS = 5
_SEND_SECONDS = 60
_READ_BYTES = 65536

Piece = tuple[Stream, bytes]


class MaintainProcess:
    """Starts at once, and runs `setup` (a `function` and its `arguments`) before any call."""

    def __init__(self, setup: Message, environment: Mapping[str, str], python: str = "") -> None:
        self.answer: Message | None = None
        self.is_reusable = False
        self._is_ready = False
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(_SEND_SECONDS)
        with theirs:
            self._process = subprocess.Popen(
                [python or sys.executable, "-Pu", "-m", "dueline.child", str(theirs.fileno())],
                env=environment,
                # Never written to: the child learns from its closing that this process is gone.
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.pid = self._process.pid
        with suppress(OSError):
            self._send(setup)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(
        self, request: Message, drain: Callable[[int], None] | None = None
    ) -> Generator[Piece | None, None, None]:
        """Yield the output as it comes, and None while there is none; then `answer` is set.

        `drain` is given each pipe that a background process still holds at the end.
        """
        self.answer, self.is_reusable = None, False
        # Wait until the child has read the setup, or its buffered read could also consume the
        # message that carries the pipes.
        yield from self._await_setup()
        (stdout, their_stdout), (stderr, their_stderr) = os.pipe(), os.pipe()
        pipes: dict[int, Stream] = {stdout: "stdout", stderr: "stderr"}
        try:
            # If the child has died, that is reported below, together with its exit code.
            with suppress(OSError):
                socket.send_fds(self._channel, [b"!"], [their_stdout, their_stderr])
                self._send(request)
            os.close(their_stdout)
            os.close(their_stderr)
            line = yield from self._relay(pipes)
            is_held = False
            for pipe, stream in pipes.items():
                if not (yield from _rest(pipe, stream)):
                    is_held = True
                    if drain:
                        drain(pipe)
        finally:
            os.close(stdout)
            os.close(stderr)
        self.answer = json.loads(line) if line.endswith(b"\n") else self._answer_for_dead_child()
        self.is_reusable = self.answer.pop("reusable", False) and not is_held

    def end(self) -> None:
        """TERM for its process group, and KILL for what is left once it is gone or overdue."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE_SECONDS)

    def close(self) -> None:
        """End the process itself. What it started in the background is left alone."""
        self._process.kill()
        self._process.communicate()
        self._channel.close()

    def _send(self, message: Message) -> None:
        self._channel.sendall(json.dumps(message, default=str).encode() + b"\n")

    def _await_setup(self) -> Iterator[Piece | None]:
        if not self._is_ready:
            yield from self._relay({})
            self._is_ready = True

    def _relay(self, pipes: Mapping[int, Stream]) -> Generator[Piece | None, None, bytearray]:
        """Pass output on until the child has sent a line, or is gone."""
        line = bytearray()
        with selectors.PollSelector() as selector:
            for source in (*pipes, self._channel.fileno()):
                selector.register(source, selectors.EVENT_READ)
            while not line.endswith(b"\n"):
                # Check before reading, so that all that the child sent before dying is read. The
                # channel's closing is no sign of its death, since a fork may hold it open.
                was_alive = self.is_alive
                ready = [key.fd for key, _ in selector.select(_TICK_SECONDS)]
                for pipe in (pipe for pipe in pipes if pipe in ready):
                    if data := os.read(pipe, _READ_BYTES):
                        yield pipes[pipe], data
                    else:
                        selector.unregister(pipe)
                if self._channel.fileno() in ready:
                    if not (data := self._receive()):
                        break
                    line += data
                elif not was_alive:
                    break
                elif not ready:
                    yield None
        return line

    def _receive(self) -> bytes:
        try:
            return self._channel.recv(_READ_BYTES)
        except ConnectionError:
            return b""

    def _answer_for_dead_child(self) -> Message:
        try:
            code = self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self.end()
            return answer_for_dead_child(None)
        return answer_for_dead_child(code)


def answer_for_dead_child(code: int | None) -> Message:
    """Stands in for the answer of a child that exited with this code, or had to be ended."""
    if code is None:
        return pack_answer(Outcome("error", "The maintain cut its process off from Dueline."))
    how = f"exited with code {code}" if code >= 0 else f"died: {signal.strsignal(-code)}"
    detail = f"The maintain's process {how}."
    return pack_answer(Outcome("error", detail, code if code >= 0 else 128 - code))


def _rest(pipe: int, stream: Stream) -> Generator[Piece, None, bool]:
    """Yield what the pipe holds now, and return whether that was its end."""
    waiting = int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
    os.set_blocking(pipe, False)
    try:
        if waiting:
            yield stream, os.read(pipe, waiting)
        return not os.read(pipe, 1)
    except BlockingIOError:
        return False
    finally:
        os.set_blocking(pipe, True)
