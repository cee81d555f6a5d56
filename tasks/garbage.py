"""Spares the garbage collector's work while many objects are made that stay alive anyway."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_RARELY = 200_000


@contextmanager
def fewer_collections() -> Iterator[None]:
    before = gc.get_threshold()
    # The threshold is the whole process's, so only the thread that has raised it puts it back.
    if before[0] >= _RARELY:
        yield
        return
    gc.set_threshold(_RARELY)
    try:
        yield
    finally:
        gc.set_threshold(*before)
