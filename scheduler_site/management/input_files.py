"""The files that the import commands read."""

import sys
from pathlib import Path

from django.core.management import CommandError

_SMALL_FILE = 65_536


def read_bytes(name: str, limit: int) -> bytes:
    """Read a file, or stdin for `-`, up to one byte past `limit` so that excess is detected."""
    try:
        if name == "-":
            return sys.stdin.buffer.read(limit + 1)
        with Path(name).open("rb") as file:
            # `read` allocates all that it is asked for, which is slow for many small files.
            start = file.read(min(_SMALL_FILE, limit + 1))
            return start if len(start) < _SMALL_FILE else start + file.read(limit + 1 - _SMALL_FILE)
    except OSError as error:
        raise CommandError(f"{name} cannot be read: {error.strerror}.") from error
