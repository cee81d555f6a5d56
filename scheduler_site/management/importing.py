"""What the commands that print another scheduler's jobs as a definition file share."""

from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from scheduler_site.definitions.document import IMPORTED_KEY, VERSION
from scheduler_site.definitions.importers.frame.finishing import Importer, document_of
from scheduler_site.definitions.importers.frame.imported import Imported
from scheduler_site.definitions.importers.frame.sources import MAX_IMPORT_BYTES, read_sources
from scheduler_site.definitions.parsing.files import as_yaml
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.management.base import DuelineCommand
from scheduler_site.management.input_files import read_bytes
from tasks.garbage import fewer_collections


class PrintingCommand(DuelineCommand):
    def prepare(self, options: dict[str, Any]) -> None:
        """Skip preparing the home: this command only prints."""

    def print_notes(self, notes: Iterable[object]) -> None:
        for note in notes:
            # A note may quote the file, whose control characters would reach the terminal.
            text = str(note)
            if not text.isprintable():
                text = "".join(each if each.isprintable() else " " for each in text)
            self.stderr.write(text, style_func=str)

    def print_document(self, document: Definition) -> None:
        tasks = document["tasks"]
        others = {key: value for key, value in document.items() if key != "tasks"}
        self.stdout.write(as_yaml(others) + ("tasks:" if tasks else "tasks: []"))
        # Dump one task at a time, since dumping YAML takes many times the memory of its output.
        # A text that ends in blank lines makes YAML close the document, which must go on here.
        for task in tasks:
            self.stdout.write(as_yaml([task]).replace("\n...\n", "\n"))


class ImportCommand(PrintingCommand):
    importer: ClassVar[Importer]
    #: Whether the format's jobs can name addresses to mail.
    has_mail: ClassVar[bool] = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", metavar="FILE", nargs="+", help="- is standard input.")
        parser.add_argument(
            "--encoding", default="", help="Such as cp1252, unless it is UTF-8 or UTF-16."
        )
        if self.has_mail:
            parser.add_argument("--mail-server", help="The SMTP server for the jobs' reports.")

    def files(self, options: dict[str, Any]) -> Iterator[tuple[str, bytes]]:
        """The name and content of each file. Override it to add those that lie beside them."""
        for name in dict.fromkeys(options["files"]):
            yield name, read_bytes(name, MAX_IMPORT_BYTES)

    def importer_for(self, options: dict[str, Any]) -> Importer:
        """Override it to hand options of your own to the reader."""
        return self.importer

    def handle(self, *arguments: Any, **options: Any) -> None:
        sources = read_sources(self.files(options), options["encoding"])
        imported = Imported(mail_server=options.get("mail_server") or "")
        with fewer_collections():
            self.importer_for(options).run(sources, imported)
            self.print_document({"version": VERSION, IMPORTED_KEY: True} | document_of(imported))
        self.print_notes([*imported.notes, imported.closing_line])
