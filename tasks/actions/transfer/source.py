"""The folder that a transfer reads: which files match, and what becomes of them afterwards."""

from contextlib import ExitStack
from itertools import count

from dueline import Context
from servers.folders import FileInfo, MissingFolder
from tasks.actions.transfer.ends import End, step
from tasks.actions.transfer.record import Rename
from tasks.actions.transfer.route import Folder, Route, check_name


class Source(End):
    def __init__(self, route: Route, context: Context, connections: ExitStack) -> None:
        super().__init__(route.source, context, connections)
        self._route = route

    def matching_names(self, has_delivered: bool) -> list[str]:
        route = self._route
        if not route.has_wildcard:
            check_name(route.name)
            if self.look_at(route.name):
                return [route.name]
        # Only a listing tells a missing file from a missing folder, or from one that is forbidden.
        try:
            listing = self.store.listing(route.source.path, route.matches)
        except MissingFolder:
            # The folder may have gone with the last file that an earlier attempt took.
            if has_delivered:
                return []
            raise
        if route.has_wildcard and listing.notes:
            self._context.output.write("\n".join(listing.notes) + "\n")
            self._context.warn("Some entries of the folder were passed over: see the output.")
        return sorted(file.name for file in listing.files)

    def look_at(self, name: str) -> FileInfo | None:
        with step(f"read {name}", self.folder):
            return self.store.stat(self.folder / name)

    def take(self, rename: Rename, verb: str) -> bool:
        """Move or delete a delivered file. False if it has changed since, and so is left."""
        name, source, archive = rename.name, self.folder, self._route.archive
        moved_to = archive and self._free_path(archive, name)
        if (now := self.look_at(name)) and now != rename.version:
            self._context.warn(f"{name} changed after it was delivered, so it was left.")
            return False
        if now:
            with step(f"{verb} the source of {name}, which is delivered,", source):
                if moved_to:
                    self.store.rename(source / name, moved_to, replace=False)
                else:
                    self.store.remove(source / name)
        return True

    def _free_path(self, archive: Folder, name: str) -> str:
        """A file of an earlier day keeps its name, and the new one gets a number."""
        self.make(archive)
        numbers, path = count(self._context.execution), archive / name
        with step(f"look for a place for {name}, which is delivered,", archive):
            while self.store.stat(path):
                path = archive / f"{name}.{next(numbers)}"
        return path
