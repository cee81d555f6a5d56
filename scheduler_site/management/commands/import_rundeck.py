"""`dueline import_rundeck`: print Rundeck's jobs as a definition file."""

from scheduler_site.definitions.importers.rundeck import IMPORTER
from scheduler_site.management.importing import ImportCommand


class Command(ImportCommand):
    help = "Print Rundeck job exports (YAML or XML) as a definition file, with every task inactive."
    importer = IMPORTER
    has_mail = True
