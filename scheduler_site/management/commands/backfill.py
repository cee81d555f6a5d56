from datetime import datetime
from typing import Any

from django.core.management import CommandParser
from django.utils import timezone

from calendars.recurrences import end_of, parse_start
from calendars.zones import parse_date
from scheduler_site import operations
from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand
from tasks.db.lock import engine_transaction
from tasks.engine.controls.backfills import Survey
from tasks.models import Task


class Command(DuelineCommand):
    help = "Run tasks for their due times of a past range, and print the executions' ids."

    def add_arguments(self, parser: CommandParser) -> None:
        arguments.add_tasks(parser)
        parser.add_argument("--from", "--start", dest="start", metavar="TIME", required=True)
        parser.add_argument(
            "--to",
            "--end",
            dest="end",
            metavar="TIME",
            help="A business date counts whole. By default, now.",
        )
        parser.add_argument(
            "--missing", action="store_true", help="Only those known not to have succeeded."
        )
        arguments.add_note(parser)
        parser.add_argument("--dry-run", action="store_true", help="Print the due times only.")

    def handle(self, *_: Any, **options: Any) -> None:
        tasks = arguments.tasks_named(options["tasks"])
        missing, note = options["missing"], options["note"]
        ranges = {
            task: (parse_start(options["start"], *task.business_days), _end(options["end"], task))
            for task in tasks
        }
        for task, (start, end) in ranges.items():
            survey = operations.backfill_survey(None, task, start, end)
            times = survey.missing if missing else survey.due_times
            count = f"{task.name}: {len(times)} due time{'s' * (len(times) != 1)}."
            self.stderr.write(f"{count} {_caveats(survey, missing)}".rstrip())
            for due_at in times if options["dry_run"] else ():
                self.stdout.write(due_at.astimezone(task.zone).isoformat())
        if options["dry_run"]:
            return
        with engine_transaction():
            executions = [
                each
                for task in tasks
                for each in operations.backfill(None, task, *ranges[task], missing, note)
            ]
        for execution in executions:
            self.stdout.write(str(execution.pk))


def _caveats(survey: Survey, missing: bool) -> str:
    if not missing:
        hint = "had succeeded already, and would be left out by --missing."
        return f"{survey.succeeded} {hint}" if survey.succeeded else ""
    counts = {"that had succeeded": survey.succeeded, "whose outcome is unknown": survey.unknown}
    left_out = " and ".join(f"{count} {which}" for which, count in counts.items() if count)
    return left_out and f"Left out: {left_out}."


def _end(text: str | None, task: Task) -> datetime:
    if not text:
        return timezone.now()
    return end_of(text if ":" in text else parse_date(text).isoformat(), *task.business_days)
