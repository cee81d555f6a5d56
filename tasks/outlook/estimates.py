"""How long each task's work is likely to take, and when its files usually come.

The engine keeps the last few measurements in each task's state (lifecycle/samples.py). So they
outlive pruning, and reading them takes no longer as the history grows.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from enum import StrEnum
from statistics import median, median_low, quantiles
from typing import Any, NamedTuple

from django.db.models import Max, Min, Sum
from django.db.models.functions import Coalesce

from calendars.business_days import BusinessDays
from tasks.db import bulk
from tasks.models import Standing, Task, TaskState, Wait
from tasks.models.status import Variant

#: With fewer successes than this, a task's `expected` counts instead of their median.
ENOUGH_SUCCESSES = 3
#: What work is taken to last if nothing at all is known of it.
UNKNOWN_SECONDS = 60.0
#: How far back a watch's arrivals are read. Ten weeks hold two of a monthly file.
ARRIVALS_READ = timedelta(weeks=10)
#: Of those, so many of the latest dates give the usual times.
_RECENT_DATES = 10


class Basis(StrEnum):
    #: The median of at least three recent successes.
    HISTORY = "history"
    #: The task's `expected`.
    EXPECTED = "expected"
    #: The median of one or two successes.
    FEW = "few"
    UNKNOWN = "unknown"


class Duration(NamedTuple):
    """Of one successful attempt at a task's own work: without waits, retries and dependencies."""

    seconds: float
    basis: Basis

    @property
    def is_guess(self) -> bool:
        return self.basis in (Basis.FEW, Basis.UNKNOWN)


UNKNOWN = Duration(UNKNOWN_SECONDS, Basis.UNKNOWN)


class _Arrivals(NamedTuple):
    """A watch's files of one date, in seconds on the wall clock from the start of the day."""

    day: date
    first: float
    last: float
    files: int


@dataclass
class Estimates:
    durations: dict[int, Duration] = field(default_factory=dict)
    #: By what share of its duration a quick run is shorter. Only where the history tells.
    spreads: dict[int, float] = field(default_factory=dict)
    #: For a task with `for_each`: how many items it usually has, if it has ever had any.
    item_counts: dict[int, int] = field(default_factory=dict)
    _arrivals: dict[int, list[_Arrivals]] = field(default_factory=dict)
    _awaited: dict[int, dict[str, list[list[float]]]] = field(default_factory=dict)

    def duration(self, task_id: int) -> Duration:
        """With `for_each`, that of one item. A group's is only that of its members together."""
        return self.durations.get(task_id, UNKNOWN)

    def arrivals(self, task: Task, day: date) -> list[datetime] | None:
        """When a watch usually launches on such a date, once a file. None if that is unknown."""
        if not (recent := self._arrivals.get(task.pk, [])[-_RECENT_DATES:]):
            return None
        first, last = median(row.first for row in recent), median(row.last for row in recent)
        files = median_low(row.files for row in recent)
        gap = (last - first) / max(files - 1, 1)
        return [_moment(task.business_days, day, first + gap * index) for index in range(files)]

    def usually_arrives(self, task: Task, day: date, today: date) -> bool:
        """Whether a watch has had files on at least half of the past dates of this weekday."""
        seen = {row.day for row in self._arrivals.get(task.pk, ()) if row.day < today}
        if not seen:
            return False
        first = min(seen)
        past = [first + timedelta(days=count) for count in range((today - first).days)]
        alike = [each for each in past if each.weekday() == day.weekday()] or past
        return 2 * len(seen.intersection(alike)) >= len(alike)

    def file_ready_at(self, task: Task, wait: Wait, day: date, due_at: datetime) -> datetime | None:
        """When this wait for a file is usually met, `settle` included. None if that is unknown."""
        if not (samples := self._awaited.get(task.pk, {}).get(wait.file_key)):
            return None
        after_start, after_due = zip(*samples, strict=True)
        # A daily file keeps to a time of day, and an hourly one to its waiter's due times.
        if _spread(after_due) < _spread(after_start):
            return due_at + timedelta(seconds=median(after_due))
        return _moment(task.business_days, day, median(after_start))


def read_estimates(tasks: Iterable[Task], now: datetime) -> Estimates:
    """Takes one query, and one more for each 500 tasks with a watch."""
    by_id = {task.pk: task for task in tasks}
    samples = dict(TaskState.objects.filter(samples__isnull=False).values_list("pk", "samples"))
    estimates = Estimates()
    for pk, task in by_id.items():
        known: dict[str, Any] = samples.get(pk) or {}
        seconds = known.get("item_seconds" if task.item_name else "seconds", [])
        estimates.durations[pk] = _duration(seconds, task.expected)
        if len(seconds) >= ENOUGH_SUCCESSES and (usual := estimates.durations[pk].seconds):
            estimates.spreads[pk] = 1 - quantiles(seconds, n=4)[0] / usual
        if task.item_name and known.get("items"):
            estimates.item_counts[pk] = median_low(known["items"])
        if known.get("files"):
            estimates._awaited[pk] = known["files"]
    watchers = {pk: task for pk, task in by_id.items() if task.launch == Task.Launch.FILE}
    estimates._arrivals = _read_arrivals(watchers, now)
    return estimates


def _duration(seconds: Sequence[float], expected: int | None) -> Duration:
    if len(seconds) >= ENOUGH_SUCCESSES:
        return Duration(median(seconds), Basis.HISTORY)
    if expected is not None:
        return Duration(expected, Basis.EXPECTED)
    return Duration(median(seconds), Basis.FEW) if seconds else UNKNOWN


def _read_arrivals(watchers: dict[int, Task], now: datetime) -> dict[int, list[_Arrivals]]:
    found = defaultdict(list)
    # A file that is named for a past date has a purpose, and says nothing of the usual time.
    files = Standing.objects.filter(
        variant=Variant.FILE, purpose="", date__gte=(now - ARRIVALS_READ).date()
    )
    for ids in bulk.batches(watchers):
        dates = files.filter(task__in=ids).values_list("task", "date").order_by("task", "date")
        ends = Min("due_at"), Max(Coalesce("last_due_at", "due_at"))
        for pk, day, first, last, count in dates.annotate(a=ends[0], b=ends[1], c=Sum("count")):
            days = watchers[pk].business_days
            offsets = days.seconds_into(day, first), days.seconds_into(day, last)
            found[pk].append(_Arrivals(day, *offsets, count))
    for pk, rows in found.items():
        # More files may come today, so it counts only while there is nothing else to go by.
        today = watchers[pk].business_days.date_of(now)
        found[pk] = [row for row in rows if row.day < today] or rows
    return found


def _moment(days: BusinessDays, day: date, seconds: float) -> datetime:
    return days.moment_of(days.first_wall(day) + timedelta(seconds=seconds))


def _spread(values: Sequence[float]) -> int:
    return round(max(values) - min(values))
