"""`dueline import_jil`: print AutoSys jobs as a definition file."""

from scheduler_site.definitions.importers.jil import IMPORTER
from scheduler_site.management.importing import ImportCommand


class Command(ImportCommand):
    help = (
        "Print AutoSys JIL, with any calendars from autocal_asc, as a definition file for `apply`, "
        "with every task inactive."
    )
    importer = IMPORTER
    has_mail = True
