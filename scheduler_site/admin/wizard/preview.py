"""The schedule editor's preview: a sentence for each schedule, the next times, an edit's effect."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property
from itertools import groupby, islice
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.business_days import BusinessDays
from calendars.clock import TICK
from calendars.days import Days, load_days
from calendars.recurrences import Rule
from calendars.rules import clean_rule, describe, flags
from calendars.timetable import DueTime, Timetable
from calendars.zones import parse_time_of_day, parse_zone
from scheduler_site.admin.wizard.effect import (
    COMPARED_RUNS,
    Effect,
    RedatedRun,
    effect_of,
    first_redated,
)
from scheduler_site.admin.wizard.launch import Launch
from scheduler_site.admin.wizard.schedules import ScheduleRow
from scheduler_site.definitions.task.clashes import clashes
from scheduler_site.definitions.task.launch import MAX_SCHEDULES, anchors_after_saving
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.stored import StoredTask
from scheduler_site.templatetags.screens import clock
from tasks.engine.controls import redating
from tasks.models import Task
from tasks.timetables import timetable_of

SHOWN_TIMES = 10


@dataclass(frozen=True)
class Sentence:
    prefix: str
    text: str
    tone: str


@dataclass(frozen=True)
class ComingTime:
    due: DueTime
    clock_change: str
    #: Its business date, unless that is always the day on the clock.
    date: date | None


@dataclass(frozen=True)
class Redating:
    """What saving another zone or start of the day does to business dates."""

    before: BusinessDays
    after: BusinessDays
    executions: int
    first_run: RedatedRun | None


class Preview:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.now = launch, timezone.now().replace(microsecond=0)
        self.sentences: list[Sentence] = []
        self.timetables: list[Timetable] = []
        self.problem = ""
        self.is_complete = True
        try:
            self.zone = parse_zone(launch.timing["time_zone"].current or settings.TIME_ZONE)
            self.dates = BusinessDays(self.zone, _day_starts(launch))
        except ValidationError as error:
            self.problem, self.is_complete = error.messages[0], False
            return
        calendar = LookupContext(launch.editing.user).calendars.get(
            launch.timing["calendar"].current
        )
        self._days = _days_of(calendar.pk if calendar else None)
        rows = () if launch.is_manual else islice(launch.schedules, MAX_SCHEDULES)
        rules = [rule for row in rows if (rule := self._read(row))]
        anchors = anchors_after_saving(rules, launch.editing.stored_task, self.now)
        policy = launch.timing["on_closed_day"].current
        self.timetables = [
            Timetable(rule, self.zone, anchor, self._days, policy, self.dates.starts)
            for rule, anchor in zip(rules, anchors, strict=True)
        ]
        self._warn_of_clashes()
        self._warn_of_lost_runs()

    def _read(self, row: ScheduleRow) -> Rule | None:
        """Add its sentence, and return its rule if that is valid."""
        given, stored_task = row.rule(), self.launch.editing.stored_task
        try:
            rule = clean_rule(given, self.zone, stored_task.row.created_at if stored_task else None)
        except ValidationError as error:
            self.is_complete = False
            # Show no error for a field that the user has not filled in yet.
            if any(str(given.get(key, "-")).strip() for key in error.message_dict):
                self.sentences.append(Sentence(row.prefix, " ".join(error.messages), "bad"))
            else:
                self.sentences.append(Sentence(row.prefix, "", ""))
            return None
        policy = self.launch.timing["on_closed_day"].current
        warnings = flags(rule, self.zone, self.now, self._days, policy, self.dates.starts)
        text = " ".join([describe(rule).rstrip(".") + ".", *warnings])
        self.sentences.append(Sentence(row.prefix, text, "warn" if warnings else "good"))
        return rule

    def _warn_of_clashes(self) -> None:
        editing = self.launch.editing
        control = editing.controls.get("overlap")
        overlap = control.current if control else editing.stored.get("overlap", Task.Overlap.SKIP)
        if overlap != Task.Overlap.SKIP or self.launch.is_file or not self.is_complete:
            return
        values = (dict(row.overrides.read(())) for row in self.launch.schedules)
        schedules = list(zip(self.timetables, values, strict=False))
        for index, warning in clashes(schedules, self.now).items():
            self._warn(index, warning)

    def _warn_of_lost_runs(self) -> None:
        text = _("%(at)s belongs to the closed day before, so nothing runs then.")
        for index, timetable in enumerate(self.timetables if self.is_complete else ()):
            if lost := timetable.lost_to_day_start(self.now):
                self._warn(index, text % {"at": clock(lost.at, self.zone)})

    def _warn(self, index: int, warning: str) -> None:
        sentence = self.sentences[index]
        self.sentences[index] = Sentence(sentence.prefix, f"{sentence.text} {warning}", "warn")

    @property
    def watched_before(self) -> bool:
        stored_task = self.launch.editing.stored_task
        return bool(stored_task and stored_task.watch)

    @property
    def stops_watching(self) -> bool:
        return self.watched_before and not self.launch.is_file

    @property
    def only_checks(self) -> bool:
        """Whether the times before and after the edit are checks of a folder, and not runs."""
        return self.watched_before and self.launch.is_file

    @property
    def has_delay(self) -> bool:
        return any("delay" in timetable.rule for timetable in self.timetables)

    @cached_property
    def times(self) -> list[ComingTime]:
        times, previous = [], self.now
        for due in islice(_merged(self.timetables, self.now, Timetable.after), SHOWN_TIMES):
            is_dated = self.dates.starts != time.min and not self.launch.is_file
            day = self.dates.date_of(due.at) if is_dated else None
            times.append(ComingTime(due, _clock_change(previous, due.at, self.zone), day))
            previous = due.at
        return times

    @property
    def first_run(self) -> DueTime | None:
        return next(_merged(self.timetables, self.now, Timetable.run_after), None)

    @property
    def is_first_run_later(self) -> bool:
        """Whether closed days take up all the times that are shown."""
        return bool(self.times) and not any(each.due.runs for each in self.times)

    @property
    def effect(self) -> Effect | None:
        return effect_of(*self._runs, self.dates) if self._runs else None

    @cached_property
    def redating(self) -> Redating | None:
        task = self.launch.editing.task
        if not task or self.problem or task.business_days == self.dates:
            return None
        old, runs = task.business_days, None if self.launch.is_file else self._runs
        first = first_redated(*runs, old, self.dates) if runs else None
        return Redating(old, self.dates, redating.count_redated({task.pk: self.dates}), first)

    @property
    def takes_another_projects_day(self) -> bool:
        """Whether it is moved to a project whose day starts at another time."""
        editing, change = self.launch.editing, self.redating
        if not (editing.task and change) or self.launch.timing["day_starts"].current.strip():
            return False
        is_moved = editing.task.project_id != editing.project.pk
        return is_moved and change.before.starts != change.after.starts

    @cached_property
    def _runs(self) -> tuple[list[DueTime], list[DueTime]] | None:
        """The coming runs before and after the edit, if there are any to compare."""
        stored_task = self.launch.editing.stored_task
        if not stored_task or not self.is_complete:
            return None
        old, new = _stored_timetables(stored_task), self.timetables
        # A check is no run, so a task that starts or stops watching loses or gains all its runs.
        if self.stops_watching:
            old = []
        elif self.launch.is_file and not self.watched_before:
            new = []
        if not old and not new:
            return None
        before, after = (
            list(islice(_merged(timetables, self.now, Timetable.run_after), COMPARED_RUNS))
            for timetables in (old, new)
        )
        return before, after


def _day_starts(launch: Launch) -> time:
    typed = launch.timing["day_starts"].current.strip()
    return parse_time_of_day(typed) if typed else launch.editing.project.day_starts or time.min


def _days_of(calendar_id: int | None) -> Days | None:
    return load_days([calendar_id]).get(calendar_id) if calendar_id else None


def _stored_timetables(stored_task: StoredTask) -> list[Timetable]:
    task, days = stored_task.row, _days_of(stored_task.row.calendar_id)
    return [timetable_of(schedule, task, days) for schedule in stored_task.schedule_rows]


def _merged(
    timetables: Iterable[Timetable],
    now: datetime,
    step: Callable[[Timetable, datetime], DueTime | None],
) -> Iterator[DueTime]:
    def walk(timetable: Timetable) -> Iterator[DueTime]:
        due = step(timetable, now - TICK)
        while due:
            yield due
            due = step(timetable, due.at)

    merged = heapq.merge(*map(walk, timetables), key=lambda due: due.at)
    return (next(same) for _at, same in groupby(merged, key=lambda due: due.at))


def _clock_change(previous: datetime, at: datetime, zone: ZoneInfo) -> str:
    before, after = (moment.astimezone(zone).utcoffset() for moment in (previous, at))
    if before is None or after is None or before == after:
        return ""
    return _("Clocks have gone forward") if after > before else _("Clocks have gone back")
