from typing import Any

from django.core.management import CommandParser

from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand
from scheduler_site.management.following import announce_or_follow


class Command(DuelineCommand):
    help = "Resume a failed workflow and print the new execution's id."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", metavar="ID", type=arguments.positive)
        arguments.add_launch_options(parser)
        parser.add_argument(
            "--done",
            action="append",
            default=[],
            metavar="ID=NOTE",
            type=_step_and_note,
            help="Count this step's execution as done by hand.",
        )

    def handle(self, *_: Any, **options: Any) -> None:
        failed = arguments.execution_numbered(options["id"])
        execution = operations.resume(
            None, failed, dict(options["variables"]), dict(options["done"])
        )
        announce_or_follow(execution, options["wait"], self.stdout, self.stderr)


def _step_and_note(text: str) -> tuple[int, str]:
    step, note = arguments.assignment(text)
    return arguments.positive(step), note
