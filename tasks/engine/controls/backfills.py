"""Launching a task for its past due times."""

import hashlib
import uuid
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from tasks.db.lock import engine_transaction
from tasks.engine.controls.launches import launchable
from tasks.engine.lifecycle import transitions
from tasks.engine.queue import drafts
from tasks.engine.queue.gates.overlap import QUEUE_LIMIT
from tasks.errors import Refused
from tasks.models import Execution, Status, Task, Trigger
from tasks.models.status import Purpose
from tasks.timetables import days_by_calendar, timetable_of

#: A due time, and its schedule's parameter overrides sorted by name.
_Run = tuple[datetime, tuple[tuple[str, str], ...]]


def due_times(task: Task, start: datetime, end: datetime) -> list[datetime]:
    return [due_at for due_at, _overrides in _past_runs(task, start, end)]


def backfill(
    task: Task, start: datetime, end: datetime, by: str, asked_at: datetime | None = None
) -> list[Execution]:
    """Queue the range's due times, and return their executions, reusing any under way.

    `asked_at` is when the request came, if it has waited for the engine's lock since.
    """
    asked_at = asked_at or timezone.now()
    with engine_transaction():
        task, now = launchable(task), timezone.now()
        runs = _past_runs(task, start, end)
        # A launch key is "backfill:DIGEST:REQUEST:INDEX". The digest is that of the due times, so a
        # repeated request is recognised by the prefix.
        key_prefix = f"backfill:{_digest(runs)}:"
        under_way = _under_way(task, runs, asked_at)
        if repeated := [row for row in under_way if row.launch_key.startswith(key_prefix)]:
            return _in_order([*repeated, *(row for row in under_way if row.is_live)])
        reused = [row for row in under_way if row.is_live or row.has_succeeded]
        covered, request = set(map(_run_of, reused)), f"{key_prefix}{uuid.uuid4().hex}"
        new = [
            draft
            for index, (due_at, overrides) in enumerate(runs)
            if (due_at, overrides) not in covered
            for draft in drafts.runs(
                task,
                f"{request}:{index}",
                due_at,
                now,
                trigger=Trigger.BACKFILL,
                purpose=Purpose.BACKFILL,
                launched_by=by,
                given=dict(overrides),
            )
        ]
        _require_room(task, len(new))
        _note_origins(task, new)
        transitions.enqueue(new, now)
    return _in_order([*reused, *new])


def _under_way(task: Task, runs: list[_Run], asked_at: datetime) -> list[Execution]:
    """These runs' live executions, and all those of any backfill unfinished at `asked_at`."""
    if not runs:
        return []
    wanted = set(runs)
    found = task.executions.defer("result").filter(
        Q(finished_at=None) | Q(trigger=Trigger.BACKFILL),
        due_at__range=(runs[0][0], runs[-1][0]),
        stopped_by="",
    )
    rows = [row for row in found if _run_of(row) in wanted]
    unfinished = {
        _request_of(row)
        for row in rows
        if row.trigger == Trigger.BACKFILL and (not row.finished_at or row.finished_at > asked_at)
    }
    return [row for row in rows if row.is_live or _request_of(row) in unfinished]


def _note_origins(task: Task, new: list[Execution]) -> None:
    """Link each new execution to the unsuccessful one it repeats, so that Resume knows of it."""
    if not new:
        return
    earlier = task.executions.filter(parent=None, due_at__range=(new[0].due_at, new[-1].due_at))
    origins = {
        (_run_of(row), row.target): row.origin_id or row.pk
        for row in earlier.defer("result").order_by("pk")
        if not row.has_succeeded and not row.origin_path
    }
    for draft in new:
        draft.origin_id = origins.get((_run_of(draft), draft.target))


def _run_of(execution: Execution) -> _Run:
    return execution.due_at, tuple(sorted(execution.given.items()))


def _request_of(execution: Execution) -> str:
    return execution.launch.rpartition(":")[0]


def _digest(runs: list[_Run]) -> str:
    moments = " ".join(str(due_at.timestamp()) for due_at, _overrides in runs)
    return hashlib.sha256(moments.encode()).hexdigest()[:16]


def _in_order(executions: list[Execution]) -> list[Execution]:
    return sorted(set(executions), key=lambda execution: (execution.due_at, execution.pk))


def _require_room(task: Task, count: int) -> None:
    room = max(QUEUE_LIMIT - task.executions.live().filter(status=Status.QUEUED).count(), 0)
    if count > room:
        raise Refused(
            _(
                "The queue of %(task)s has room for %(room)d more, and this needs %(count)d. "
                "Nothing was queued: wait, or backfill less."
            )
            % {"task": task.name, "room": room, "count": count}
        )


def _past_runs(task: Task, start: datetime, end: datetime) -> list[_Run]:
    """The range's runs. As in the planner, equal due times with equal parameters make one run."""
    if task.launch != Task.Launch.SCHEDULED:
        raise Refused(_("%s has no due times to backfill.") % task.name)
    if end < start:
        raise ValidationError({"end": _("The end is before the start.")})
    end = min(end, timezone.now())
    days = days_by_calendar([task]).get(task.calendar_id)
    runs: dict[_Run, None] = {}
    for schedule in task.schedules.all():
        timetable = timetable_of(schedule, task, days)
        overrides = tuple(sorted(schedule.parameters.items()))
        moment = start - timedelta(microseconds=1)
        while (due := timetable.run_after(moment)) and due.at <= end:
            moment = due.at
            runs[moment, overrides] = None
            if len(runs) > QUEUE_LIMIT:
                raise Refused(_("That is over %d due times. Backfill it in parts.") % QUEUE_LIMIT)
    return sorted(runs, key=lambda run: run[0])
