"""Reads the stored output of an execution."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from django.db.models import Max, QuerySet

from tasks.models import Execution, OutputChunk
from tasks.runtime.chunks import Chunk


@dataclass(frozen=True)
class Piece:
    stream: Literal["stdout", "stderr", "gap"]
    text: str


@dataclass(frozen=True)
class Page:
    pieces: list[Piece]
    #: Pass this as `after` to go on from here.
    position: int

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)


def read(
    execution: Execution, attempt: int | None = None, after: int = 0, limit: int | None = None
) -> Page:
    """The output after a position, in whole chunks, until `limit` bytes have been read."""
    chunks = _chunks(execution, attempt).filter(start__gte=after).order_by("start")
    if limit is None:
        return _page(chunks, after)
    last = after
    for start, end in chunks.values_list("start", "end"):
        last, limit = start, limit - (end - start)
        if limit <= 0:
            break
    return _page(chunks.filter(start__lte=last), after)


def tail(execution: Execution, size: int, attempt: int | None = None) -> Page:
    """The chunks that hold the last `size` bytes."""
    chunks = _chunks(execution, attempt)
    end = chunks.aggregate(end=Max("end"))["end"] or 0
    last = list(chunks.filter(end__gt=end - size).order_by("start"))
    return _page(last, last[0].start if last else 0)


def text(execution: Execution, attempt: int | None = None) -> str:
    return read(execution, attempt).text


def pieces_of(chunks: Iterable[OutputChunk | Chunk], position: int = 0) -> Iterator[Piece]:
    for chunk in chunks:
        if chunk.start > position:
            yield Piece("gap", f"\n[... {chunk.start - position:,} bytes were not kept ...]\n")
        for index, (start, end) in enumerate(pairwise([0, *chunk.switches, len(chunk.text)])):
            if start < end:
                yield Piece("stderr" if index % 2 else "stdout", chunk.text[start:end])
        position = chunk.end


def _chunks(execution: Execution, attempt: int | None) -> QuerySet[OutputChunk]:
    return OutputChunk.objects.filter(execution=execution, attempt=attempt or execution.attempt)


def _page(chunks: Iterable[OutputChunk], position: int) -> Page:
    stored = list(chunks)
    return Page(list(pieces_of(stored, position)), stored[-1].end if stored else position)
