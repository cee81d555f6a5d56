"""Plays the rest of the day through the engine's own rules, from what has happened so far.

It reads the database without the engine's lock, and writes nothing. The rules come from
`tasks.engine.queries.rules`; the modules here only keep in memory what the engine keeps in rows.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta

from django.db.models import Min

from calendars.business_days import BusinessDays
from calendars.clock import TICK
from tasks.garbage import fewer_collections
from tasks.models import Execution, Schedule, Task
from tasks.outlook.prediction import Assumed, Prediction, Run, WhatIf
from tasks.outlook.simulator import deadlines, paths, present
from tasks.outlook.simulator.due_times import DueTimes
from tasks.outlook.simulator.estate import Estate, tasks_that_matter
from tasks.outlook.simulator.play import Play
from tasks.outlook.simulator.readiness import Readiness
from tasks.outlook.simulator.unforeseen import Unforeseen
from tasks.outlook.simulator.world import Span, World

__all__ = ["predict"]

#: Of more scheduled tasks than this, those that are due last are left out.
MAX_PLAYED_TASKS = 10_000
_DAY = timedelta(days=1)
#: The clock is not played up to a date that starts later than this from now.
_LEAD = _DAY
#: No business date, in any zone, is further than this from the same date in UTC.
_ZONES = 2 * _DAY


@fewer_collections()
def predict(
    now: datetime,
    until: datetime | None = None,
    *,
    since: datetime | None = None,
    dates: Collection[date] = (),
    what_if: Sequence[WhatIf] = (),
) -> Prediction:
    """Give either `dates`, or `until` and perhaps `since`, which is now by default."""
    if bool(dates) == (until is not None):
        raise ValueError("Give either dates or until.")
    now = now.astimezone(UTC)
    since = (since or now).astimezone(UTC)
    rough = (since.date(), until.date()) if until else (min(dates), max(dates))
    margin = _ZONES if until else timedelta()
    scheduled, cut_at = _scheduled_tasks(rough[1])
    live = present.read_live()
    others = tasks_that_matter((rough[0] - margin, rough[1] + margin))
    estate = Estate(scheduled | others | {pk for row in live for pk in _tasks_of(row)})
    calendars = estate.calendars or {Task().business_days}
    span = _span(calendars, now, since, until, dates)
    world = World(estate, span, now, what_if)
    if cut_at:
        world.cut_off(cut_at)
    play = Play(world)
    asked = sorted(dates) or list(_dates(span.first_date, span.last_date))
    if estate.tasks:
        _play(play, [] if world.skips_ahead else live, asked)
    return Prediction(
        now,
        span.until,
        runs=_runs(world, asked),
        deadlines=deadlines.outlooks(world, asked),
        assumptions=list(world.assumptions),
        left_out=list(world.left_out.values()),
        slots=play.slots.total,
        slot_waits=play.slots.waits,
    )


def _play(play: Play, live: Sequence[Execution], asked: Sequence[date]) -> None:
    world = play.world
    present.add_ended(world, asked)
    deadlines.find_deadlines(world, asked)
    jobs = present.add_live(play, live)
    paths.link_real_runs(world)
    if world.span.until + _ZONES < world.now and not world.wanted:
        return
    if world.skips_ahead:
        world.assume(Assumed.EARLIER_DATES_DONE)
    due_times, unforeseen = DueTimes(play), Unforeseen(play)
    Readiness(play)
    due_times.begin()
    present.set_going(play, jobs)
    unforeseen.begin()
    play.run()
    paths.link_stuck_runs(play)
    present.forget_replaced_steps(world)


def _tasks_of(row: Execution) -> set[int]:
    return {row.task_id, *(step["task"] for step in row.steps)}


def _scheduled_tasks(last_date: date) -> tuple[set[int], datetime | None]:
    """The tasks that may be due by that date, and the first due time of those that are too many.

    A `delay` that has fired has no next due time, and is found by its live execution.
    """
    limit = datetime.combine(last_date, time.min, UTC) + _ZONES + _DAY
    due = Schedule.objects.filter(next_due_at__lt=limit, task__active=True).values_list("task")
    firsts = list(due.annotate(first=Min("next_due_at")).order_by("first")[: MAX_PLAYED_TASKS + 1])
    cut_at = firsts[-1][1] if len(firsts) > MAX_PLAYED_TASKS else None
    return {pk for pk, _at in firsts[:MAX_PLAYED_TASKS]}, cut_at


def _span(
    calendars: Collection[BusinessDays],
    now: datetime,
    since: datetime,
    until: datetime | None,
    dates: Collection[date],
) -> Span:
    if until:
        first = min(days.date_of(since) for days in calendars)
        last = max(days.date_of(until - TICK) for days in calendars)
    else:
        first, last = min(dates), max(dates)
    start = min(days.start_of(first) for days in calendars)
    end = until or max(days.end_of(last) for days in calendars)
    starts_at = start if start > now + _LEAD else now
    return Span(first, last, end.astimezone(UTC), starts_at.astimezone(UTC), until is None)


def _dates(first: date, last: date) -> Iterable[date]:
    return (first + count * _DAY for count in range((last - first).days + 1))


def _runs(world: World, asked: Collection[date]) -> list[Run]:
    runs = (run for each in world.runs.values() for run in each.values())
    kept = (
        run
        for run in runs
        if world.is_asked_for(run)
        and (run.date in asked or not (run.finished_at or world.skips_ahead))
    )
    return sorted(kept, key=lambda run: run.due_at)
