from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management import CommandError, CommandParser

from dueline.definition_files import Reader, Unreadable
from scheduler_site.definitions.applied_text import applied_text
from scheduler_site.definitions.apply import apply_files, why_not_applied
from scheduler_site.definitions.parsing.errors import DefinitionError
from scheduler_site.definitions.parsing.files import MAX_BYTES
from scheduler_site.definitions.plan import Progress
from scheduler_site.management.base import DuelineCommand
from tasks.garbage import fewer_collections


class Command(DuelineCommand):
    help = "Create or update what definition files describe, all or nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "file",
            metavar="FILE",
            nargs="+",
            help="YAML or JSON, a folder of them, or - for standard input. "
            "An entry whose name comes again in a later one is merged key by key.",
        )
        parser.add_argument("--dry-run", action="store_true", help="Only print the difference.")
        parser.add_argument(
            "--check", action="store_true", help="The same, and exit 1 if there is one."
        )
        parser.add_argument(
            "--prune",
            action="store_true",
            help="Delete the tasks that the files lack, within the projects that they name.",
        )

    def handle(self, *_: Any, **options: Any) -> None:
        dry_run, reader = options["dry_run"] or options["check"], Reader(MAX_BYTES)
        try:
            layers = [reader.layer(name) for name in options["file"]]
            with fewer_collections(), self._progress() as progress:
                applied = apply_files(layers, None, dry_run, options["prune"], progress)
        except Unreadable as error:
            raise CommandError(str(error)) from None
        except DefinitionError as error:
            raise CommandError(why_not_applied(error)) from None
        self.stdout.write(applied_text(applied, dry_run))
        for note in applied.notes:
            self.stderr.write(f"Note: {note}", style_func=self.style.WARNING)
        if options["check"] and applied.changes:
            raise CommandError("The definitions differ from what is stored.")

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
