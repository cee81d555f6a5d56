"""The base of the commands for operator actions."""

from collections.abc import Callable
from typing import Any

from django.core.management import CommandParser

from calendars.zones import parse_date
from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand
from scheduler_site.management.following import announce_or_follow
from scheduler_site.operations.receipts import Receipt


class ActionCommand(DuelineCommand):
    """Takes `--note` and `--dry-run`, and prints the receipt. A repeat exits with 0."""

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **options)
        arguments.add_note(parser)
        parser.add_argument(
            "--dry-run", action="store_true", help="Change nothing, and say what would follow."
        )
        return parser

    def act(self, options: dict[str, Any]) -> Receipt:
        """Call the operation, with `options["note"]` and `options["dry_run"]`."""
        raise NotImplementedError

    def tell(self, receipt: Receipt, options: dict[str, Any]) -> None:
        self.stdout.write(str(receipt))

    def handle(self, *_: Any, **options: Any) -> None:
        self.tell(self.act(options), options)


class DatedCommand(ActionCommand):
    """Acts on a task and a business date."""

    operation: Callable[..., Receipt]
    #: The help of `--date`, if it may be left out.
    optional_date = ""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("task", metavar="TASK", type=arguments.typed)
        parser.add_argument(
            "--date",
            required=not self.optional_date,
            type=arguments.typed,
            help=self.optional_date or "The business date.",
        )

    def act(self, options: dict[str, Any]) -> Receipt:
        task = arguments.task_named(options["task"])
        day = None if options["date"] is None else parse_date(options["date"])
        return self.operation(None, task, day, options["note"], options["dry_run"])


class LaunchCommand(ActionCommand):
    """Prints the id of what it has launched, for scripts, or with `--wait` its output."""

    def tell(self, receipt: Receipt, options: dict[str, Any]) -> None:
        if receipt.is_dry_run or receipt.execution is None:
            return super().tell(receipt, options)
        if receipt.is_repeat:
            self.stderr.write(str(receipt))
        return announce_or_follow(receipt.execution, options["wait"], self.stdout, self.stderr)
