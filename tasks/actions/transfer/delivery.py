"""One attempt of a transfer.

The order of its steps is what keeps files safe: copy under a temporary name, check, record, rename,
record, and only then touch the source. It stops at the first file that fails, so that a marker such
as `batch.done` does not arrive without the files before it.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress

from dueline import Context, Failure, Outcome
from dueline.action import Settings
from dueline.outputs import MAX_OUTPUTS_BYTES
from servers.files import Refusal
from servers.folders import FileInfo
from tasks.actions.transfer.ends import cannot, step
from tasks.actions.transfer.progress import Progress, in_units
from tasks.actions.transfer.record import Record, Rename
from tasks.actions.transfer.route import Route, check_name
from tasks.actions.transfer.source import Source
from tasks.actions.transfer.target import InDoubt, Target

__all__ = ["Delivery", "InDoubt"]

MAX_FILES = 10_000


class Delivery:
    def __init__(self, route: Route, settings: Settings, context: Context) -> None:
        self._route, self._context = route, context
        self._after = settings.get("after") or "keep"
        self._existing = settings.get("existing") or "fail"
        self._allows_none = bool(settings.get("allow_none"))
        self._connections = ExitStack()
        self._source = Source(route, context, self._connections)
        self._target = Target(route.target, context, self._connections)
        self._has_temporary = False
        self._has_compared_archive = False
        self._skipped = 0

    @property
    def renaming(self) -> str:
        return self._target.renaming

    def perform(self) -> Outcome:
        record = self._record = Record(self._route, self._context, self._after != "keep")
        with self._connections:
            try:
                names = self._source.matching_names(bool(record.delivered))
                self._target.settle_earlier_attempts(record, self._source)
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

    @property
    def _temporary(self) -> str:
        return self._route.target / self._record.temporary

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

    def _handle(self, name: str, label: str) -> None:
        if not (file := self._source.look_at(name)):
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
        if self._after != "keep" and self._source.take(rename, self._after):
            rename.state = "taken"
            self._record.note(rename)

    def _deliver(self, file: FileInfo, label: str) -> Rename | None:
        """None if it is skipped."""
        record, folder = self._record, self._route.target
        self._target.make(folder)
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
        if is_replacing and self._source.look_at(self._record.temporary):
            raise Failure("The target is the folder that the files are in, under another name.")
        if (archive := self._route.archive) and not self._has_compared_archive:
            self._has_compared_archive = True
            with suppress(Refusal):
                if self._source.store.stat(archive / self._record.temporary):
                    raise Failure("`move_to` is the target folder, under another name.")

    def _is_taken(self, name: str) -> FileInfo | None:
        folder = self._route.target
        with step(f"look for {name}", folder):
            there = self._target.store.stat(folder / name)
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
        with step(f"write {file.name}", folder):
            self._target.store.write(
                self._temporary, self._chunks(file, progress), self._after == "delete"
            )
            copy = self._target.store.stat(self._temporary)
        if self._source.look_at(file.name) != file:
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
            step(f"read {file.name}", folder),
            closing(self._source.store.read(folder / file.name, file.size)) as chunks,
        ):
            for chunk in chunks:
                self._stop_if_interrupted()
                progress.advance(len(chunk))
                if progress.done > file.size:
                    return
                yield chunk

    def _rename(self, rename: Rename) -> None:
        try:
            self._target.rename(rename)
        except Refusal as refusal:
            self._record.forget(rename)
            self._record.note_temporary(self._temporary, is_to_remove=True)
            self._record.commit()
            self._has_temporary = True
            raise cannot(f"give {rename.name} its name", self._route.target, refusal) from None

    def _remove_temporary(self) -> None:
        with suppress(Refusal):
            self._target.store.remove(self._temporary)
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


def _files(number: int) -> str:
    return "1 file" if number == 1 else f"{number:,} files"
