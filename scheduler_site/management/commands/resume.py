from functools import partial
from typing import Any

from django.core.management import CommandParser

from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.actions import LaunchCommand


class Command(LaunchCommand):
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
        parser.add_argument(
            "--from",
            dest="step",
            metavar="STEP",
            type=arguments.typed,
            help="Run this step and all after it again, even if they succeeded.",
        )

    def act(self, options: dict[str, Any]) -> operations.Receipt:
        failed = arguments.execution_numbered(options["id"])
        values, done = dict(options["variables"]), dict(options["done"])
        if (step := options["step"]) is not None:
            note, dry_run = options["note"], options["dry_run"]
            return operations.resume_from(None, failed, step, values, done, note, dry_run)
        launch = partial(operations.resume, None, failed, values, done, options["note"])
        return operations.launch_with_receipt(None, failed.task, launch, options["dry_run"])


def _step_and_note(text: str) -> tuple[int, str]:
    step, note = arguments.assignment(text)
    return arguments.positive(step), note
