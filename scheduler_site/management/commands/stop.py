from typing import Any

from django.core.management import CommandParser

from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand


class Command(DuelineCommand):
    help = "Stop an execution, with all its steps."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", metavar="ID", type=arguments.positive)

    def handle(self, *_: Any, **options: Any) -> None:
        execution = arguments.execution_numbered(options["id"])
        operations.stop(None, execution)
        self.stdout.write(f"Execution {execution.pk} of {execution.task.name} is told to stop.")
