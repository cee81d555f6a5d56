"""One script on one channel: sends it, and reads both streams and the marks in them."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from paramiko import Channel

from dueline import Command, ConnectionLost, Failure, Server
from dueline.output import Stream
from servers import network
from servers.intervals import CHECK_SECONDS
from servers.ssh.connection import ERRORS
from servers.ssh.marks import MarkReader
from servers.ssh.script import complaints

STREAMS: tuple[Stream, Stream] = ("stdout", "stderr")
_READ_BYTES = 1 << 18
_GREETING_BYTES = 500


class Session:
    def __init__(
        self, server: Server, channel: Channel, token: str, write: Callable[[bytes, Stream], None]
    ) -> None:
        """`write` gets what each stream carries after its first mark."""
        #: The script's words on each stream. A word `name.value` is kept under its name.
        self.words: dict[Stream, dict[str, str]] = {stream: {} for stream in STREAMS}
        self.heard_at = time.monotonic()
        self._server, self._channel, self._write = server, channel, write
        #: The last bytes before the first mark, such as a login's greeting or error.
        self._greetings = dict.fromkeys(STREAMS, b"")
        self._readers = {
            stream: MarkReader(token, partial(self._data, stream), partial(self._mark, stream))
            for stream in STREAMS
        }
        self._is_broken = False
        self._arrived = threading.Event()
        channel.in_buffer.set_event(self._arrived)
        channel.in_stderr_buffer.set_event(self._arrived)

    @property
    def is_connected(self) -> bool:
        return not self._is_broken and self._channel.get_transport().is_active()

    def said_on_both(self, word: str) -> bool:
        return all(word in words for words in self.words.values())

    def send(self, data: bytes) -> bool:
        try:
            self._channel.sendall(data)
        except ERRORS:
            return False
        return True

    def end_input(self) -> None:
        with suppress(*ERRORS):
            self._channel.shutdown_write()

    def read(self, until: Callable[[], bool], seconds: float = float("inf")) -> bool:
        """Read until `until` is true or the output ends. Returns False if the time ran out."""
        channel, give_up = self._channel, time.monotonic() + seconds
        while not until() and not self._is_broken:
            if time.monotonic() > give_up:
                return False
            self._arrived.clear()
            over = channel.closed or channel.eof_received
            if not self._take():
                if over:
                    break
                self._arrived.wait(CHECK_SECONDS)
        return True

    def flush(self) -> None:
        for reader in self._readers.values():
            reader.flush()

    def refusal(self, command: Command) -> Failure | None:
        """Why the command was not started, if the shell has exited before its first mark."""
        if any(self.words.values()):
            return None
        if self._channel.eof_received:
            self._channel.status_event.wait(network.ANSWER_SECONDS)
        if self._channel.exit_status < 0:
            return None
        said = b"".join(self._greetings.values()).decode(errors="replace").strip()
        return _not_started(f"The command was not started on {self._server.name}. ", said, command)

    def loss(self) -> ConnectionLost:
        name = self._server.name
        if self._channel.eof_received:
            self._channel.status_event.wait(network.ANSWER_SECONDS)
        if self.is_connected and self._channel.closed:
            return ConnectionLost(f"The session on {name} ended without an exit code.")
        return ConnectionLost(f"The connection to {name} was lost before the command ended.")

    def _take(self) -> bool:
        channel, taken = self._channel, False
        for ready, receive, reader in (
            (channel.recv_ready, channel.recv, self._readers["stdout"]),
            (channel.recv_stderr_ready, channel.recv_stderr, self._readers["stderr"]),
        ):
            if ready():
                try:
                    data = receive(_READ_BYTES)
                except ERRORS:
                    # Reading sends a window adjustment, which fails on a broken connection. The
                    # bytes of that read are gone, so those after them must not be passed on.
                    self._is_broken = True
                    return False
                taken, self.heard_at = True, time.monotonic()
                reader.feed(data)
        return taken

    def _mark(self, stream: Stream, text: str) -> None:
        self.words[stream].update(word.partition(".")[::2] for word in text.split())

    def _data(self, stream: Stream, data: bytes) -> None:
        if self.words[stream]:
            self._write(data, stream)
        else:
            self._greetings[stream] = (self._greetings[stream] + data)[-_GREETING_BYTES:]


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
