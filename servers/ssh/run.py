"""Runs one command on one channel: sends its script, reads both streams, and finds how it ended."""

import secrets
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from paramiko import Channel

from dueline import Command, ConnectionLost, Failure, Server
from dueline.output import Output, Stream
from servers import network
from servers.intervals import GRACE_SECONDS
from servers.local import CHECK_SECONDS, LINGER_SECONDS
from servers.output_files import RemoteFile
from servers.ssh.connection import ERRORS
from servers.ssh.script import BEAT_SECONDS, LEASE_EXPIRED, START, complaints, mark, write_script
from servers.ssh.waiting import NotStarted, never

_READ_BYTES = 1 << 18
_GREETING_BYTES = 500


class _Reader:
    """Takes the script's marks out of one stream."""

    def __init__(self, stream: Stream, token: str, output: Output) -> None:
        self.started = False
        self.code: int | None = None
        #: The last bytes before the command started, such as a login's greeting or error.
        self.greeting = b""
        self._stream = stream
        self._mark = mark(token)
        self._output = output
        self._held = b""

    def feed(self, data: bytes) -> None:
        data = self._held + data
        size = len(self._mark) + len(START)
        while 0 <= (at := data.find(self._mark)) <= len(data) - size:
            self._write(data[:at])
            word = data[at + len(self._mark) : at + size]
            if word.isdigit():
                self.code = int(word)
            self.started = True
            data = data[at + size :]
        # A mark may be split between two reads.
        at = data.rfind(self._mark[:1], -size)
        if at < 0 or not self._mark.startswith(data[at : at + len(self._mark)]):
            at = len(data)
        self._write(data[:at])
        self._held = data[at:]

    def flush(self) -> None:
        self._write(self._held)

    def _write(self, data: bytes) -> None:
        if not self.started:
            self.greeting = (self.greeting + data)[-_GREETING_BYTES:]
        elif data:
            self._output.write(data, self._stream)


class _Session:
    def __init__(self, channel: Channel, token: str, output: Output) -> None:
        self.stdout = _Reader("stdout", token, output)
        self.stderr = _Reader("stderr", token, output)
        self._channel = channel
        self._arrived = threading.Event()
        channel.in_buffer.set_event(self._arrived)
        channel.in_stderr_buffer.set_event(self._arrived)

    def has_code(self) -> bool:
        return self.stdout.code is not None and self.stderr.code is not None

    def read(self, until: Callable[[], bool], seconds: float = float("inf")) -> bool:
        """Read until `until` is true or the output ends. Returns False if the time ran out."""
        channel, give_up = self._channel, time.monotonic() + seconds
        while not until():
            if time.monotonic() > give_up:
                return False
            self._arrived.clear()
            over = channel.closed or channel.eof_received
            if not self._take():
                if over:
                    break
                self._arrived.wait(CHECK_SECONDS)
        return True

    def _take(self) -> bool:
        channel, taken = self._channel, False
        # Reading sends a window adjustment, which fails on a broken connection. That error is
        # ignored, since `read` then finds the channel closed.
        for ready, receive, reader in (
            (channel.recv_ready, channel.recv, self.stdout),
            (channel.recv_stderr_ready, channel.recv_stderr, self.stderr),
        ):
            if ready():
                data, taken = b"", True
                with suppress(*ERRORS):
                    data = receive(_READ_BYTES)
                reader.feed(data)
        return taken


def run_command(
    server: Server,
    channel: Channel,
    command: Command,
    output: Output,
    interrupted: Callable[[], bool],
    leased: bool = False,
    file: RemoteFile | None = None,
) -> int:
    token = secrets.token_hex(16)
    script = write_script(command, token, leased, file)
    if interrupted():
        raise NotStarted
    session = _Session(channel, token, output)
    try:
        channel.sendall(script)
    except ERRORS:
        # Read what is left, which shows whether the shell refused the script or the connection
        # broke.
        session.read(never, LINGER_SECONDS)
    else:
        between_beats = BEAT_SECONDS if leased else float("inf")
        while not session.read(lambda: session.has_code() or interrupted(), between_beats):
            with suppress(*ERRORS):
                channel.send(b"\n")
    ended = False
    if session.has_code():
        session.read(never, LINGER_SECONDS)
    elif interrupted():
        ended = _end(channel, session)
    session.stdout.flush()
    session.stderr.flush()
    if session.stdout.code == LEASE_EXPIRED:
        raise ConnectionLost(
            f"{server.name} stopped hearing from the worker, and ended the command."
        )
    if session.stdout.code is not None:
        return session.stdout.code
    if ended:
        return 128 + signal.SIGKILL
    raise _explain(server, channel, session, command)


def _end(channel: Channel, session: _Session) -> bool:
    """Have the watchdog end the command; true once the server has confirmed it."""
    with suppress(*ERRORS):
        channel.shutdown_write()
    # The outer shell keeps the streams open until all of the command's processes are gone.
    over = session.read(never, GRACE_SECONDS + network.ANSWER_SECONDS)
    return over and channel.get_transport().is_active()


def _explain(server: Server, channel: Channel, session: _Session, command: Command) -> Exception:
    if channel.eof_received:
        channel.status_event.wait(network.ANSWER_SECONDS)
    if channel.exit_status >= 0 and not (session.stdout.started or session.stderr.started):
        said = (session.stdout.greeting + session.stderr.greeting).decode(errors="replace").strip()
        return _not_started(f"The command was not started on {server.name}. ", said, command)
    if channel.get_transport().is_active() and channel.closed:
        return ConnectionLost(f"The session on {server.name} ended without an exit code.")
    return ConnectionLost(f"The connection to {server.name} was lost before the command ended.")


def _not_started(opening: str, said: str, command: Command) -> Failure:
    for before, setting, after in complaints(command):
        # Only the end of a long complaint is kept, which may begin in the middle of the setting.
        kept = f"{before}{setting}{after}".encode()[-_GREETING_BYTES:].decode(errors="replace")
        greeting, found, rest = said.partition(kept.lstrip())
        if found:
            quoted = found.removesuffix(after)[-len(setting) :]
            shown = opening + greeting + found.removesuffix(quoted + after)
            return Failure.quoting(shown, quoted, after + rest)
    return Failure(f"{opening}{said}".strip())
