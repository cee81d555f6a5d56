from functools import partial
from typing import Any

from django.core.management import CommandParser

from calendars.zones import parse_date
from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.actions import LaunchCommand


class Command(LaunchCommand):
    help = "Queue a task and print the execution's id."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("task", metavar="TASK", type=arguments.typed)
        parser.add_argument("--date", type=arguments.typed, help="The business date to run for.")
        arguments.add_launch_options(parser)

    def act(self, options: dict[str, Any]) -> operations.Receipt:
        task = arguments.task_named(options["task"])
        day = None if options["date"] is None else parse_date(options["date"])
        values = dict(options["variables"])
        launch = partial(operations.launch, None, task, values, date=day, note=options["note"])
        return operations.launch_with_receipt(None, task, launch, options["dry_run"])
