"""Files on the worker's host."""

import ctypes
import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from servers.files.store import CHUNK_BYTES, Chunks, Refusal
from servers.folders import FileInfo, Listing, list_files, temporary_name

#: Linux's rename that can refuse a name that is taken, and its constants.
_RENAMEAT2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
_AT_FDCWD, _RENAME_NOREPLACE = -100, 1


class LocalFiles:
    def __init__(self) -> None:
        #: The file that was last written durably. Its new name must reach the disk too.
        self._durable = ""

    def listing(self, path: str, matches: Callable[[str], bool]) -> Listing:
        return list_files(None, path, matches)

    def stat(self, path: str) -> FileInfo | None:
        _spare_own_database(path)
        with _refusals(), suppress(FileNotFoundError):
            facts = _full(path).stat()
            if stat.S_ISREG(facts.st_mode):
                return FileInfo(Path(path).name, facts.st_size, facts.st_mtime)
        return None

    def read(self, path: str, size: int) -> Chunks:
        _spare_own_database(path)
        with _refusals(), _full(path).open("rb", buffering=0) as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def write(self, path: str, chunks: Iterable[bytes], durably: bool) -> None:
        with _refusals(), _full(path).open("xb") as file:
            file.writelines(chunks)
            if durably:
                file.flush()
                os.fsync(file.fileno())
                self._durable = path

    def rename(self, old: str, new: str, replace: bool) -> None:
        with _refusals():
            try:
                _rename(_full(old), _full(new), replace)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                _move_to_other_disk(_full(old), _full(new), replace)
        if old == self._durable:
            # Some file systems cannot flush a folder, and the rename has happened either way.
            with suppress(OSError):
                _flush(_full(new).parent)

    def remove(self, path: str) -> None:
        with _refusals():
            _full(path).unlink()

    def make_folder(self, path: str) -> None:
        with _refusals():
            _full(path).mkdir()


def _full(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _spare_own_database(path: str) -> None:
    """Even reading harms SQLite: closing a file drops every lock that this process has on it."""
    database = settings.DATABASES["default"]
    for ending in ("", "-wal", "-shm") if "sqlite" in str(database["ENGINE"]) else ():
        with suppress(OSError, ValueError):
            if _full(path).samefile(f"{database['NAME']}{ending}"):
                raise Refusal("it is Dueline's own database. Transfer a backup instead")


def _rename(old: Path, new: Path, replace: bool) -> None:
    # A link would refuse a name that is taken, but programs that watch the folder expect a rename.
    is_taken = False
    if not replace and _RENAMEAT2:
        paths = _AT_FDCWD, os.fsencode(old), _AT_FDCWD, os.fsencode(new)
        if _RENAMEAT2(*paths, _RENAME_NOREPLACE) == 0:
            return
        # Any other failure is met again below, unless the file system only lacks the flag.
        is_taken = ctypes.get_errno() == errno.EEXIST
    if is_taken or (not replace and os.path.lexists(new)):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
    old.replace(new)


def _move_to_other_disk(old: Path, new: Path, replace: bool) -> None:
    copy = new.with_name(temporary_name())
    try:
        shutil.copy2(old, copy)
        _flush(copy)
        _rename(copy, new, replace)
    finally:
        copy.unlink(missing_ok=True)
    old.unlink()


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise Refusal(getattr(error, "strerror", None) or str(error)) from None
