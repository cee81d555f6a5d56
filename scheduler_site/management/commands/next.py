"""`dueline next`: the coming due times of a cron expression or a task."""

from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.management import CommandError
from django.utils import timezone

from calendars.cron.expressions import DIALECTS
from calendars.rules import clean_rule
from calendars.timetable import DueTime, Timetable
from calendars.zones import parse_moment, parse_zone
from scheduler_site.management.arguments import task_named, typed
from scheduler_site.management.base import DuelineCommand
from tasks.timetables import coming

MAX_COUNT = 100_000


class Command(DuelineCommand):
    help = "Print the next due times of a cron expression, or the next runs of a task."

    def add_arguments(self, parser: ArgumentParser) -> None:
        subject = parser.add_mutually_exclusive_group(required=True)
        subject.add_argument("expression", nargs="?", metavar="EXPR", help="In quotes.")
        subject.add_argument("--task", type=typed, help="A task's name. Its calendar counts.")
        parser.add_argument("--dialect", type=str.lower, choices=list(DIALECTS))
        parser.add_argument("--tz", help="The expression's zone, or the one to show a task in.")
        parser.add_argument("--after", metavar="TIME", help="ISO 8601. Default: now.")
        parser.add_argument("--count", type=int, default=5)

    def prepare(self, options: dict[str, Any]) -> None:
        if options["task"] is not None:
            super().prepare(options)

    def handle(self, *arguments: Any, **options: Any) -> None:
        if not 1 <= options["count"] <= MAX_COUNT:
            raise CommandError(f"--count must be from 1 to {MAX_COUNT}.", returncode=2)
        task = None if options["task"] is None else task_named(options["task"])
        zone = parse_zone(options["tz"] or (task and task.time_zone) or settings.TIME_ZONE)
        after = parse_moment(options["after"], zone) if options["after"] else timezone.now()
        if task:
            runs = coming(task, after)
        else:
            runs = _times_of(options["expression"], options["dialect"], zone, after)
        due = None
        for due in islice(runs, options["count"]):
            line = due.at.astimezone(zone).isoformat(timespec="seconds")
            if task and task.business_days.starts != time.min:
                line += f" for {task.business_days.date_of(due.at)}"
            self.stdout.write(line)
        if task and task.start_when_ready:
            self.stderr.write("It has no due times: it starts when its waits are met, once a date.")
        elif due is None:
            self.stderr.write("It has no coming run.")
        elif task and not task.active:
            self.stderr.write(f"{task.name} is inactive, so it will not run at these times.")


def _times_of(expression: str, dialect: str, zone: ZoneInfo, after: datetime) -> Iterator[DueTime]:
    rule = clean_rule({"cron": expression or " ", "dialect": dialect}, zone, after)
    timetable = Timetable(rule, zone, after)
    while due := timetable.after(after):
        yield due
        after = due.at
