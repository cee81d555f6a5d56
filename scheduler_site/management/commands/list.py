import json
from datetime import datetime, time
from typing import Any

from django.core.management import CommandParser
from django.utils import timezone

from calendars.days import Days, load_days
from calendars.rules import describe
from calendars.zones import format_moment
from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand
from scheduler_site.management.tables import table
from tasks.models import Task
from tasks.outlook.upcoming import next_runs
from tasks.timetables import timetable_of


class Command(DuelineCommand):
    help = "List the tasks."

    def add_arguments(self, parser: CommandParser) -> None:
        arguments.add_tag(parser)
        parser.add_argument("--json", action="store_true")

    def handle(self, *_: Any, **options: Any) -> None:
        tasks = Task.objects.tagged(options["tag"]).defer("config", "config_secrets")
        tasks = tasks.select_related("project", "state")
        tasks = tasks.prefetch_related("schedules").order_by("name")
        days = load_days({task.calendar_id for task in tasks if task.calendar_id})
        runs = next_runs(tasks)
        rows = [_row(task, days.get(task.calendar_id or 0), runs.get(task.pk)) for task in tasks]
        if options["json"]:
            self.stdout.write(json.dumps(rows, indent=2, default=datetime.isoformat))
        elif rows:
            headings = ["NAME", "TYPE", "STATE", "LAST", "NEXT", "SCHEDULE"]
            self.stdout.write(table(headings, map(_cells, tasks, rows)))
        elif options["tag"]:
            self.stderr.write(f"No task has the tag “{options['tag']}”.")
        else:
            self.stderr.write("There are no tasks yet. Add some with: dueline apply FILE")


def _row(task: Task, days: Days | None, next_run: datetime | None) -> dict[str, Any]:
    now = timezone.now()
    schedules = task.schedules.all()
    coming = [
        due.at.astimezone(task.zone)
        for schedule in schedules
        if task.active
        and not schedule.problem
        and (due := timetable_of(schedule, task, days).run_after(max(now, schedule.planned_until)))
    ]
    soonest = min(coming, default=None)
    return {
        "name": task.name,
        "project": task.project.name,
        "description": task.description,
        "tags": task.tags,
        "type": task.type,
        "launch": task.launch,
        "active": task.active,
        "paused": task.is_paused(now),
        "pause_reason": task.pause_reason if task.is_paused(now) else None,
        "held": task.has_holds,
        "schedules": [schedule.rule for schedule in schedules],
        "start_when_ready": task.start_when_ready,
        "next_due_at": soonest,
        "next_business_date": soonest and task.business_days.date_of(soonest).isoformat(),
        "next_run_at": next_run and next_run.astimezone(task.zone),
        "last_status": task.state.last_status or None,
    }


def _cells(task: Task, row: dict[str, Any]) -> list[object]:
    state = "inactive" if not task.active else "paused" if row["paused"] else "active"
    if task.has_holds:
        state = "held" if state == "active" else f"{state}, held"
    unscheduled = "when ready" if task.start_when_ready else "manual"
    schedule = "; ".join(map(describe, row["schedules"])) or unscheduled
    next_run = format_moment(row["next_run_at"], task.zone)
    if row["next_run_at"] and task.business_days.starts != time.min:
        next_run += f" for {task.business_days.date_of(row['next_run_at'])}"
    return [task.name, task.type, state, row["last_status"], next_run, schedule]
