"""The keeper's one thread waits here, for pipes, sockets and the exits of its children."""

import os
import selectors
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import partial

READ_BYTES = 1 << 16


class Loop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._children: dict[int, tuple[subprocess.Popen[bytes], Callable[[], None]]] = {}
        #: The pipes of background children, who would die of SIGPIPE if nobody read them.
        self.drained: set[int] = set()
        # A signal serves on every system, and takes fewer calls than a pidfd for each child.
        self._signals, ring = os.pipe()
        os.set_blocking(ring, False)
        signal.set_wakeup_fd(ring, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.on_readable(self._signals, self._on_signal)

    def on_readable(self, descriptor: int, call: Callable[[], None]) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ, call)

    def on_writable(self, descriptor: int, call: Callable[[], None]) -> None:
        self._selector.register(descriptor, selectors.EVENT_WRITE, call)

    def on_exit(self, process: subprocess.Popen[bytes], call: Callable[[], None]) -> None:
        self._children[process.pid] = process, call

    def ignore(self, descriptor: int) -> None:
        with suppress(KeyError):
            self._selector.unregister(descriptor)

    def close(self, descriptor: int) -> None:
        self.ignore(descriptor)
        os.close(descriptor)

    def drain(self, descriptor: int) -> None:
        self.ignore(descriptor)
        try:
            self.on_readable(descriptor, partial(self._discard, descriptor))
            self.drained.add(descriptor)
        except OSError:
            # A plug-in has given something that is no pipe.
            os.close(descriptor)

    def turn(self, seconds: float | None) -> None:
        registered = self._selector.get_map()
        for key, _ in self._selector.select(seconds):
            # An earlier call may have closed the descriptor, and another have got its number.
            if registered.get(key.fd) is key:
                key.data()

    def reap(self) -> None:
        while self._children:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return
            if pid in self._children:
                process, call = self._children.pop(pid)
                process.returncode = os.waitstatus_to_exitcode(status)
                call()

    def _on_signal(self) -> None:
        os.read(self._signals, READ_BYTES)
        self.reap()

    def _discard(self, descriptor: int) -> None:
        try:
            if os.read(descriptor, READ_BYTES):
                return
        except BlockingIOError:
            return
        except OSError:
            pass
        self.drained.remove(descriptor)
        self.close(descriptor)


class Sender:
    """Writes to a descriptor of its own without ever blocking, and closes it."""

    def __init__(self, loop: Loop, descriptor: int, closes_when_sent: bool = False) -> None:
        self._loop, self._descriptor, self._closes_when_sent = loop, descriptor, closes_when_sent
        self._is_waiting = False
        self.unsent = bytearray()
        os.set_blocking(descriptor, False)

    def send(self, data: bytes = b"") -> None:
        self.unsent += data
        if self._descriptor < 0:
            self.unsent.clear()
        elif self.unsent and not self._is_waiting:
            self._write()

    def close(self) -> None:
        if self._descriptor >= 0:
            self._loop.close(self._descriptor)
            self._descriptor = -1

    def _write(self) -> None:
        try:
            del self.unsent[: os.write(self._descriptor, self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()
        if self.unsent and not self._is_waiting:
            self._loop.on_writable(self._descriptor, self._write)
        elif self._is_waiting and not self.unsent:
            self._loop.ignore(self._descriptor)
        self._is_waiting = bool(self.unsent)
        if self._closes_when_sent and not self.unsent:
            self.close()


class Lines:
    """Cuts what arrives in pieces into lines."""

    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, data: bytes) -> list[bytearray]:
        self._rest += data
        if b"\n" not in data:
            return []
        *lines, self._rest = self._rest.split(b"\n")
        return lines
