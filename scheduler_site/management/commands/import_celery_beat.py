"""`dueline import_celery_beat`: print django-celery-beat's periodic tasks as a definition file."""

from argparse import ArgumentParser
from functools import partial
from typing import Any

from calendars.zones import parse_zone
from scheduler_site.definitions.importers.celery_beat import IMPORTER
from scheduler_site.definitions.importers.celery_beat.reader import Application, read
from scheduler_site.definitions.importers.frame.finishing import Importer
from scheduler_site.management.importing import ImportCommand


class Command(ImportCommand):
    help = (
        "Print the JSON of `manage.py dumpdata django_celery_beat` as a definition file for "
        "`apply`, with every task inactive."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--app", default="", help="The Celery application, as for `celery --app`.")
        add("--celery", default="celery", metavar="PROGRAM", help="The application's `celery`.")
        add("--directory", default="", help="The folder in which that finds the application.")
        add("--server", default="", help="The SSH server that the tasks run on.")
        add("--tz", metavar="ZONE", help="The application's time zone.")

    def importer_for(self, options: dict[str, Any]) -> Importer:
        application = Application(
            name=options["app"],
            program=options["celery"],
            directory=options["directory"],
            server=options["server"],
            zone=parse_zone(options["tz"]) if options["tz"] else None,
        )
        return IMPORTER._replace(read=partial(read, application=application))
