from typing import Any

from django.core.management import CommandParser

from scheduler_site import operations, passing_over
from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand
from tasks.engine.queries import passed_over


class Command(DuelineCommand):
    help = "Activate tasks. Their due times count from now."

    def add_arguments(self, parser: CommandParser) -> None:
        arguments.add_tasks(parser)
        parser.add_argument(
            "--with-steps",
            action="store_true",
            help="And their members and dependencies in the same project, at any depth.",
        )

    def handle(self, *_: Any, **options: Any) -> None:
        tasks = arguments.tasks_named(options["tasks"])
        if options["with_steps"]:
            tasks = [*tasks, *passed_over(tasks).steps]
        operations.set_active(None, tasks, True)
        for task in tasks:
            self.stdout.write(f"{task.name} is active.")
        if warning := passing_over.in_words(passed_over(tasks)):
            self.stderr.write(warning, style_func=str)
