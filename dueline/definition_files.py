"""The definition files that one argument of `apply` stands for: a file, or all in a folder."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

MAX_FILES = 20_000

_SUFFIXES = (".yaml", ".yml", ".json")
#: What `dueline schema` prints is often kept beside the definitions.
_SCHEMA = "schema.json"


class File(NamedTuple):
    name: str
    data: bytes


#: The files of one argument. Its entries are merged over those of the layers before it.
Layer = list[File]


class Unreadable(ValueError):
    """An argument cannot be read whole."""


class Reader:
    """Reads arguments, up to `max_bytes` and `MAX_FILES` for all of them together."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._bytes = self._files = 0

    def layer(self, argument: str | os.PathLike[str]) -> Layer:
        """`-` is standard input. Nothing is passed over for an error: pruning would delete it."""
        name = os.fspath(argument)
        try:
            if name == "-":
                return [self._counted("<stdin>", sys.stdin.buffer.read(self._room))]
            # An unset shell variable gives an empty name, which `Path` takes for this folder.
            if not name:
                raise Unreadable("The name of a file or folder is empty.")
            if not Path(name).is_dir():
                return [self._read(name)]
            files = [self._read(str(path)) for path in _definitions_in(Path(name), set())]
        except OSError as error:
            cause = error.strerror
            raise Unreadable(f"{error.filename or name} cannot be read: {cause}.") from error
        if not files:
            raise Unreadable(f"{name} holds no file that ends in {', '.join(_SUFFIXES)}.")
        return files

    @property
    def _room(self) -> int:
        """One byte more than fits, so that excess is detected."""
        return self._max_bytes - self._bytes + 1

    def _read(self, name: str) -> File:
        with Path(name).open("rb") as file:
            return self._counted(name, file.read(self._room))

    def _counted(self, name: str, data: bytes) -> File:
        self._bytes += len(data)
        self._files += 1
        if self._bytes > self._max_bytes:
            size = self._max_bytes // 10**6
            raise Unreadable(f"{name}: The definitions may have at most {size} MB in all.")
        if self._files > MAX_FILES:
            raise Unreadable(f"{name}: At most {MAX_FILES:,} files can be applied at once.")
        return File(name, data)


def _definitions_in(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """In the order of their names. Links are followed, to each folder once."""
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    for path in _shown(folder.iterdir()):
        name = path.name.lower()
        if path.is_dir():
            yield from _definitions_in(path, visited)
        elif path.is_symlink() and not path.exists():
            raise Unreadable(f"{path} is a link that leads nowhere.")
        elif name.endswith(_SUFFIXES) and not f".{name}".endswith(f".{_SCHEMA}"):
            # Opening a named pipe would wait for ever.
            if not path.is_file():
                raise Unreadable(f"{path} is not an ordinary file.")
            yield path


def _shown(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith("."))
