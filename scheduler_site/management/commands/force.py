from typing import Any

from django.core.management import CommandParser

from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.actions import ActionCommand


class Command(ActionCommand):
    help = "Take a queued execution past its waits, its hold and its pre-conditions."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", metavar="ID", type=arguments.positive)

    def act(self, options: dict[str, Any]) -> operations.Receipt:
        execution = arguments.execution_numbered(options["id"])
        return operations.force(None, execution, options["note"], options["dry_run"])
