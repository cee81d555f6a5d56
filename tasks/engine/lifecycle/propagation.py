"""Stores new and changed executions, and all that follows: records, admissions and next steps.

One ending can end a waiter or a parent in turn. So each function returns the executions that it has
ended, and `save_and_propagate` goes on with those until nothing more moves.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from django.db.models import QuerySet

from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.details import Detail
from tasks.engine.days import record
from tasks.engine.lifecycle import (
    children,
    delays,
    lateness,
    merged_skips,
    outcomes,
    outlines,
    readiness,
    records,
    steps,
)
from tasks.engine.queue import admission, drafts, journal
from tasks.engine.queue.admission import Admission, Skip
from tasks.models import Dependency, Execution, Reason, Status
from tasks.models.status import Phase
from tasks.wakeup import wake_workers

#: What any change of status may touch.
STATUS_FIELDS = [
    *("status", "own_status", "reason", "phase", "detail", "detail_codes"),
    *("failed_step", "finished_at"),
    *("admitted", "blocked_by", "blocked_since", "not_before", "expires_at"),
    *("last_due_at", "skip_count", "lost_attempts", "stopped_by", "wait_ends_at"),
]


def locked() -> QuerySet[Execution]:
    """Executions with their rows locked, since a claim does not take the engine's lock."""
    return Execution.objects.select_related("task").select_for_update(of=["self"]).order_by("pk")


@prepared
def locked_by_id(ids: Collection[int]) -> QuerySet[Execution]:
    return locked().filter(pk__in=ids)


@prepared
def _locked_without_steps(ids: Collection[int]) -> QuerySet[Execution]:
    return locked().filter(pk__in=ids).defer(*outlines.LARGE_FIELDS, "given")


@prepared
def ids_by_key(keys: Collection[str]) -> QuerySet[Execution, tuple[str, int]]:
    return Execution.objects.filter(launch_key__in=keys).values_list("launch_key", "pk")


def store(new: Sequence[Execution], now: datetime) -> list[Execution]:
    """Admit, merge and insert drafts. Returns the rows that have ended by that."""
    admission.admit_new(new, now)
    rows, grown = merged_skips.merge(new, now)
    queued = [row for row in rows if row.is_live]
    # A paused step lists its steps too, so that its parent can tell whether any were cut off.
    paused_steps = [row for row in rows if row.parent_id and row.reason == Reason.PAUSED]
    steps.list_steps([*queued, *paused_steps])
    bulk.insert(rows)
    ids = dict(ids_by_key([row.launch_key for row in rows]))
    for row in rows:
        row.pk, row._state.adding, row._state.db = ids[row.launch_key], False, "default"
    records.note_grown_skips(grown, now)
    admitting = Admission(now)
    admitting.after_launches(queued)
    if queued:
        wake_workers()
    skipped = {row.pk: row for row in skip(admitting.skips, now)}
    for row in queued:
        # The caller may go on to use its draft.
        if row.pk in skipped:
            vars(row).update({name: getattr(skipped[row.pk], name) for name in STATUS_FIELDS})
    ended = [row for row in rows if not row.is_live and row.pk not in skipped]
    # A due time that has joined an earlier skip has ended, too.
    merged = [draft for draft in new if draft.pk is None] if grown else []
    return [*ended, *skipped.values(), *let_go(merged, now)]


def let_go(
    ended: Sequence[Execution], now: datetime, left: delays.DatesLeft | None = None
) -> list[Execution]:
    """Admit and launch what waited for these, or for the delays that have `left` their dates.

    Returns the rows that have ended by that.
    """
    if not (ended or left):
        return []
    admitting = Admission(now)
    admitting.after_endings(ended)
    if left:
        admitting.after_edits(left)
    ready = readiness.drafts_after(ended, left or {}, now)
    return [*skip(admitting.skips, now), *(store(ready, now) if ready else ())]


