from typing import Any

from django.core.management import CommandParser

from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.actions import ActionCommand


class Command(ActionCommand):
    help = "Take an execution off the dashboard, or put it back."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", metavar="ID", type=arguments.positive)
        parser.add_argument("--undo", action="store_true", help="Put it back on the dashboard.")

    def act(self, options: dict[str, Any]) -> operations.Receipt:
        execution = arguments.execution_numbered(options["id"])
        undo, do = operations.unacknowledge_execution, operations.acknowledge_execution
        return (undo if options["undo"] else do)(
            None, execution, options["note"], options["dry_run"]
        )
