from typing import Any

from django.core.management import CommandParser

from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.actions import ActionCommand


class Command(ActionCommand):
    help = "Stop an execution, with all its steps."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", metavar="ID", type=arguments.positive)

    def act(self, options: dict[str, Any]) -> operations.Receipt:
        execution = arguments.execution_numbered(options["id"])
        return operations.stop_with_receipt(None, execution, options["note"], options["dry_run"])
