"""Holds the text of a long output in a file, until it is stored or read back.

An attempt keeps the head and the tail of its output, and many attempts can print faster than the
database stores. The text is masked by now, and the file has no name, so it goes with the worker.
"""

import os
import tempfile
from pathlib import Path
from typing import BinaryIO

from tasks.runtime.chunks import CHUNK_BYTES, KEPT_BYTES, Chunk

#: Output that ends before this offset needs no file.
IN_MEMORY_BYTES = 4 * CHUNK_BYTES
#: Masks and replacement characters can make a chunk longer than this. It then stays in memory.
_LONGEST_BYTES = 4 * CHUNK_BYTES
#: The file has this much for the head, and then a ring of the same size for the tail.
_PART_BYTES = KEPT_BYTES + _LONGEST_BYTES


class Spill:
    """It holds what `HeadAndTail` keeps. Later chunks overwrite those that are dropped there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: BinaryIO | None = None

    def put(self, chunk: Chunk) -> Chunk:
        """The chunk without its text, or as it is if the file does not take that."""
        if chunk.end <= IN_MEMORY_BYTES or chunk.end - chunk.start > _LONGEST_BYTES:
            return chunk
        try:
            self._file = self._file or tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            written = os.pwrite(self._file.fileno(), chunk.text.encode(), _position(chunk))
        except OSError:
            return chunk
        return chunk._replace(text="") if written == chunk.end - chunk.start else chunk

    def get(self, chunk: Chunk) -> Chunk:
        """Takes what `put` gave."""
        if chunk.text or not self._file:
            return chunk
        data = os.pread(self._file.fileno(), chunk.end - chunk.start, _position(chunk))
        return chunk._replace(text=data.decode())

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


def _position(chunk: Chunk) -> int:
    """A chunk that crosses the ring's end runs on past it, so that each is in one piece."""
    return chunk.start if chunk.start < KEPT_BYTES else _PART_BYTES + chunk.start % _PART_BYTES
