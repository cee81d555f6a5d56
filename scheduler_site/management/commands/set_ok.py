from collections import defaultdict
from typing import Any

from django.core.management import CommandParser

from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.actions import ActionCommand


class Command(ActionCommand):
    help = "Count a failed, stopped or lost execution as a success. It needs --note."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", metavar="ID", type=arguments.positive)
        parser.add_argument(
            "--output",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            type=arguments.assignment,
            help="Give an output that it would have set. A name given again collects lines.",
        )

    def act(self, options: dict[str, Any]) -> operations.Receipt:
        execution, lines = arguments.execution_numbered(options["id"]), defaultdict(list)
        for name, text in options["output"]:
            lines[name].append(text)
        outputs = {name: "\n".join(texts) for name, texts in lines.items()}
        return operations.set_ok(None, execution, options["note"], outputs, options["dry_run"])
