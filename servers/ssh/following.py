"""The worker's side of a detached command's follower, over any number of sessions."""

import time
from collections.abc import Callable
from functools import partial

from paramiko import Channel

from dueline import Server
from dueline.output import Output, Stream
from servers import network
from servers.intervals import GRACE_SECONDS, LINGER_SECONDS
from servers.ssh.detached_script import FILES, SEGMENT_BYTES
from servers.ssh.marks import MarkReader
from servers.ssh.session import STREAMS, Session
from servers.work import Interruption, Resumable

_INTERRUPTIONS: tuple[Interruption, ...] = ("timeout", "stopped")
_LAST_WORDS = {"missing", "refused", "taken", "cannot"}


class Reading:
    """How far the command's output has been read. Each byte is passed on once, and in order."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._resumable = output if isinstance(output, Resumable) else None
        self.offsets = {
            stream: self._resumable.resume_at(stream) if self._resumable else 0
            for stream in STREAMS
        }
        #: The streams of which the server no longer has, or never had, the rest.
        self.broken_off: set[Stream] = set()

    def write(self, data: bytes, offset: int, stream: Stream) -> None:
        known = self.offsets[stream] - offset
        if known < 0:
            self.break_off(stream)
        if known < len(data):
            self.offsets[stream] = offset + len(data)
            if stream not in self.broken_off:
                self._output.write(data[known:], stream)

    def break_off(self, stream: Stream) -> None:
        self.broken_off.add(stream)
        if self._resumable:
            self._resumable.break_off(stream)

    def needed_from(self, stream: Stream) -> int:
        if self._resumable and stream not in self.broken_off:
            return self._resumable.needed_from(stream)
        return self.offsets[stream]


class Follower:
    """One SSH session with a command: it relays output, sends orders, and notices the end."""

    def __init__(
        self, server: Server, channel: Channel, token: str, name: str, reading: Reading
    ) -> None:
        self.session = Session(server, channel, token, self._received)
        self._reading = reading
        self._received_bytes = dict.fromkeys(STREAMS, 0)
        self._released = dict.fromkeys(STREAMS, 0)
        #: The streams that have shown the mark of a `flush`, which follows all the command's bytes.
        self._flushed: set[Stream] = set()
        self._readers = {
            stream: MarkReader(name, partial(self._data, stream), partial(self._mark, stream))
            for stream in STREAMS
        }
        #: Whether the order to start was given. Without it, nothing can have been started.
        self.may_have_started = False
        self._ordered_at: dict[str, float] = {}
        self._exit_seen_at: float | None = None

    @property
    def words(self) -> dict[str, str]:
        return self.session.words["stdout"]

    @property
    def is_following(self) -> bool:
        return "from" in self.words

    @property
    def has_found_it_running(self) -> bool:
        return self.is_following and "now" not in self.words

    @property
    def code(self) -> int | None:
        code = self.words.get("exit", "")
        return int(code) if code.isdecimal() else None

    @property
    def interruption(self) -> Interruption | None:
        return next((word for word in _INTERRUPTIONS if word in self.words), None)

    @property
    def seconds_since_end(self) -> int:
        now, then = self.words.get("now", ""), self.words.get("then", "")
        return max(int(now) - int(then), 0) if now.isdecimal() and then.isdecimal() else 0

    @property
    def has_told_all(self) -> bool:
        if self.session.said_on_both("over"):
            return True
        # A command that is being ended is over only when all of its processes are.
        return self.code is not None and not self.interruption and all(map(self._is_read, STREAMS))

    def start(self, is_called_off: Callable[[], bool], when_ready: Callable[[str], None]) -> None:
        """Once the script has made its folder, give the order to start."""
        self.session.read(lambda: bool(self.words) or is_called_off())
        if "ready" in self.words and not is_called_off():
            when_ready(self.words["ready"])
            self.may_have_started = True
            self.session.send(b"go\n")

    def follow(
        self, wanted_end: Callable[[], Interruption | None], let_go: Callable[[], bool]
    ) -> None:
        """Read until all has been told, or the session has ended or does not answer an order."""

        def is_done() -> bool:
            if self.has_told_all or let_go() or self.words.keys() & _LAST_WORDS:
                return True
            self._give_orders(wanted_end())
            return self._is_ignored()

        self.session.read(is_done)
        if self.has_told_all:
            for stream, reader in self._readers.items():
                reader.flush()
                if f"cut-{FILES[stream]}" in self.session.words[stream]:
                    self._reading.break_off(stream)

    def _is_read(self, stream: Stream) -> bool:
        endings = {f"whole-{FILES[stream]}", f"cut-{FILES[stream]}"}
        return stream in self._flushed or bool(endings & self.session.words[stream].keys())

    def _give_orders(self, wanted_end: Interruption | None) -> None:
        now = time.monotonic()
        if wanted_end:
            self._ordered_at.setdefault("wanted", now)
        # Until it follows, the shell may still be reading its script from the same input.
        if not self.is_following:
            return
        if self.code is None:
            if wanted_end:
                self._order_once(wanted_end)
        elif now > (self._exit_seen_at or now) + LINGER_SECONDS:
            # A background child holds a stream open, so its end has to be marked.
            self._order_once("flush")
        else:
            self._exit_seen_at = self._exit_seen_at or now
        needed = {stream: self._reading.needed_from(stream) for stream in STREAMS}
        if any(needed[stream] >= self._released[stream] + SEGMENT_BYTES for stream in STREAMS):
            self._released = needed
            self.session.send(f"stored {needed['stdout']} {needed['stderr']}\n".encode())

    def _order_once(self, order: str) -> None:
        if order not in self._ordered_at:
            self._ordered_at[order] = time.monotonic()
            self.session.send(f"{order}\n".encode())

    def _is_ignored(self) -> bool:
        if not self._ordered_at:
            return False
        quiet_since = max(self.session.heard_at, *self._ordered_at.values())
        return time.monotonic() > quiet_since + GRACE_SECONDS + network.ANSWER_SECONDS

    def _received(self, data: bytes, stream: Stream) -> None:
        if "from" in self.session.words[stream]:
            self._readers[stream].feed(data)

    def _data(self, stream: Stream, data: bytes) -> None:
        offset = int(self.session.words[stream]["from"]) + self._received_bytes[stream]
        self._received_bytes[stream] += len(data)
        self._reading.write(data, offset, stream)

    def _mark(self, stream: Stream, _text: str) -> None:
        self._flushed.add(stream)
