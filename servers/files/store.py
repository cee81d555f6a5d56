"""The contract of a place that holds files."""

from collections.abc import Callable, Generator, Iterable
from typing import Protocol

from dueline import Failure
from servers.folders import FileInfo, Listing

CHUNK_BYTES = 256 * 1024
#: How long a server may take to confirm a whole file, which it may first flush or scan.
MAX_CONFIRMING_SECONDS = 300.0

Chunks = Generator[bytes, None, None]


class Refusal(Failure):
    """The place answered that it did not do it. After any other Failure, it may have."""


class FileStore(Protocol):
    """Every method raises Failure, with the bare cause for a Refusal."""

    def listing(self, path: str, matches: Callable[[str], bool]) -> Listing:
        """As `servers.folders.list_files`, with no further login."""

    def stat(self, path: str) -> FileInfo | None:
        """The regular file that the path leads to; None if there is none."""

    def read(self, path: str, size: int) -> Chunks:
        """A file that is expected to have this size. It may give more or less."""

    def write(self, path: str, chunks: Iterable[bytes], durably: bool) -> None:
        """Make a new file. `durably` asks that it be on the disk, where that can be asked."""

    def rename(self, old: str, new: str, replace: bool) -> None:
        """Without `replace`, a new name that is taken is a Refusal."""

    def remove(self, path: str) -> None: ...

    def make_folder(self, path: str) -> None:
        """Make one level of folders. A folder that is there already is a Refusal."""
