"""`dueline import_crontab`: print a crontab as a definition file."""

from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from scheduler_site.definitions.importers.crontab import MAX_BYTES, read_crontab
from scheduler_site.definitions.importers.frame.formats import CRONTAB, refuse_other_format
from scheduler_site.definitions.importers.frame.imported import closing_line
from scheduler_site.definitions.importers.frame.sources import Source
from scheduler_site.management.importing import PrintingCommand
from scheduler_site.management.input_files import read_bytes


class Command(PrintingCommand):
    help = "Print a crontab as a definition file for `apply`, with every task inactive."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="- is standard input.")
        parser.add_argument("--system", action="store_true", help="It has a user column.")
        parser.add_argument("--server", help="The SSH server that the tasks run on.")
        parser.add_argument("--mail-server", help="The SMTP server for MAILTO's reports.")

    def handle(self, *arguments: Any, **options: Any) -> None:
        data = read_bytes(options["file"], MAX_BYTES)
        if len(data) > MAX_BYTES:
            raise CommandError("A crontab can be at most 1 MB.")
        try:
            text = data.decode("utf-8-sig")
        except UnicodeError as error:
            raise CommandError(f"{options['file']} is not UTF-8 text. Save it as such.") from error
        document, notes, fates = read_crontab(
            text, options["system"], options["server"], options["mail_server"]
        )
        if not document["tasks"]:
            refuse_other_format(Source(options["file"], text.replace("\r", "")), CRONTAB)
        self.print_notes([*notes, closing_line(fates)])
        self.print_document(document)
