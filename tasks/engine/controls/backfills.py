"""Launching a task for its past due times."""

import hashlib
import uuid
from datetime import datetime, timedelta
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.timetable import Timetable
from tasks.db.lock import engine_transaction
from tasks.engine.controls.launches import launchable
from tasks.engine.controls.origins import note_origins
from tasks.engine.days.evidence import Evidence, Known
from tasks.engine.lifecycle import transitions
from tasks.engine.queue import drafts
from tasks.engine.queue.gates.overlap import QUEUE_LIMIT
from tasks.errors import Refused
from tasks.models import Execution, Schedule, Status, Task, Trigger
from tasks.models.status import Purpose, Variant
from tasks.timetables import days_by_calendar, timetable_of, variant_of

#: A due time, and its schedule's parameter overrides sorted by name.
_Run = tuple[datetime, tuple[tuple[str, str], ...]]


class Survey(NamedTuple):
    due_times: list[datetime]
    #: Those that are known not to have succeeded. The others are only counted.
    missing: list[datetime]
    succeeded: int
    unknown: int


def due_times(task: Task, start: datetime, end: datetime) -> list[datetime]:
    return [due_at for due_at, _overrides in _past_runs(_timetables(task), start, end)]


def survey(task: Task, start: datetime, end: datetime) -> Survey:
    tables = _timetables(task)
    if not (runs := _past_runs(tables, start, end)):
        return Survey([], [], 0, 0)
    evidence = Evidence(task, tables, [due_at for due_at, _ in runs], timezone.now())
    known = [evidence.of(at, variant_of(tables, at, dict(values))) for at, values in runs]
    return Survey(
        [due_at for due_at, _overrides in runs],
        [run[0] for run, each in zip(runs, known, strict=True) if each == Known.MISSING],
        known.count(Known.SUCCEEDED),
        known.count(Known.UNKNOWN),
    )


def backfill(
    task: Task,
    start: datetime,
    end: datetime,
    by: str,
    asked_at: datetime | None = None,
    missing: bool = False,
) -> list[Execution]:
    """Queue the range's due times, and return their executions, reusing any under way.

    `asked_at` is when the request came, if it has waited for the engine's lock since.
    With `missing`, only what is known not to have succeeded is queued.
    """
    asked_at = asked_at or timezone.now()
    with engine_transaction():
        task, now = launchable(task), timezone.now()
        tables = _timetables(task)
        runs = _past_runs(tables, start, end)
        # A launch key is "backfill:DIGEST:REQUEST:INDEX". The digest is that of the due times, so a
        # repeated request is recognised by the prefix.
        key_prefix = f"backfill:{_digest(runs)}{'-missing' * missing}:"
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
                variant=variant_of(tables, due_at, dict(overrides)),
                launched_by=by,
                given=dict(overrides),
            )
        ]
        if missing and new:
            evidence = Evidence(task, tables, [due_at for due_at, _ in runs], now)
            new = [
                it for it in new if evidence.of(it.due_at, it.variant, it.target) == Known.MISSING
            ]
        _require_room(task, len(new))
        note_origins(task, new, lambda row: (_run_of(row), row.target))
        transitions.enqueue(new, now)
    return _in_order([*reused, *new])


def _under_way(task: Task, runs: list[_Run], asked_at: datetime) -> list[Execution]:
    """These runs' live executions, and all those of any backfill unfinished at `asked_at`."""
    if not runs:
        return []
    wanted = set(runs)
    for_due_times = task.executions.without_items().exclude(variant__in=Variant.values)
    found = for_due_times.defer("result").filter(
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
    queued = task.executions.live().without_items().filter(status=Status.QUEUED)
    room = max(QUEUE_LIMIT - queued.count(), 0)
    if count > room:
        raise Refused(
            _(
                "The queue of %(task)s has room for %(room)d more, and this needs %(count)d. "
                "Nothing was queued: wait, or backfill less."
            )
            % {"task": task.name, "room": room, "count": count}
        )


def _timetables(task: Task) -> dict[Schedule, Timetable]:
    if task.launch != Task.Launch.SCHEDULED:
        raise Refused(_("%s has no due times to backfill.") % task.name)
    days = days_by_calendar([task]).get(task.calendar_id)
    return {schedule: timetable_of(schedule, task, days) for schedule in task.schedules.all()}


def _past_runs(tables: dict[Schedule, Timetable], start: datetime, end: datetime) -> list[_Run]:
    """The range's runs. As in the planner, equal due times with equal parameters make one run."""
    if end < start:
        raise ValidationError({"end": _("The end is before the start.")})
    end = min(end, timezone.now())
    runs: dict[_Run, None] = {}
    for schedule, timetable in tables.items():
        overrides = tuple(sorted(schedule.parameters.items()))
        moment = start - timedelta(microseconds=1)
        while (due := timetable.run_after(moment)) and due.at <= end:
            moment = due.at
            runs[moment, overrides] = None
            if len(runs) > QUEUE_LIMIT:
                raise Refused(_("That is over %d due times. Backfill it in parts.") % QUEUE_LIMIT)
    return sorted(runs, key=lambda run: run[0])
