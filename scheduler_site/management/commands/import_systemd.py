"""`dueline import_systemd`: print systemd's timers as a definition file."""

from argparse import ArgumentParser
from collections.abc import Iterator
from functools import partial
from typing import Any

from calendars.zones import parse_zone
from scheduler_site.definitions.importers.frame.finishing import Importer
from scheduler_site.definitions.importers.frame.sources import MAX_IMPORT_BYTES
from scheduler_site.definitions.importers.systemd import IMPORTER
from scheduler_site.definitions.importers.systemd.folders import UnitFolders
from scheduler_site.definitions.importers.systemd.reader import read
from scheduler_site.management.importing import ImportCommand
from scheduler_site.management.input_files import read_bytes


class Command(ImportCommand):
    help = (
        "Print systemd's timers, or all those of a folder, as a definition file for `apply`, "
        "with every task inactive. Services and drop-ins are found beside them."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--server", default="", help="The SSH server that the tasks run on.")
        parser.add_argument("--tz", metavar="ZONE", help="The time zone of systemd's host.")

    def files(self, options: dict[str, Any]) -> Iterator[tuple[str, bytes]]:
        folders = UnitFolders(partial(read_bytes, limit=MAX_IMPORT_BYTES), options["encoding"])
        return folders.files(options["files"])

    def importer_for(self, options: dict[str, Any]) -> Importer:
        zone = parse_zone(options["tz"]) if options["tz"] else None
        return IMPORTER._replace(read=partial(read, server=options["server"], zone=zone))
