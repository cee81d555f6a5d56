import json
from typing import Any

from django.core.management import CommandError, CommandParser

from scheduler_site import service_levels
from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand
from scheduler_site.management.tables import table
from tasks.models import Project
from tasks.outlook.service_levels.month import ServiceLevel, parse_month
from tasks.outlook.service_levels.results import Result

_HEADINGS = [
    *("TASK", "DUE", *(result.name for result in Result)),
    *("TYPICAL END", "DEADLINE", "MARGIN", "LEAST", "TREND"),
]


class Command(DuelineCommand):
    help = "Print each task's service level over a month of business dates."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--month", type=arguments.typed, help="Such as 2026-11. Default: this one."
        )
        parser.add_argument("--project", type=arguments.typed, help="Only this project's tasks.")
        arguments.add_tag(parser)
        formats = parser.add_mutually_exclusive_group()
        formats.add_argument("--json", action="store_true")
        formats.add_argument("--csv", action="store_true")

    def handle(self, *_: Any, **options: Any) -> None:
        month, project = parse_month(options["month"]), options["project"]
        if project is not None and not Project.objects.filter(name=project).exists():
            raise CommandError(f"There is no project named “{project}”.")
        levels = service_levels.levels_for(None, month, project, options["tag"])
        if options["json"]:
            self.stdout.write(json.dumps(service_levels.as_json(levels, month), indent=2))
        elif options["csv"]:
            self.stdout.write(service_levels.as_csv(levels, month), ending="")
        elif levels:
            self.stdout.write(table(_HEADINGS, map(_cells, levels)))
        else:
            which = "No such task" if project or options["tag"] else "No task"
            self.stderr.write(f"{which} has been due in {month:%Y-%m}.")


def _cells(level: ServiceLevel) -> list[object]:
    deadline = level.task.deadline
    return [
        *(level.task.name, level.due, *(level.counts[result] for result in Result)),
        service_levels.end_in_words(level),
        "" if deadline is None else f"{deadline:%H:%M}",
        *map(service_levels.signed, (level.typical_margin, level.least_margin, level.trend)),
    ]
