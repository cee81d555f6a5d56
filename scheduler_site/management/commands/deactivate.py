from typing import Any

from django.core.management import CommandParser

from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand


class Command(DuelineCommand):
    help = "Deactivate tasks, so that nothing launches them."

    def add_arguments(self, parser: CommandParser) -> None:
        arguments.add_tasks(parser)

    def handle(self, *_: Any, **options: Any) -> None:
        tasks = arguments.tasks_named(options["tasks"])
        operations.set_active(None, tasks, False)
        for task in tasks:
            self.stdout.write(f"{task.name} is inactive.")
