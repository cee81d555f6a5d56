"""Service levels as `dueline sla`, the API and the CSV give them."""

import csv
import io
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Any

from django.utils import timezone

from tasks.actions.maintains.cells import cell
from tasks.models import Task
from tasks.models.project import Actor
from tasks.outlook.phrases import about
from tasks.outlook.service_levels.month import ServiceLevel, service_levels
from tasks.outlook.service_levels.results import Result

CSV_COLUMNS = (
    *("month", "task", "project", "due", *(result.value for result in Result)),
    *("typical_end", "typical_end_days", "deadline", "time_zone"),
    *("typical_margin_seconds", "least_margin_seconds", "trend_seconds"),
)


def levels_for(
    user: Actor, month: date, project: str | None = None, tag: str | None = None
) -> list[ServiceLevel]:
    tasks = Task.objects.visible_to(user).tagged(tag or "")
    if project is not None:
        tasks = tasks.filter(project__name=project)
    return service_levels(tasks, month, timezone.now())


def as_json(levels: Iterable[ServiceLevel], month: date) -> dict[str, Any]:
    rows = [summary(level) | {"dates": _dates(level)} for level in levels]
    return {"month": f"{month:%Y-%m}", "tasks": rows}


def as_csv(levels: Iterable[ServiceLevel], month: date) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(CSV_COLUMNS)
    for level in levels:
        row = summary(level) | {"month": f"{month:%Y-%m}"}
        writer.writerow(cell(row[column], escape_formulas=True) for column in CSV_COLUMNS)
    return text.getvalue()


def summary(level: ServiceLevel) -> dict[str, Any]:
    task, end = level.task, level.typical_end
    return {
        "task": task.name,
        "project": task.project.name,
        "due": level.due,
        **{result.value: level.counts[result] for result in Result},
        "typical_end": None if end is None else _time_of_day(end),
        "typical_end_days": None if end is None else end.days,
        "deadline": None if task.deadline is None else task.deadline.isoformat("seconds"),
        "time_zone": str(task.zone),
        "typical_margin_seconds": _whole(level.typical_margin),
        "least_margin_seconds": _whole(level.least_margin),
        "trend_seconds": _whole(level.trend),
    }


def _dates(level: ServiceLevel) -> list[dict[str, Any]]:
    zone = level.task.zone

    def moment(at: datetime | None) -> str | None:
        return at.astimezone(zone).isoformat() if at else None

    return [
        {
            "date": each.date.isoformat(),
            "result": each.result.value,
            "ended_at": moment(each.ended_at),
            "deadline": moment(each.deadline),
            "margin_seconds": _whole(each.margin),
        }
        for each in level.dates
    ]


def _time_of_day(since_midnight: timedelta) -> str:
    return datetime.fromtimestamp(since_midnight.seconds, UTC).time().isoformat()


def _whole(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds)


def end_in_words(level: ServiceLevel) -> str:
    """Such as "05:12 +1 d" for the morning after the business date."""
    if (end := level.typical_end) is None:
        return ""
    return _time_of_day(end)[:5] + (f" {end.days:+} d" if end.days else "")


def signed(seconds: float | None) -> str:
    """Such as "-25 min"."""
    if seconds is None:
        return ""
    return ("-" if seconds < 0 else "+" if seconds else "") + about(seconds)
