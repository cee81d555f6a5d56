from typing import Any

from django.core.management import CommandParser

from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.actions import ActionCommand


class Command(ActionCommand):
    help = "Save an earlier definition of a task as a new revision."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("task", metavar="TASK", type=arguments.typed)
        parser.add_argument("--to", metavar="REVISION", required=True, type=arguments.positive)

    def act(self, options: dict[str, Any]) -> operations.Receipt:
        task = arguments.task_named(options["task"])
        receipt = operations.revert(None, task, options["to"], options["note"], options["dry_run"])
        for _tone, line in receipt.diff:
            self.stdout.write(line)
        for note in receipt.notes:
            self.stderr.write(note)
        return receipt
