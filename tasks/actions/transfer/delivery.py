"""One attempt of a transfer.

The order of its steps is what keeps files safe: copy under a temporary name, check, record, rename,
record, and only then touch the source. It stops at the first file that fails, so that a marker such
as `batch.done` does not arrive without the files before it.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from itertools import count

from dueline import ConnectionLost, Context, Failure, Outcome
from dueline.action import Settings
from dueline.outputs import MAX_OUTPUTS_BYTES
from servers.files import FileStore, Refusal, open_store
from servers.folders import FileInfo, MissingFolder
from tasks.actions.transfer.progress import Progress, in_units
from tasks.actions.transfer.record import Record, Rename
from tasks.actions.transfer.route import Folder, Route, check_name

MAX_FILES = 10_000


class InDoubt(ConnectionLost):
    may_be_running = False

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(
            f"{name} may or may not have been delivered. {cause} Its source was not touched."
        )


class Delivery:
    def __init__(self, route: Route, settings: Settings, context: Context) -> None:
        self._route, self._context = route, context
        self._after = settings.get("after") or "keep"
        self._existing = settings.get("existing") or "fail"
        self._allows_none = bool(settings.get("allow_none"))
        self._connections = ExitStack()
        self._made: set[Folder] = set()
        self._has_temporary = False
        self._has_compared_archive = False
        self._skipped = 0
        #: The name of the file whose rename has been asked for and not answered.
        self.renaming = ""

    def perform(self) -> Outcome:
        record = self._record = Record(self._route, self._context, self._after != "keep")
        with self._connections:
            try:
                names = self._matching_names()
                self._settle_earlier_attempts()
                self._check_limits(names)
                for position, name in enumerate(names, 1):
                    self._stop_if_interrupted()
                    self._handle(name, f"[{position}/{len(names)}] {name}")
            finally:
                self._tidy_up()
        if not (record.delivered or self._skipped or self._allows_none):
            route = self._route
            raise Failure.quoting(
                "No file matches ", route.source / route.name, f" {route.source.where}."
            )
        self._context.set_output("files", [self._route.target / each for each in record.delivered])
        self._context.set_output("count", len(record.delivered))
        skipped = f" Skipped {self._skipped:,} that the target has." if self._skipped else ""
        return Outcome(detail=f"Delivered {_files(len(record.delivered))}.{skipped}")

    @cached_property
    def _source(self) -> FileStore:
        return self._open(self._route.source)

    @cached_property
    def _target(self) -> FileStore:
        return self._open(self._route.target)

    @property
    def _temporary(self) -> str:
        return self._route.target / self._record.temporary

    def _open(self, folder: Folder) -> FileStore:
        return self._connections.enter_context(open_store(folder.server, self._context.interrupted))

    def _matching_names(self) -> list[str]:
        route = self._route
        if not route.has_wildcard:
            check_name(route.name)
            if self._look_at(route.name):
                return [route.name]
        # Only a listing tells a missing file from a missing folder, or from one that is forbidden.
        try:
            listing = self._source.listing(route.source.path, route.matches)
        except MissingFolder:
            # The folder may have gone with the last file that an earlier attempt took.
            if self._record.delivered:
                return []
            raise
        if route.has_wildcard and listing.notes:
            self._say("\n".join(listing.notes))
            self._context.warn("Some entries of the folder were passed over: see the output.")
        return sorted(file.name for file in listing.files)

    def _check_limits(self, names: list[str]) -> None:
        every = {*names, *self._record.delivered}
        size = sum(len((self._route.target / name).encode(errors="replace")) + 1 for name in every)
        if len(every) > MAX_FILES or size > MAX_OUTPUTS_BYTES - 100:
            raise Failure(
                f"{_files(len(every))} match. A transfer takes up to {MAX_FILES:,},"
                " with 1 MB of paths in all. Narrow the pattern."
            )
        for name in names:
            check_name(name)

    def _settle_earlier_attempts(self) -> None:
        record = self._record
        for rename in [each for each in record.renames.values() if each.state == "begun"]:
            with self._step(f"look for {rename.name}", self._route.target):
                self._settle(rename)
        record.commit()
        for path in sorted(record.temporaries):
            with suppress(Refusal):
                self._target.remove(path)
            record.note_temporary(path, is_to_remove=False)

    def _settle(self, rename: Rename) -> None:
        """Find out whether a rename that was begun has happened."""
        record, folder = self._record, self._route.target
        is_waiting = self._target.stat(folder / rename.temporary)
        if self._target.stat(aside := _aside(folder / rename.temporary)):
            if is_waiting and not self._target.stat(folder / rename.name):
                self._target.rename(aside, folder / rename.name, replace=False)
            else:
                self._target.remove(aside)
        if is_waiting:
            # Once this has succeeded, not even a worker that was only frozen can rename it.
            self._target.remove(folder / rename.temporary)
            record.forget(rename)
            return
        found = self._target.stat(folder / rename.name)
        if found and found.size == rename.size and rename.replaced_size != rename.size:
            rename.state = "delivered"
            record.note(rename)
        elif record.is_doubt_overruled(rename) or self._look_at(rename.name) != rename.version:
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

    def _handle(self, name: str, label: str) -> None:
        if not (file := self._look_at(name)):
            raise Failure(f"{name} was found, but is gone by now or cannot be read.")
        rename = self._record.renames.get(file)
        if rename and rename.state == "delivered":
            self._record.note(rename)
            self._say(f"{label}: delivered by an earlier attempt")
        elif rename := self._deliver(file, label):
            self._say(f"{label}: delivered, {in_units(file.size)}")
        else:
            self._skipped += 1
            self._say(f"{label}: skipped, since the target has it")
            return
        if self._after != "keep":
            self._take_source(rename)

    def _deliver(self, file: FileInfo, label: str) -> Rename | None:
        """None if it is skipped."""
        record, folder = self._record, self._route.target
        self._make(folder, self._target)
        if self._is_taken(file.name) and self._existing == "skip":
            return None
        self._copy(file, label)
        # Another file may have taken the name during the copy.
        if (there := self._is_taken(file.name)) and self._existing == "skip":
            self._remove_temporary()
            return None
        self._require_distinct_folders(is_replacing=bool(there))
        self._stop_if_interrupted()
        replaced_size = there.size if there else None
        rename = Rename(*file, record.temporary, replaced_size, self._after != "keep")
        record.note(rename)
        # From here on, the temporary file is the proof that the rename has not happened, and only
        # an attempt that settles this record may remove it.
        self._has_temporary = False
        record.note_temporary(self._temporary, is_to_remove=False)
        record.commit()
        self._rename(rename)
        rename.state = "delivered"
        record.note(rename)
        # For the next file, which so needs no write of its own before its copy.
        record.note_temporary(self._temporary, is_to_remove=True)
        record.commit()
        return rename

    def _require_distinct_folders(self, is_replacing: bool) -> None:
        """Two paths or servers may lead to one folder. The temporary file then shows in both."""
        if is_replacing and self._look_at(self._record.temporary):
            raise Failure("The target is the folder that the files are in, under another name.")
        if (archive := self._route.archive) and not self._has_compared_archive:
            self._has_compared_archive = True
            with suppress(Refusal):
                if self._source.stat(archive / self._record.temporary):
                    raise Failure("`move_to` is the target folder, under another name.")

    def _is_taken(self, name: str) -> FileInfo | None:
        folder = self._route.target
        with self._step(f"look for {name}", folder):
            there = self._target.stat(folder / name)
        if there and self._existing == "fail":
            raise Failure(
                f"The target already has a file {name}. Remove it, or set `existing` to replace"
                " or skip."
            )
        return there

    def _copy(self, file: FileInfo, label: str) -> None:
        record, folder = self._record, self._route.target
        if self._temporary not in record.temporaries:
            record.note_temporary(self._temporary, is_to_remove=True)
            record.commit()
        progress = Progress(self._context.output, label, file.size)
        self._has_temporary = True
        with self._step(f"write {file.name}", folder):
            self._target.write(
                self._temporary, self._chunks(file, progress), self._after == "delete"
            )
            copy = self._target.stat(self._temporary)
        if self._look_at(file.name) != file:
            raise Failure(f"{file.name} changed while it was copied, so it was not delivered.")
        if not (copy and copy.size == progress.done == file.size):
            arrived = f"{copy.size:,}" if copy else "none"
            raise Failure(
                f"{file.name} has {file.size:,} bytes, but the target shows {arrived}."
                " It was not delivered."
            )

    def _chunks(self, file: FileInfo, progress: Progress) -> Iterator[bytes]:
        folder = self._route.source
        with (
            self._step(f"read {file.name}", folder),
            closing(self._source.read(folder / file.name, file.size)) as chunks,
        ):
            for chunk in chunks:
                self._stop_if_interrupted()
                progress.advance(len(chunk))
                if progress.done > file.size:
                    return
                yield chunk

    def _rename(self, rename: Rename) -> None:
        folder = self._route.target
        self.renaming = rename.name
        try:
            if rename.replaced_size is None:
                self._target.rename(folder / rename.temporary, folder / rename.name, replace=False)
            else:
                self._replace(rename)
        except Refusal as refusal:
            self.renaming = ""
            self._record.forget(rename)
            self._record.note_temporary(self._temporary, is_to_remove=True)
            self._record.commit()
            self._has_temporary = True
            raise _cannot(f"give {rename.name} its name", folder, refusal) from None
        except Failure as failure:
            raise InDoubt(rename.name, str(failure)) from None
        self.renaming = ""

    def _replace(self, rename: Rename) -> None:
        folder = self._route.target
        old, new = folder / rename.temporary, folder / rename.name
        try:
            self._target.rename(old, new, replace=True)
        except Refusal:
            # Some servers rename only to a free name. Moving the old file aside, rather than
            # deleting it, keeps it if the server refuses for another reason.
            self._target.rename(new, aside := _aside(old), replace=False)
            try:
                self._target.rename(old, new, replace=False)
            except Refusal:
                self._target.rename(aside, new, replace=False)
                raise
            with suppress(Failure):
                self._target.remove(aside)

    def _take_source(self, rename: Rename) -> None:
        name, source, archive = rename.name, self._route.source, self._route.archive
        moved_to = archive and self._free_path(archive, name)
        if (now := self._look_at(name)) and now != rename.version:
            self._context.warn(f"{name} changed after it was delivered, so it was left.")
            return
        if now:
            with self._step(f"{self._after} the source of {name}, which is delivered,", source):
                if moved_to:
                    self._source.rename(source / name, moved_to, replace=False)
                else:
                    self._source.remove(source / name)
        rename.state = "taken"
        self._record.note(rename)

    def _free_path(self, archive: Folder, name: str) -> str:
        """A file of an earlier day keeps its name, and the new one gets a number."""
        self._make(archive, self._source)
        numbers, path = count(self._context.execution), archive / name
        with self._step(f"look for a place for {name}, which is delivered,", archive):
            while self._source.stat(path):
                path = archive / f"{name}.{next(numbers)}"
        return path

    def _look_at(self, name: str) -> FileInfo | None:
        with self._step(f"read {name}", self._route.source):
            return self._source.stat(self._route.source / name)

    def _make(self, folder: Folder, store: FileStore) -> None:
        for path in () if folder in self._made else folder.to_make:
            # If it is refused for any cause but that it exists, its first use says so.
            with suppress(Refusal):
                store.make_folder(path)
        self._made.add(folder)

    def _remove_temporary(self) -> None:
        with suppress(Refusal):
            self._target.remove(self._temporary)
        self._has_temporary = False

    def _tidy_up(self) -> None:
        """What fails here is made up for by the next attempt."""
        record = self._record
        with suppress(Failure):
            if self._has_temporary:
                self._remove_temporary()
            record.note_temporary(self._temporary, is_to_remove=False)
        with suppress(Failure):
            record.commit()

    def _stop_if_interrupted(self) -> None:
        if self._context.interrupted():
            raise Failure("The transfer was broken off.")

    def _say(self, line: str) -> None:
        self._context.output.write(f"{line}\n")

    @contextmanager
    def _step(self, what: str, folder: Folder) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            raise _cannot(what, folder, refusal) from None


def _aside(temporary: str) -> str:
    """Where the file that is being replaced waits, if the server renames only to free names."""
    return f"{temporary}.old"


def _cannot(what: str, folder: Folder, refusal: Refusal) -> Failure:
    cause = str(refusal).rstrip(".")
    return Failure.quoting(f"Cannot {what} in ", folder.path, f" {folder.where}: {cause}.")


def _files(number: int) -> str:
    return "1 file" if number == 1 else f"{number:,} files"
