from typing import Any

from django.core.management import CommandParser

from calendars.zones import parse_date
from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand
from scheduler_site.management.following import announce_or_follow


class Command(DuelineCommand):
    help = "Queue a task and print the execution's id."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("task", metavar="TASK", type=arguments.typed)
        parser.add_argument("--date", type=arguments.typed, help="The business date to run for.")
        arguments.add_launch_options(parser)

    def handle(self, *_: Any, **options: Any) -> None:
        task = arguments.task_named(options["task"])
        day = None if options["date"] is None else parse_date(options["date"])
        execution = operations.launch(None, task, dict(options["variables"]), date=day)
        announce_or_follow(execution, options["wait"], self.stdout, self.stderr)
