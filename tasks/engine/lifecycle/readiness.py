"""`start_when_ready`: a task launches itself, once a date, when its waits for tasks are met."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime
from functools import cache
from typing import Any, NamedTuple

from django.db.models import QuerySet

from tasks import walks
from tasks.db.prepared import prepared
from tasks.engine.days.decisions import is_skipped
from tasks.engine.days.due import DueDates, due_with
from tasks.engine.days.reading import DayRecord, TaskDay
from tasks.engine.lifecycle.delays import DatesLeft
from tasks.engine.queue import drafts
from tasks.engine.specs import tasks_by_id
from tasks.engine.waits.judge import Judge, Judgement, state_of
from tasks.engine.waits.verdicts import State
from tasks.models import Execution, Reason, Standing, Task, Trigger, Wait
from tasks.models.status import Purpose, Variant

#: A skip for these reasons meets no wait.
_PASSED_OVER = (Reason.HOLIDAY, Reason.OVERLAP)


class _Ending(NamedTuple):
    """The ending that may make a task ready."""

    date: date
    due_at: datetime
    purpose: str | None
    has_failed: bool = False


def drafts_after(ended: Sequence[Execution], left: DatesLeft, now: datetime) -> list[Execution]:
    by_task = _endings_by_task(ended)
    moved = {pk: day for task_id, day in left.items() for pk in due_with([task_id])}
    if not (waits := _ready_waits({*by_task, *moved}) if by_task or moved else []):
        return []
    tasks = {task.pk: task for task in tasks_by_id({task_id for task_id, _, _ in waits})}
    endings: dict[TaskDay, _Ending] = {}
    for task_id, awaited_id, which_date in waits:
        mine = by_task.get(awaited_id, [])
        # The dates after these may have been unready only for want of this change.
        dates = [moved[awaited_id]] if awaited_id in moved else []
        if which_date == Wait.Date.PREVIOUS:
            dates += (ending.date for ending in mine)
        else:
            endings |= {(task_id, ending.date): ending for ending in mine}
        if dates:
            later = _later_endings(tasks[task_id], min(dates))
            endings = {(task_id, ending.date): ending for ending in later} | endings
    candidates = {key: _candidate(tasks[key[0]], ending, now) for key, ending in endings.items()}
    judge, record = Judge(list(candidates.values()), now), DayRecord(DueDates(tasks))
    record.read(candidates)
    changed = {(task_id, ending.date) for task_id, mine in by_task.items() for ending in mine}
    new = []
    for key, candidate in sorted(candidates.items()):
        # Whichever task ends last, it starts on the newest work of all. A failure is to be handled
        # even if a later due time has succeeded.
        if not endings[key].has_failed:
            candidate.due_at = judge.latest_ended(candidate) or candidate.due_at
        judgement = judge.judge(candidate, tasks_only=True)
        follows_ending = any(need in changed for need in judgement.needs)
        is_concerned = follows_ending or any(need[0] in moved for need in judgement.needs)
        if is_concerned and is_to_launch(judgement, record.rows(*key), follows_ending):
            new += _drafts(candidate, now)
    return new


def may_make_ready(ended: Execution) -> bool:
    is_passed_over = ended.purpose == Purpose.BACKFILL or ended.reason in _PASSED_OVER
    return ended.item is None and not is_passed_over


def speaks_for_steps(ended: Execution) -> bool:
    """Whether it may settle the waits for steps that it has not launched, and so have no ending.

    A Resume that keeps a step brings no news of it.
    """
    is_done_afresh = ended.has_succeeded and ended.steps and not ended.resume_plan
    return ended.is_not_needed or bool(is_done_afresh)


def _endings_by_task(ended: Sequence[Execution]) -> dict[int, list[_Ending]]:
    with_steps = cache(lambda task_id: walks.with_steps([task_id]))
    by_task = defaultdict(list)
    for row in filter(may_make_ready, ended):
        ending = _Ending(row.date, row.due_at, row.purpose, row.has_failed)
        for task_id in with_steps(row.task_id) if speaks_for_steps(row) else [row.task_id]:
            by_task[task_id].append(ending)
    return by_task


def _later_endings(task: Task, after: date) -> Iterator[_Ending]:
    """Endings of later dates that found the task not ready, perhaps for want of this date."""
    same_date = task.waits.filter(date=Wait.Date.SAME).values("awaited")
    period = task.inactive_periods.order_by("-ends_at").first()
    rows = Standing.objects.filter(
        task__in=same_date,
        date__gt=after,
        finished_at__gte=period.ends_at if period and period.ends_at else task.created_at,
    )
    rows = rows.exclude(purpose=Purpose.BACKFILL).exclude(reason__in=_PASSED_OVER)
    for day, due_at, purpose in rows.order_by("finished_at").values_list(
        "date", "due_at", "purpose"
    ):
        yield _Ending(day, due_at, purpose or None)


def _candidate(task: Task, ending: _Ending, now: datetime) -> Execution:
    return Execution(
        task=task,
        # The day's record, and not the key, keeps it to one launch a date.
        launch_key=f"ready:{uuid.uuid4().hex}",
        due_at=ending.due_at,
        business_date=ending.date,
        purpose=ending.purpose,
        created_at=now,
    )


def _state(judgement: Judgement) -> State:
    """What a file could meet is waited for after the launch, unless there is nothing else."""
    for_tasks = [entry for entry in judgement.entries if not any(wait.file for wait, _ in entry)]
    mixed = [entry for entry in judgement.entries if any(wait.awaited_id for wait, _ in entry)]
    return max(map(state_of, for_tasks or mixed), default=State.PENDING)


def is_to_launch(judgement: Judgement, earlier: Sequence[Standing], follows_ending: bool) -> bool:
    """`earlier` is what the task has on record for the date, and what it has live."""
    if not follows_ending and any(row.started_at for row in earlier):
        # A change of due dates brings no new input, and so no reason to try the work again.
        return False
    state = _state(judgement)
    if state == State.NOT_NEEDED:
        # Its gate skips it at once, which tells whatever waits for this task in turn.
        return not earlier
    # A handler that was not needed so far must still run if a rerun fails.
    taken = [row for row in earlier if row.outcome != Standing.Outcome.BRANCH_NOT_TAKEN]
    is_done = any(row.variant == Variant.READY or row.is_success for row in taken)
    return state == State.MET and not is_done and all(row.outcome for row in taken)


def _drafts(candidate: Execution, now: datetime) -> list[Execution]:
    task = candidate.task
    launch = (task, candidate.launch_key, candidate.due_at, now)
    fields: dict[str, Any] = {
        "trigger": Trigger.READY,
        "variant": Variant.READY,
        "business_date": candidate.business_date,
        "purpose": candidate.purpose,
    }
    if task.is_paused(now) and not is_skipped(task, candidate.date):
        return [drafts.skip(*launch, Reason.PAUSED, drafts.pause_detail(task), **fields)]
    return drafts.runs(*launch, **fields)


@prepared
def _ready_waits(awaited_ids: Collection[int]) -> QuerySet[Wait, tuple[Any, ...]]:
    waits = Wait.objects.filter(awaited__in=awaited_ids, task__start_when_ready=True)
    return waits.filter(task__active=True).values_list("task", "awaited", "date")
