"""One work's masked output in a spool: a folder of numbered files, each a row of chunks.

A chunk is a line with a CRC and the JSON of `[start, end, switches]`, and then its text in UTF-8.
File 0 holds the output's head. The tail is cut into files, so that its oldest can be removed.
"""

import json
import os
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from tasks.runtime.chunks import CHUNK_BYTES, KEPT_BYTES, Chunk
from tasks.runtime.keeper.journal import write_all

_SEGMENT_BYTES = 1024 * 1024
#: Masks and replacement characters can make a chunk many times longer than what was read.
_LONGEST_CHUNK = 32 * CHUNK_BYTES


def _segment_of(offset: int) -> int:
    return 0 if offset < KEPT_BYTES else offset // _SEGMENT_BYTES


class SegmentWriter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tail: deque[int] = deque()

    def add(self, chunk: Chunk) -> None:
        """Raises OSError, and then leaves no part of the chunk in the file."""
        number = _segment_of(chunk.start)
        if number and number not in self._tail:
            self._tail.append(number)
        # A file's last chunk reaches into the range of the next.
        while self._tail and self._tail[0] < _segment_of(chunk.end - KEPT_BYTES - _LONGEST_CHUNK):
            (self._folder / str(self._tail.popleft())).unlink(missing_ok=True)
        body = json.dumps([chunk.start, chunk.end, chunk.switches]).encode()
        body += b"\n" + chunk.text.encode()
        descriptor = self._open(f"{self._folder}/{number}")
        try:
            size = os.lseek(descriptor, 0, os.SEEK_END)
            try:
                write_all(descriptor, b"%08x %s" % (zlib.crc32(body), body))
            except OSError:
                os.ftruncate(descriptor, size)
                raise
        finally:
            os.close(descriptor)

    def _open(self, path: str) -> int:
        try:
            return os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        except FileNotFoundError:
            self._folder.mkdir(mode=0o700)
            return os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)


class SegmentReader:
    """Gives each chunk once, in order. It passes over what is missing or damaged."""

    def __init__(self, folder: Path, offset: int = 0) -> None:
        self._folder, self._offset = folder, offset
        self._number, self._position = 0, 0

    def read(self) -> Iterator[Chunk]:
        """The chunks that are there by now. The caller may stop early, and call again."""
        try:
            numbers = sorted(int(path.name) for path in self._folder.glob("[0-9]*"))
        except (OSError, ValueError):
            return
        for number in numbers:
            if number < max(self._number, _segment_of(self._offset)):
                continue
            if number > self._number:
                self._number, self._position = number, 0
            with suppress(OSError), (self._folder / str(number)).open("rb") as file:
                file.seek(self._position)
                while chunk := _next_chunk(file):
                    self._position = file.tell()
                    if chunk.start >= self._offset:
                        self._offset = chunk.end
                        yield chunk


def _next_chunk(file: BinaryIO) -> Chunk | None:
    """None at the end, and at a chunk that is damaged or still being written."""
    line = file.readline(_LONGEST_CHUNK)
    try:
        start, end, switches = json.loads(line[9:])
        text = file.read(max(0, min(end - start, _LONGEST_CHUNK)))
    except (ValueError, TypeError):
        return None
    if line[:9] != b"%08x " % zlib.crc32(text, zlib.crc32(line[9:])):
        return None
    return Chunk(start, end, text.decode(), switches)
