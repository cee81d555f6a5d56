"""A spool's folder, which only its user can enter.

    journal         see `journal.py`
    control         a named pipe, on which other workers reach the keeper
    TOKEN/          see `segments.py`
    TOKEN.outputs/  holds the file `$DUELINE_OUTPUT` while the command runs

The worker and its keeper each hold a lock on the folder, so it is free once both are gone. Unlike a
socket, a named pipe works under a path of any length.
"""

import errno
import fcntl
import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def hold(folder: Path) -> int:
    """Make the folder if it is missing, and lock it until the returned descriptor is closed."""
    while True:
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        # Another worker may tidy the folder away before it is locked.
        with suppress(FileNotFoundError):
            descriptor = os.open(folder, os.O_RDONLY)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            if is_at(descriptor, folder):
                return descriptor
            os.close(descriptor)


def is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError:
        return False


@contextmanager
def if_abandoned(folder: Path) -> Iterator[bool]:
    """Yield whether neither a worker nor a keeper has the folder. If so, none gets it meanwhile."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError:
        yield True
        return
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = True
        except BlockingIOError:
            is_free = False
        yield is_free
    finally:
        os.close(descriptor)


def open_control(folder: Path) -> int:
    """For the keeper. It is a writer too, or the pipe would end with each worker's message."""
    path = folder / "control"
    if not path.is_fifo():
        path.unlink(missing_ok=True)
        os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)


def tell_keeper(folder: Path, *messages: list[object]) -> bool:
    """Returns whether the keeper lives. One that is frozen may miss the messages."""
    try:
        descriptor = os.open(folder / "control", os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        # Running out of descriptors says nothing about the keeper.
        return error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM)
    try:
        if not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
            return False
        for message in messages:
            # A write this short to a pipe is atomic, so lines from several workers cannot mix.
            with suppress(BlockingIOError, BrokenPipeError):
                os.write(descriptor, json.dumps(message).encode() + b"\n")
        return True
    finally:
        os.close(descriptor)


def remove(path: Path) -> None:
    # Imported late, since it loads three compression libraries into the keeper.
    import shutil

    # Rename it first, or a process that still appends to a file could keep it from emptying.
    with suppress(OSError):
        path = path.rename(path.with_name(f"{path.name.removesuffix('.old')}.old"))
    shutil.rmtree(path, ignore_errors=True)
