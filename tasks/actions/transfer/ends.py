"""The source or the target of a transfer: its connection, and its refusals as failures."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

from dueline import Context, Failure
from servers.files import FileStore, Refusal, open_store
from tasks.actions.transfer.route import Folder


class End:
    def __init__(self, folder: Folder, context: Context, connections: ExitStack) -> None:
        self.folder, self._context, self._connections = folder, context, connections
        self._made: set[Folder] = set()

    @cached_property
    def store(self) -> FileStore:
        """Connects on first use."""
        opened = open_store(self.folder.server, self._context.interrupted)
        return self._connections.enter_context(opened)

    def make(self, folder: Folder) -> None:
        for path in () if folder in self._made else folder.to_make:
            # If it is refused for any cause but that it exists, its first use says so.
            with suppress(Refusal):
                self.store.make_folder(path)
        self._made.add(folder)


@contextmanager
def step(what: str, folder: Folder) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise cannot(what, folder, refusal) from None


def cannot(what: str, folder: Folder, refusal: Refusal) -> Failure:
    cause = str(refusal).rstrip(".")
    return Failure.quoting(f"Cannot {what} in ", folder.path, f" {folder.where}: {cause}.")
