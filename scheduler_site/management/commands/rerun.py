from typing import Any

from django.core.management import CommandParser

from calendars.zones import parse_date
from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.actions import ActionCommand


class Command(ActionCommand):
    help = "Run a task again for a business date, and with --downstream what waits for it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("task", metavar="TASK", type=arguments.typed)
        parser.add_argument("--date", required=True, type=arguments.typed, help="As 2027-01-31.")
        parser.add_argument(
            "--downstream",
            action="store_true",
            help="Then, in order and once each, all that waits for it on that date.",
        )

    def act(self, options: dict[str, Any]) -> operations.Receipt:
        task, day = arguments.task_named(options["task"]), parse_date(options["date"])
        return operations.rerun(
            None, task, day, options["downstream"], options["note"], options["dry_run"]
        )

    def tell(self, receipt: operations.Receipt, options: dict[str, Any]) -> None:
        super().tell(receipt, options)
        # The sentence names only the first few.
        for change in receipt.changes:
            self.stdout.write(
                f"{change.execution_id or 'new':>8}  {change.move:6}  {change.task.name}"
            )
