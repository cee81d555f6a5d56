from typing import Any

from django.core.management import CommandParser

from calendars.zones import parse_date
from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.actions import ActionCommand


class Command(ActionCommand):
    help = "Take back the skip of a task's business date."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("task", metavar="TASK", type=arguments.typed)
        parser.add_argument(
            "--date", required=True, type=arguments.typed, help="The business date."
        )

    def act(self, options: dict[str, Any]) -> operations.Receipt:
        task = arguments.task_named(options["task"])
        day = parse_date(options["date"])
        return operations.unskip(None, task, day, options["note"], options["dry_run"])
