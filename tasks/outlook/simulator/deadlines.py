"""Which deadlines the dates have, and whether each is expected to be met."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime

from calendars.clock import TICK
from tasks.engine.queries import rules
from tasks.models import Deadline, Reason, Standing, Task
from tasks.models.status import Variant
from tasks.outlook.prediction import DeadlineOutlook, Run
from tasks.outlook.simulator.world import World


def find_deadlines(world: World, dates: Sequence[date]) -> None:
    """Find the armed deadlines, and those that a due time or a day's start has yet to arm."""
    tasks = world.estate.tasks
    for row in Deadline.objects.filter(date__in=dates):
        task = tasks.get(row.task_id)
        if task and (row.is_met is not None or (task.active and task.deadline is not None)):
            world.deadlines[row.task_id, row.date] = row
    for task in tasks.values():
        for day in dates if task.deadline is not None and task.active else ():
            if (task.pk, day) not in world.deadlines:
                coming = _to_be_armed(world, task, day)
                if first := min(coming, key=lambda row: row.at, default=None):
                    world.deadlines[task.pk, day] = first


def _to_be_armed(world: World, task: Task, day: date) -> Iterator[Deadline]:
    estate = world.estate
    assert task.deadline is not None
    for top in (estate.tasks[pk] for pk in estate.with_workflows(task.pk)):
        if not top.active:
            continue
        if schedules := estate.schedules(top.pk):
            start = top.business_days.start_of(day) - TICK
            planned = min(row.planned_until for row, _table in schedules)
            due_at = estate.first_run(top.pk, day, planned if planned > start else None)
            # A `delay` tells only its next due time, but a short one comes round on later dates.
            if due_at or (planned < start and estate.is_due(top.pk, day)):
                yield rules.deadline_of(task, task.deadline, day, due_at, top.pk)
        elif top.start_when_ready and estate.is_due(top.pk, day):
            row = rules.deadline_of(task, task.deadline, day, None, None)
            if row.at > world.now:
                yield row


def outlooks(world: World, dates: Sequence[date]) -> list[DeadlineOutlook]:
    # The record has only the latest outcome, which may be a rerun's after the deadline.
    successes = {key: row.succeeded_at for key, row in world.deadlines.items() if row.succeeded_at}
    for row in (row for day in dates for row in world.record.stored(day)):
        deadline = world.deadlines.get((row.task_id, row.date))
        if deadline and _meets(world, row, deadline):
            key = (row.task_id, row.date)
            end = deadline.succeeded_at or row.finished_at
            successes[key] = min(end, successes.get(key, end))
    found = (
        _outlook(world, row, successes.get(key))
        for key, row in world.deadlines.items()
        if row.date in dates
    )
    return sorted(found, key=lambda each: (each.at, each.task_id))


def _meets(world: World, row: Standing, deadline: Deadline) -> bool:
    is_void = row.variant == Variant.BY_HAND and _is_too_early(world, row.finished_at, deadline)
    return row.is_success and row.variant != Variant.CHECK and not is_void


def _is_too_early(world: World, end: datetime | None, deadline: Deadline) -> bool:
    """A launch by hand does not stand for a due time that was still to come at its end."""
    is_scheduled = world.estate.tasks[deadline.task_id].launch == Task.Launch.SCHEDULED
    return bool(is_scheduled and end and deadline.due_at and end < deadline.due_at)


def _outlook(world: World, row: Deadline, succeeded_at: datetime | None) -> DeadlineOutlook:
    runs = [
        run
        for key, run in world.runs.get((row.task_id, row.date), {}).items()
        if not (key.startswith(Variant.BY_HAND) and _is_too_early(world, run.expected_end, row))
    ]
    above = [] if runs else _runs_above(world, row)
    if above and all(run.reason == Reason.NOT_NEEDED for run in above):
        # A workflow that is not needed launches no steps, and that meets their deadlines.
        runs = above
        succeeded_at = above[0].finished_at
    is_done = succeeded_at is not None
    successes = [run for run in runs if run.succeeds and (is_done or not _has_ended(run))]
    if any(
        run not in world.failures and (run.expected_end or row.at) < row.at for run in successes
    ):
        # A later due time meets it, so it does not need its own failure to be put right.
        successes = [run for run in successes if not run.is_assumed_rerun]
    run = min(successes, key=lambda run: run.expected_end or world.now, default=None)
    end = succeeded_at or (run.expected_end if run else None)
    run = run or next((run for run in runs if run.reason != Reason.OVERLAP), None)
    is_met = row.is_met
    if is_met is None and (is_done or row.at <= world.now):
        is_met = succeeded_at is not None and succeeded_at <= row.at
    if not is_done and world.estate.is_skipped(world.estate.tasks[row.task_id], row.date):
        return DeadlineOutlook(row.task_id, row.date, row.at, run, end, row.is_met, at_risk=False)
    failed = None if is_done else _failure(world, run or (above[0] if above else None))
    cut = world.left_out.get(None)
    is_unknown = cut is not None and cut.since < row.at and end is None
    misses = not is_unknown and (end is None or end > row.at)
    at_risk = not is_done and not is_met and (misses or failed is not None)
    return DeadlineOutlook(
        row.task_id, row.date, row.at, run, end, is_met, at_risk, failed, is_unknown
    )


def _has_ended(run: Run) -> bool:
    return run.finished_at is not None and not run.is_assumed_rerun


def _runs_above(world: World, row: Deadline) -> list[Run]:
    """The runs of the nearest workflows above the task that have runs on its date."""
    level = {row.task_id}
    while level := {parent for pk in level for parent in world.estate.parents[pk]}:
        if runs := [run for pk in level for run in world.runs.get((pk, row.date), {}).values()]:
            return runs
    return []


def _failure(world: World, run: Run | None) -> Run | None:
    if run is None or run in world.failures:
        return run and world.failures[run]
    if run.succeeds:
        return None
    undone = (each for each in run.critical_path() if each.finished_at and not each.succeeds)
    return next((each for each in undone if each.reason != Reason.OVERLAP), None)
