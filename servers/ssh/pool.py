"""Connections are shared and kept, because a handshake costs many times what a command does."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from paramiko import Channel

from dueline import Failure, Server
from servers.ssh.connection import Connection, Start, close_channel
from servers.ssh.waiting import Denied, Interrupted, NotStarted, never, turn

#: By default sshd allows ten channels a connection, and starts to drop handshakes at ten at once.
MAX_CHANNELS = 8
MAX_HANDSHAKES = 8
IDLE_SECONDS = 60.0

# Reentrant, since the garbage collector may end a dropped `channel` in a thread that holds it.
_lock = threading.RLock()
# Keyed by all of a server's settings, so that an edit takes effect with the next command.
_shared: dict[Server, list["_Shared"]] = {}
_handshakes: dict[tuple[str, int, int | None], threading.Semaphore] = {}


class _Shared:
    """A connection and its user count. The first user opens it, and the others wait for that."""

    def __init__(self, server: Server) -> None:
        self.connection = Connection(server, self._close_if_idle, channel)
        self.users = 0
        self.capacity = MAX_CHANNELS
        self._used_at = time.monotonic()
        self._opening = threading.Semaphore()
        self._opened = False
        self._failure = ""

    def open(self, interrupted: Interrupted) -> None:
        server = self.connection.server
        with turn(self._opening, interrupted):
            if self._failure:
                raise Failure(self._failure)
            if self._opened:
                return
            handshakes = _handshakes.setdefault(
                (server.host, server.port, server.via_id), threading.Semaphore(MAX_HANDSHAKES)
            )
            try:
                with turn(handshakes, interrupted):
                    self.connection.open(interrupted)
            except NotStarted:
                # This command was stopped or timed out, which must not fail the others that wait.
                # The next of them opens a new connection.
                self.connection = Connection(server, self._close_if_idle, channel)
                raise
            except Exception as error:
                self._failure, self.capacity = str(error), 0
                raise
            self._opened = True

    def release(self) -> None:
        with _lock:
            self.users -= 1
            self._used_at = time.monotonic()
        if not self.capacity:
            self._close_if_idle()

    def _close_if_idle(self) -> None:
        server = self.connection.server
        with _lock:
            if not self.connection.is_open:
                self.capacity = 0
            if self.users or (self.capacity and time.monotonic() < self._used_at + IDLE_SECONDS):
                return
            if others := [other for other in _shared.pop(server, ()) if other is not self]:
                _shared[server] = others
        self.connection.close()


@contextmanager
def channel(server: Server, start: Start, interrupted: Interrupted = never) -> Iterator[Channel]:
    shared, started = _start(server, start, interrupted)
    try:
        yield started
    finally:
        close_channel(started)
        shared.release()


def close_all() -> None:
    with _lock:
        connections = [shared.connection for each in _shared.values() for shared in each]
        _shared.clear()
    for connection in connections:
        connection.close()


def _start(
    server: Server, start: Start, interrupted: Interrupted, alone: bool = False
) -> tuple[_Shared, Channel]:
    shared = _reserve(server, alone)
    try:
        shared.open(interrupted)
    except BaseException:
        shared.release()
        raise
    try:
        started = start(shared.connection, interrupted)
    except Denied:
        shared.release()
        raise
    except Failure as failure:
        # The connection went stale, or the server allows fewer channels. Nothing has run yet, so
        # retire this connection and retry once on a new one.
        shared.capacity = 0
        shared.release()
        if alone or isinstance(failure, NotStarted):
            raise
        return _start(server, start, interrupted, alone=True)
    if alone:
        shared.capacity = MAX_CHANNELS
    return shared, started


def _reserve(server: Server, alone: bool) -> _Shared:
    with _lock:
        candidates = _shared.setdefault(server, [])
        shared = (
            None if alone else next((one for one in candidates if one.users < one.capacity), None)
        )
        if shared is None:
            shared = _Shared(server)
            shared.capacity = 1 if alone else MAX_CHANNELS
            candidates.append(shared)
        shared.users += 1
        return shared
