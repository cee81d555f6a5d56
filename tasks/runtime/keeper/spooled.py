"""A work's output as the worker reads it: from the spool, and only when it can be stored."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from tasks.runtime.chunks import KEPT_BYTES, Chunk, HeadAndTail
from tasks.runtime.keeper.journal import Facts
from tasks.runtime.keeper.segments import SegmentReader


class SpooledOutput:
    """The thread that follows the work sets the attributes, and the writer takes the chunks."""

    def __init__(self, spool: Path, token: str, offset: int) -> None:
        self.has_files = False
        #: Why the keeper could not write all of it.
        self.trouble = ""
        self._spool, self._token, self._offset = spool, token, offset
        self._reader: SegmentReader | None = None
        self._last: list[Chunk] = []
        self._size: int | None = None
        self._has_noted_loss = False

    @property
    def may_have_more(self) -> bool:
        return self.has_files if self._size is None else self._offset < self._size

    def end(self, facts: Facts | None) -> int:
        """Returns the output's size. The facts are missing if the keeper was killed."""
        if facts:
            self.has_files, self.trouble = facts["has_files"], facts["trouble"]
            self._last = [Chunk(*fields) for fields in facts["last"]]
            self._size = facts["size"]
        else:
            self.has_files = True
            last = deque(self._new_reader(self._offset).read(), maxlen=1)
            self._size = last[0].end if last else self._offset
        return self._size

    def take(self, most: int) -> list[Chunk]:
        """The next chunks, until they hold `most` bytes. A note stands in for what was lost."""
        taken = []
        for chunk in self._unread():
            if self._offset < min(chunk.start, KEPT_BYTES):
                taken.append(self._note_of_loss(chunk.start))
            taken.append(chunk)
            self._offset = chunk.end
            if (most := most - (chunk.end - chunk.start)) <= 0:
                return taken
        if self._size is not None and self._offset < self._size:
            taken.append(self._note_of_loss(self._size))
            self._offset = self._size
        return taken

    def why_incomplete(self) -> str:
        """After `end`: why some of its head or its tail is missing. Empty if none is."""
        return self._cause if self.trouble or self._has_gap() or self._has_noted_loss else ""

    def kept(self) -> Iterator[Chunk]:
        """All of it that is kept, whether stored or not."""
        kept = HeadAndTail()
        for chunk in self._new_reader(0).read() if self.has_files else ():
            kept.add(chunk)
        for chunk in self._last:
            kept.add(chunk)
        return iter(kept)

    @property
    def _cause(self) -> str:
        if self.trouble:
            return f"the spool could not be written: {self.trouble}"
        return "the spool was full or damaged"

    def _has_gap(self) -> bool:
        """In what is not taken yet. The writer may be taking it meanwhile."""
        position, size = self._offset, self._size or 0
        files = self._new_reader(position).read() if self.has_files else ()
        for chunk in chain(files, self._last):
            is_to_be_kept = position < KEPT_BYTES or chunk.start > size - KEPT_BYTES
            if position < chunk.start and is_to_be_kept:
                return True
            position = max(position, chunk.end)
        return position < size

    def _unread(self) -> Iterator[Chunk]:
        if self.has_files:
            self._reader = self._reader or self._new_reader(self._offset)
            yield from self._reader.read()
        yield from (chunk for chunk in self._last if chunk.start >= self._offset)

    def _new_reader(self, offset: int) -> SegmentReader:
        return SegmentReader(self._spool / self._token, offset)

    def _note_of_loss(self, end: int) -> Chunk:
        self._has_noted_loss = True
        text = f"\n[... {end - self._offset:,} bytes were lost, since {self._cause} ...]\n"
        return Chunk(self._offset, end, text, [0])
