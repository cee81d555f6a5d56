"""Turns what work prints into chunks of text: decoded, searched and masked.

The worker and the keeper share this module, so it must not import Django.
"""

from __future__ import annotations

import codecs
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from tasks.masking import Masker

if TYPE_CHECKING:
    from dueline.output import Stream

#: This many bytes are kept of the output's start, and as many of its end.
KEPT_BYTES = 5 * 1024 * 1024
CHUNK_BYTES = 64 * 1024


class Chunk(NamedTuple):
    """The fields are those of `OutputChunk`."""

    start: int
    end: int
    text: str
    switches: list[int]


class HeadAndTail:
    """The first and the last chunks of the output. Those between them are dropped."""

    def __init__(self) -> None:
        self._head: deque[Chunk] = deque()
        self._tail: deque[Chunk] = deque()

    def __bool__(self) -> bool:
        return bool(self._head or self._tail)

    def __iter__(self) -> Iterator[Chunk]:
        return iter([*self._head, *self._tail])

    @property
    def oldest(self) -> Chunk:
        return (self._head or self._tail)[0]

    def add(self, chunk: Chunk) -> None:
        (self._head if chunk.start < KEPT_BYTES else self._tail).append(chunk)
        while self._tail and self._tail[0].end <= chunk.end - KEPT_BYTES:
            self._tail.popleft()

    def pop_oldest(self) -> Chunk:
        return (self._head or self._tail).popleft()


class Chunker:
    """Gives `emit` each chunk once it is full, or sealed."""

    def __init__(self, secrets: Iterable[str], emit: Callable[[Chunk], None]) -> None:
        self.secrets = list(secrets)
        #: In bytes, from the start of the attempt's output.
        self.size = 0
        #: In characters.
        self.lengths: Counter[Stream] = Counter()
        #: The texts to search for, and whether each has appeared.
        self.is_found: dict[str, bool] = {}
        self._emit = emit
        self._readers: dict[Stream, tuple[codecs.IncrementalDecoder, Masker]] = {}
        self._endings: dict[Stream, str] = {}
        self._parts: list[str] = []
        self._switches: list[int] = []
        self._open_start = self._open_length = 0

    @property
    def has_open_chunk(self) -> bool:
        return bool(self._parts)

    def write(self, data: bytes, stream: Stream) -> None:
        if stream not in self._readers:
            decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
            self._readers[stream] = decoder, Masker(self.secrets)
        for start in range(0, len(data), CHUNK_BYTES):
            self._read(data[start : start + CHUNK_BYTES], stream)

    def flush(self) -> None:
        """Release text that was held back because it might be part of a character or secret."""
        for stream in self._readers:
            self._read(b"", stream, final=True)

    def add_secrets(self, secrets: Iterable[str]) -> None:
        self.flush()
        self._readers.clear()
        self.secrets += secrets

    def seal(self) -> None:
        if self._parts:
            chunk = Chunk(self._open_start, self.size, "".join(self._parts), self._switches)
            self._parts, self._switches = [], []
            self._open_start, self._open_length = self.size, 0
            self._emit(chunk)

    def skip_to(self, size: int) -> None:
        """Go on after output that was turned into chunks elsewhere."""
        self.seal()
        self.size = self._open_start = max(size, self.size)

    def held_bytes(self, stream: Stream) -> int:
        """How many of the last bytes that were written have not become text yet."""
        if stream not in self._readers:
            return 0
        decoder, masker = self._readers[stream]
        return len(decoder.getstate()[0]) + len(masker.held.encode())

    def drop_held(self, stream: Stream) -> None:
        """The stream was cut short, so what is held may well be half of a secret."""
        self._readers.pop(stream, None)

    def _read(self, data: bytes, stream: Stream, final: bool = False) -> None:
        decoder, masker = self._readers[stream]
        # PostgreSQL cannot store a NUL.
        text = decoder.decode(data, final).replace("\0", "\ufffd")
        # Search before masking, which could hide a word that is also part of a secret.
        self.search(text, stream)
        self._add(masker.feed(text, final), stream)

    def search(self, piece: str, stream: Stream) -> None:
        """Each stream is searched by itself, across the joins of its pieces."""
        if missing := [text for text, is_found in self.is_found.items() if not is_found]:
            window = self._endings.get(stream, "") + piece
            self.is_found.update((text, text in window) for text in missing)
            self._endings[stream] = window[-max(map(len, missing)) :]

    def _add(self, text: str, stream: Stream) -> None:
        if not text:
            return
        if (stream == "stderr") != len(self._switches) % 2:
            self._switches.append(self._open_length)
        self._parts.append(text)
        self._open_length += len(text)
        self.lengths[stream] += len(text)
        self.size += len(text) if text.isascii() else len(text.encode())
        if self.size - self._open_start >= CHUNK_BYTES:
            self.seal()
