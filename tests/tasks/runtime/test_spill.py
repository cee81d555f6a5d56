"""Output that waits for the database lies in a file, and comes back as it was."""

import os
import random
import tracemalloc

import psutil
import pytest

from tasks.runtime.capture import Capture
from tasks.runtime.chunks import CHUNK_BYTES, KEPT_BYTES, Chunker, HeadAndTail


def pieces(total):
    """Of uneven lengths, each unlike the others, and some of them no UTF-8."""
    chance = random.Random(1)
    while total > 0:
        unit = chance.choice([b"\xff", "€".encode(), b"x" * 9, b"y" * 20]) + b"%d\n" % total
        total -= len(piece := (unit * CHUNK_BYTES)[: chance.randint(1, CHUNK_BYTES)])
        yield piece


def refuse(*_):
    raise OSError("No space left on device")


@pytest.mark.parametrize("disk", ["has room", "is full", "takes a part"])
def test_the_head_and_the_tail_come_back_whole(disk, monkeypatch):
    write = os.pwrite
    if disk != "has room":
        partly = lambda file, data, at: write(file, data[:70_000], at)  # noqa: E731
        monkeypatch.setattr(os, "pwrite", refuse if disk == "is full" else partly)
    capture, expected = Capture(1, 1, [], stored=True, read_back=True), HeadAndTail()
    chunker = Chunker([], expected.add)
    for piece in pieces(4 * KEPT_BYTES):
        capture.write(piece)
        chunker.write(piece, "stdout")
    chunker.seal()
    is_stored_whole = capture.take(3 * KEPT_BYTES) == list(expected)
    text = capture.text()
    assert (is_stored_whole, all(chunk.text in text for chunk in list(expected)[::20])) == (
        True,
    ) * 2
    capture.close()


def test_a_flood_takes_little_memory_and_no_file_once_it_is_stored():
    capture = Capture(1, 1, [], stored=True, read_back=True)
    files = psutil.Process().num_fds()
    tracemalloc.start()
    try:
        for _ in range(3 * KEPT_BYTES // CHUNK_BYTES):
            capture.write(b"x" * CHUNK_BYTES)
        held, _peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < KEPT_BYTES / 5
    capture.close()
    assert psutil.Process().num_fds() <= files
