from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import unified_diff
from typing import Any

from django.core.management import CommandError, CommandParser

from scheduler_site import audit
from scheduler_site.definitions.apply import Applied, apply_document
from scheduler_site.definitions.parsing.errors import DefinitionError
from scheduler_site.definitions.parsing.files import MAX_BYTES, DefinitionFile, as_yaml
from scheduler_site.definitions.plan import Change, Progress
from scheduler_site.management.base import DuelineCommand
from scheduler_site.management.input_files import read_bytes
from tasks.garbage import fewer_collections

_SIGNS = {"create": "+", "update": "~", "delete": "-"}
#: A changed value of more lines than this is shown by its key alone, without a diff.
_MAX_COMPARED_LINES = 2000


class Command(DuelineCommand):
    help = "Create or update what a definition file describes, all or nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", help="YAML or JSON; - for standard input.")
        parser.add_argument("--dry-run", action="store_true", help="Only print the difference.")
        parser.add_argument(
            "--prune",
            action="store_true",
            help="Delete the tasks that the file lacks, within the projects that it names.",
        )

    def handle(self, *_: Any, **options: Any) -> None:
        name = options["file"]
        try:
            with fewer_collections(), self._progress() as progress:
                file = DefinitionFile(
                    "<stdin>" if name == "-" else name, read_bytes(name, MAX_BYTES)
                )
                applied = apply_document(
                    file.document, None, options["dry_run"], options["prune"], progress
                )
        except DefinitionError as error:
            lines = ["Nothing was applied.", *map(file.locate, error.problems)]
            raise CommandError("\n".join(lines)) from None
        for change in applied.changes:
            self.stdout.write("\n".join(_lines(change)))
        self.stdout.write(_summary(applied, options["dry_run"]))
        for note in applied.notes:
            self.stderr.write(f"Note: {file.locate(note)}", style_func=self.style.WARNING)

    @contextmanager
    def _progress(self) -> Iterator[Progress]:
        if not self.stderr.isatty():
            yield lambda done, total: None
            return
        import rich.console
        import rich.progress

        with rich.progress.Progress(
            console=rich.console.Console(stderr=True), transient=True
        ) as bar:
            row = bar.add_task("Reading", total=None)
            yield lambda done, total: bar.update(
                row,
                completed=done,
                total=total,
                description="Checking" if done < total else "Saving",
            )


def _lines(change: Change) -> Iterator[str]:
    yield f"{_SIGNS[change.action]} {change.noun} {change.name}"
    for key, values in change.difference.items() if change.action == "update" else ():
        before, after = (
            [] if each is None else as_yaml({key: each}).splitlines() for each in values
        )
        if values == audit.SECRET_CHANGED or len(before) + len(after) > _MAX_COMPARED_LINES:
            yield f"    ~ {key} (changed)"
            continue
        for line in list(unified_diff(before, after, n=5, lineterm=""))[3:]:
            yield "      …" if line.startswith("@@") else f"    {line[0]} {line[1:]}"


def _summary(applied: Applied, dry_run: bool) -> str:
    if not applied.changes:
        return "No changes."
    counts = Counter[str](change.action for change in applied.changes)
    parts = [
        f"{counts[action]} {f'to {action}' if dry_run else f'{action}d'}"
        for action in _SIGNS
        if counts[action]
    ]
    summary = ", ".join([*parts, f"{applied.unchanged} unchanged"])
    return f"{summary}. Nothing was saved." if dry_run else f"{summary}."
