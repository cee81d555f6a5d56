from typing import Any

from django.core.management import CommandParser

from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.actions import ActionCommand


class Command(ActionCommand):
    help = "Leave a note on an execution, for the next shift."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", metavar="ID", type=arguments.positive)
        parser.add_argument("text", metavar="TEXT", nargs="?", default="", type=arguments.typed)

    def act(self, options: dict[str, Any]) -> operations.Receipt:
        execution = arguments.execution_numbered(options["id"])
        text = "\n".join(filter(None, [options["text"], options["note"]]))
        return operations.note(None, execution, text, options["dry_run"])
