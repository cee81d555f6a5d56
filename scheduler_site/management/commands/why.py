from typing import Any

from django.core.management import CommandParser

from calendars.zones import parse_moment
from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand
from tasks.engine.queries import why


class Command(DuelineCommand):
    help = "Say what happened to a task at a time."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("task", metavar="TASK", type=arguments.typed)
        parser.add_argument(
            "--at",
            metavar="TIME",
            help="Without an offset, in the task's zone. By default, it says how things stand now.",
        )

    def handle(self, *_: Any, **options: Any) -> None:
        task = arguments.task_named(options["task"])
        moment = parse_moment(options["at"], task.zone) if options["at"] else None
        self.stdout.write(why(task, moment))
