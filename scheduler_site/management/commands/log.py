from typing import Any

from django.core.management import CommandError, CommandParser

from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand
from scheduler_site.management.following import print_output


class Command(DuelineCommand):
    help = "Print an execution's output."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", metavar="ID", type=arguments.positive)
        parser.add_argument("--attempt", type=arguments.positive, help="By default, the latest.")

    def handle(self, *_: Any, **options: Any) -> None:
        execution = arguments.execution_numbered(options["id"])
        latest = max(execution.attempt, 1)
        if (attempt := options["attempt"] or latest) > latest:
            raise CommandError(f"The latest attempt of execution {execution.pk} is {latest}.")
        print_output(execution, attempt, 0, self.stdout)
