"""When scheduled tasks will run in a span of time, and how many at once."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from itertools import islice, pairwise
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import Case, F, Q, QuerySet, TextField, When
from django.db.models.functions import Cast, Coalesce
from django.utils import timezone

from calendars.days import Days, load_days
from calendars.recurrences import Rule
from calendars.timetable import Timetable
from tasks.db.bulk import batches
from tasks.models import Task
from tasks.outlook.upcoming import next_runs, soonest_schedules

#: A schedule with more runs than this counts as frequent. The span is then cut into CELLS equal
#: cells, and only the first run in each is computed.
MAX_BARS = 50
CELLS = 48
MAX_SCHEDULES = 20_000
#: The most work for one page, counted in due times computed plus runs added to the load.
MAX_STEPS = 250_000

#: Start and end, in seconds since 1970.
Span = tuple[float, float]


@dataclass(eq=False)
class Pattern:
    """One timetable's runs in the span. Tasks with the same timetable share a pattern."""

    rule: Rule
    #: Every run, or for a frequent schedule the first run in each cell.
    runs: list[float]
    #: For each sampled run of a frequent schedule: the seconds to the next run, and its cell.
    samples: list[tuple[float, Span]] = field(default_factory=list)

    def bands(self) -> list[Span]:
        """When a frequent schedule runs: the cells that have a run, with neighbours merged."""
        return merged([(opens, closes) for _gap, (opens, closes) in self.samples])

    def load(self, seconds: float, overlaps: bool) -> list[tuple[Span, float]]:
        """The spans in which runs of this length hold slots, each with how many slots."""
        if not self.samples:
            spans = [(run, run + seconds) for run in self.runs]
            return [(span, 1) for span in (spans if overlaps else merged(spans))]
        return [
            ((run, end), seconds / gap if overlaps else 1)
            if seconds >= gap
            else ((run, min(run + seconds, end)), 1)
            for run, (gap, (_opens, end)) in zip(self.runs, self.samples, strict=True)
        ]


@dataclass
class Entry:
    """A task's row of `values_list`, with what its schedules do."""

    task: Any
    days: Days | None
    patterns: list[Pattern] = field(default_factory=list)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.task.zone or settings.TIME_ZONE)


class Forecast:
    def __init__(self, tasks: QuerySet[Task], start: datetime, end: datetime) -> None:
        self.start, self.end = start.astimezone(UTC), end.astimezone(UTC)
        self.entries: dict[int, Entry] = {}
        self._patterns: dict[Any, Pattern] = {}
        self._load: Counter[tuple[Pattern, float, bool]] = Counter()
        self._steps = 0
        rows = _schedules(tasks, self.end)
        calendars = load_days({row.calendar for row in rows if row.calendar})
        held = _held_until({row.task_id for row in rows if row.is_held})
        begin = max(self.start, timezone.now()) - timedelta.resolution
        self.is_cut = len(rows) > MAX_SCHEDULES
        for row in rows[:MAX_SCHEDULES]:
            if self._steps > MAX_STEPS:
                self.is_cut = True
                break
            if first := held.get(row.task_id, begin):
                entry = self.entries.setdefault(
                    row.task_id, Entry(row, calendars.get(row.calendar))
                )
                self._add(entry, row, max(begin, first - timedelta.resolution))

    def _add(self, entry: Entry, row: Any, after: datetime) -> None:
        timing = (row.on_closed_day, row.day_starts or time.min)
        key = (row.rule_text, row.zone, row.calendar, timing, row.origin, after)
        if key not in self._patterns:
            rule, anchor = json.loads(row.rule_text), row.origin or after
            timetable = Timetable(rule, entry.zone, anchor, entry.days, *timing)
            self._patterns[key] = self._pattern(timetable, after)
        pattern = self._patterns[key]
        entry.patterns.append(pattern)
        # Round the average to two digits, which is enough, so that similar tasks are counted
        # together.
        kind = (
            pattern,
            float(f"{max(row.average or 0, 1):.2g}"),
            row.overlap == Task.Overlap.ALLOW,
        )
        self._steps += 0 if kind in self._load else len(pattern.runs)
        self._load[kind] += 1

    def _pattern(self, timetable: Timetable, after: datetime) -> Pattern:
        runs = list(islice(self._runs(timetable, after), MAX_BARS + 1))
        if len(runs) <= MAX_BARS:
            return Pattern(timetable.rule, runs)
        pattern = Pattern(timetable.rule, [])
        edges = (self.start + (self.end - self.start) * cell / CELLS for cell in range(CELLS + 1))
        for opens, closes in pairwise(edges):
            pair = list(islice(self._runs(timetable, max(after, opens - timedelta.resolution)), 2))
            if pair and pair[0] < closes.timestamp():
                following = pair[1] if pair[1:] else self.end.timestamp()
                pattern.runs.append(pair[0])
                cell = (max(after, opens).timestamp(), closes.timestamp())
                pattern.samples.append((following - pair[0], cell))
        return pattern

    def _runs(self, timetable: Timetable, after: datetime) -> Iterator[float]:
        while (run := timetable.run_after(after)) and run.at < self.end:
            self._steps += 1
            after = run.at
            yield after.timestamp()

    def crowds(self, slots: int) -> list[tuple[Span, int]]:
        """The spans in which more would run at once than there are slots, each with its peak."""
        changes: dict[float, float] = defaultdict(float)
        for (pattern, seconds, overlaps), count in self._load.items():
            for (start, end), weight in pattern.load(seconds, overlaps):
                changes[start] += weight * count
                changes[end] -= weight * count
        crowds: list[tuple[Span, int]] = []
        close = (self.end - self.start).total_seconds() / 200
        running = 0.0
        for start, end in pairwise(sorted(changes)):
            running += changes[start]
            if (most := round(running)) > slots and start < self.end.timestamp():
                if crowds and start - crowds[-1][0][1] < close:
                    (start, _end), earlier = crowds.pop()
                    most = max(most, earlier)
                crowds.append(((start, end), most))
        return crowds


def merged(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in spans:
        if joined and start <= joined[-1][1]:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined


def _schedules(tasks: QuerySet[Task], end: datetime) -> list[Any]:
    columns = {
        "name": F("task__name"),
        "type": F("task__type"),
        "server": F("task__server__name"),
        "zone": F("task__time_zone"),
        "day_starts": Coalesce("task__day_starts", "task__project_day_starts"),
        "calendar": F("task__calendar"),
        "on_closed_day": F("task__on_closed_day"),
        "overlap": F("task__overlap"),
        "average": F("task__state__average_seconds"),
        "is_held": Q(task__paused_at__isnull=False) | ~Q(task__skip_next_by=""),
        # These two identify equal schedules without decoding each rule's JSON.
        "rule_text": Cast("rule", TextField()),
        "origin": Case(When(rule__has_any_keys=["every", "delay"], then="anchor")),
    }
    due = soonest_schedules(tasks).filter(next_due_at__lt=end).annotate(**columns)
    return list(due.values_list("task_id", *columns, named=True)[: MAX_SCHEDULES + 1])


def _held_until(ids: set[int]) -> dict[int, datetime | None]:
    """The first run, if any, of each task that is paused or skips its next due time."""
    tasks = Task.objects.defer("config", "config_secrets").prefetch_related("schedules")
    loaded = [task for some in batches(ids) for task in tasks.filter(pk__in=some)]
    return dict.fromkeys(ids) | next_runs(loaded)
