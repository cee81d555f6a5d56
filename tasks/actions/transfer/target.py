"""The folder that a transfer writes to, where a rename delivers each file.

A rename whose answer never came is settled by the next attempt, from what the folder then shows.
"""

from contextlib import suppress

from dueline import ConnectionLost, Failure
from servers.files import Refusal
from tasks.actions.transfer.ends import End, step
from tasks.actions.transfer.record import Record, Rename
from tasks.actions.transfer.source import Source


class InDoubt(ConnectionLost):
    may_be_running = False

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(
            f"{name} may or may not have been delivered. {cause} Its source was not touched."
        )


class Target(End):
    #: The name of the file whose rename has been asked for and not answered.
    renaming = ""

    def settle_earlier_attempts(self, record: Record, source: Source) -> None:
        for rename in [each for each in record.renames.values() if each.state == "begun"]:
            with step(f"look for {rename.name}", self.folder):
                self._settle(rename, record, source)
        record.commit()
        for path in sorted(record.temporaries):
            with suppress(Refusal):
                self.store.remove(path)
            record.note_temporary(path, is_to_remove=False)

    def _settle(self, rename: Rename, record: Record, source: Source) -> None:
        """Find out whether a rename that was begun has happened."""
        folder = self.folder
        is_waiting = self.store.stat(folder / rename.temporary)
        if self.store.stat(aside := _aside(folder / rename.temporary)):
            if is_waiting and not self.store.stat(folder / rename.name):
                self.store.rename(aside, folder / rename.name, replace=False)
            else:
                self.store.remove(aside)
        if is_waiting:
            # Once this has succeeded, not even a worker that was only frozen can rename it.
            self.store.remove(folder / rename.temporary)
            record.forget(rename)
            return
        found = self.store.stat(folder / rename.name)
        if found and found.size == rename.size and rename.replaced_size != rename.size:
            rename.state = "delivered"
            record.note(rename)
        elif record.is_doubt_overruled(rename) or source.look_at(rename.name) != rename.version:
            record.forget(rename)
        else:
            record.note_doubt(rename)
            record.commit()
            raise InDoubt(
                rename.name,
                "An attempt was cut off as it renamed the file, and the target does not show"
                " whether it did. If the file arrived, take it from the source; if not, Run again"
                " sends it.",
            )

    def rename(self, rename: Rename) -> None:
        """Raises `Refusal` if it surely has not happened, and `InDoubt` if it may have."""
        folder = self.folder
        self.renaming = rename.name
        try:
            if rename.replaced_size is None:
                self.store.rename(folder / rename.temporary, folder / rename.name, replace=False)
            else:
                self._replace(rename)
        except Refusal:
            self.renaming = ""
            raise
        except Failure as failure:
            raise InDoubt(rename.name, str(failure)) from None
        self.renaming = ""

    def _replace(self, rename: Rename) -> None:
        folder = self.folder
        old, new = folder / rename.temporary, folder / rename.name
        try:
            self.store.rename(old, new, replace=True)
        except Refusal:
            # Some servers rename only to a free name. Moving the old file aside, rather than
            # deleting it, keeps it if the server refuses for another reason.
            self.store.rename(new, aside := _aside(old), replace=False)
            try:
                self.store.rename(old, new, replace=False)
            except Refusal:
                self.store.rename(aside, new, replace=False)
                raise
            with suppress(Failure):
                self.store.remove(aside)


def _aside(temporary: str) -> str:
    """Where the file that is being replaced waits, if the server renames only to free names."""
    return f"{temporary}.old"
