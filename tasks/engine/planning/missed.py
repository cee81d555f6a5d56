"""Sorts a schedule's passed due times into those to run, missed ones and closed days."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from calendars.timetable import DueTime, Timetable
from tasks.actions.external import is_external
from tasks.models import Task

MAX_CATCH_UP = 100
#: At most this many passed due times are enumerated. Beyond it, counts are only lower bounds.
MAX_COUNTED = 2 * MAX_CATCH_UP
_INSTANT = timedelta(microseconds=1)


@dataclass(frozen=True)
class Span:
    first: datetime
    last: datetime
    count: int
    is_partial: bool = False


@dataclass
class PassedTimes:
    #: Oldest first.
    runs: list[DueTime] = field(default_factory=list)
    #: Whether the last of `runs` is the newest due time, and still within `start_within`.
    is_on_time: bool = False
    missed: Span | None = None
    closed: list[DueTime] = field(default_factory=list)
    #: Due times on closed days beyond the MAX_COUNTED that were enumerated.
    more_closed: Span | None = None


def classify_for(task: Task, timetable: Timetable, after: datetime, now: datetime) -> PassedTimes:
    """By the task's `missed` and `start_within`, or else the schedule's defaults."""
    # An outside job runs whether or not a worker was up, so each of its due times wants a ping.
    policy = task.missed or (
        Task.Missed.ALL if is_external(task.type) else timetable.default_missed
    )
    if task.launch == Task.Launch.FILE:
        # One check of the folder finds whatever the missed checks would have.
        policy = Task.Missed.LATEST
    return classify(timetable, after, now, policy, start_within_of(task, timetable))


def start_within_of(task: Task, timetable: Timetable) -> timedelta:
    if task.start_within is None:
        return timetable.default_start_within
    return timedelta(seconds=task.start_within)


def classify(
    timetable: Timetable, after: datetime, now: datetime, policy: str, start_within: timedelta
) -> PassedTimes:
    passed, is_all = walk(timetable, after, now)
    passed_times = PassedTimes(closed=[due for due in passed if not due.runs])
    runs = [due for due in passed if due.runs]
    wanted = MAX_CATCH_UP if policy == Task.Missed.ALL else 1
    newest = runs[-wanted:] if is_all else _newest_runs(timetable, after, now, wanted)
    passed_times.is_on_time = bool(newest) and now - newest[-1].at <= start_within
    if passed_times.is_on_time or policy != Task.Missed.SKIP:
        passed_times.runs = newest
    until = passed_times.runs[0].at - _INSTANT if passed_times.runs else now
    missed = [due.at for due in runs if due.at <= until]
    if is_all:
        passed_times.missed = Span(missed[0], missed[-1], len(missed)) if missed else None
        return passed_times
    first, last = timetable.run_after(after), timetable.run_until(until)
    if first and last and first.at <= last.at:
        passed_times.missed = Span(first.at, last.at, max(len(missed), 1), last.at > passed[-1].at)
    latest = timetable.until(now)
    if latest and not latest.runs:
        since = timetable.after(max([passed[-1].at, *(due.at for due in newest)]))
        passed_times.more_closed = since and Span(since.at, latest.at, 1, since.at < latest.at)
    return passed_times


def walk(timetable: Timetable, after: datetime, now: datetime) -> tuple[list[DueTime], bool]:
    """The due times that have passed, up to MAX_COUNTED, and whether those are all."""
    passed: list[DueTime] = []
    while (due := timetable.after(after)) and due.at <= now:
        if len(passed) == MAX_COUNTED:
            return passed, False
        passed.append(due)
        after = due.at
    return passed, True


def _newest_runs(timetable: Timetable, after: datetime, now: datetime, most: int) -> list[DueTime]:
    newest: list[DueTime] = []
    while len(newest) < most and (due := timetable.run_until(now)) and due.at > after:
        newest.append(due)
        now = due.at - _INSTANT
    return newest[::-1]