def skip(skips: Mapping[int, Skip], now: datetime) -> list[Execution]:
    """Turn the executions into skips, unless they have been claimed meanwhile."""
    rows, going_on = [], []
    for row in locked_by_id(skips) if skips else ():
        reason, why, phase = skips[row.pk]
        # Only a person's skip also ends an execution that awaits a retry.
        if row.status != Status.QUEUED or (row.attempt and phase != Phase.SKIP):
            continue
        if phase == Phase.SKIP and _has_dependencies(row):
            _skip_own_work(row, why)
            going_on.append(row)
        else:
            drafts.turn_into_skip(row, reason, why, now)
            row.phase = phase if row.item is None else ""
            rows.append(row)
    # Store this at once, so that no later round of admissions finds them still queued.
    bulk.update(rows, STATUS_FIELDS)
    record.write(rows)
    if going_on:
        bulk.update(going_on, ["resume_plan", "is_forced", "not_before"])
        Admission(now).admit([row.pk for row in going_on])
        wake_workers()
    return rows


def _has_dependencies(execution: Execution) -> bool:
    return any(step["kind"] != Dependency.Kind.MEMBER for step in execution.steps)


def _skip_own_work(execution: Execution, why: Detail) -> None:
    """Its dependencies still run. It takes its turn and locks for them, and runs nothing itself."""
    skipped = {"own": Status.SKIPPED, "note": str(why)}
    execution.resume_plan = skipped | execution.resume_plan
    execution.is_forced, execution.not_before = True, None


def save_and_propagate(changed: list[Execution], now: datetime, also: Sequence[str] = ()) -> None:
    """Save the changes, and follow them up and down their workflows until nothing more moves."""
    while changed:
        bulk.update(changed, dict.fromkeys([*STATUS_FIELDS, *also]))
        ended = [execution for execution in changed if not execution.is_live]
        journal.save(changed)
        lateness.note_late_endings(ended, now)
        record.write(ended)
        records.note_endings([row for row in ended if row.item is None], now)
        left = delays.after_endings(ended, now)
        # A lost execution frees nothing yet, but what waits for it as a step must hear of it.
        released = let_go([row for row in ended if not row.admitted or row.parent_id], now, left)
        waiting = {row.pk: row for row in changed if row.status == Status.WAITING}
        ended_below = defaultdict(list)
        for execution in ended:
            if execution.parent_id and execution.parent_id not in waiting:
                ended_below[execution.parent_id].append(execution)
        parents = [*waiting.values(), *_waiting_parents(ended_below.keys())]
        changed, also = [*released, *_advance(parents, ended_below, now)], ()


def _waiting_parents(ids: Collection[int]) -> list[Execution]:
    """Lock the waiting parents, without reading the steps whose outline this process has cached."""
    remembered = set(filter(outlines.is_remembered, ids))
    parents = _locked_without_steps(remembered) if remembered else []
    if others := set(ids) - remembered:
        parents += locked_by_id(others)
    # A parked parent has launched nothing yet, so the child belongs to an earlier attempt.
    return [row for row in parents if row.status == Status.WAITING and not row.not_before]


def _advance(
    waiting: list[Execution], ended_below: Mapping[int, Sequence[Execution]], now: datetime
) -> list[Execution]:
    """Make each parent's next move. Returns the parents that moved on, and new steps that ended."""
    changed = []
    while waiting:
        moves = children.next_moves(waiting, ended_below, now)
        for parent, move in moves:
            if move.verdict:
                outcomes.after_steps(parent, move.verdict, now)
                changed.append(parent)
        withdrawn = {pk: why for _, move in moves for pk, why in move.withdraw.items()}
        changed += skip({pk: Skip(Reason.DEPENDENCY, why) for pk, why in withdrawn.items()}, now)
        if new := steps.drafts_for(moves, now):
            changed += store(new, now)
        # A parent that does not await what it has just launched may be over already.
        waiting = [
            parent
            for parent, move in moves
            if move.launch and parent.own_status and not parent.task.warn_on_dependency_error
        ]
    return changed
