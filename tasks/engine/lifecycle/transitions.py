"""Changes the status of stored executions, and follows each change through its workflow.

Only the claim and `parking` change a status elsewhere. Every function here runs inside the engine's
transaction, and a result counts only while its worker still owns that attempt.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from django.db.models import QuerySet

from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.details import Detail, TaskRef, wordings
from tasks.engine.days import record
from tasks.engine.lifecycle import (
    children,
    late_results,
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
from tasks.models import Execution, Reason, Status, Task
from tasks.models.status import SUCCESSES, Phase
from tasks.runtime.results import Result
from tasks.wakeup import wake_workers

#: What any change of status may touch.
STATUS_FIELDS = [
    *(
        "status",
        "own_status",
        "reason",
        "phase",
        "detail",
        "detail_codes",
        "failed_step",
        "finished_at",
    ),
    *("admitted", "blocked_by", "blocked_since", "not_before", "expires_at"),
    *("last_due_at", "skip_count", "lost_attempts", "stopped_by", "wait_ends_at"),
]


def locked() -> QuerySet[Execution]:
    """Executions with their rows locked, since a claim does not take the engine's lock."""
    return Execution.objects.select_related("task").select_for_update(of=["self"]).order_by("pk")


@prepared
def _locked_by_id(ids: Collection[int]) -> QuerySet[Execution]:
    return locked().filter(pk__in=ids)


@prepared
def _locked_without_steps(ids: Collection[int]) -> QuerySet[Execution]:
    return locked().filter(pk__in=ids).defer(*outlines.LARGE_FIELDS, "given")


@prepared
def ids_by_key(keys: Collection[str]) -> QuerySet[Execution, tuple[str, int]]:
    return Execution.objects.filter(launch_key__in=keys).values_list("launch_key", "pk")


def enqueue(new: Sequence[Execution], now: datetime) -> None:
    """Admit and store drafts. Each gets its `pk`, unless it is merged into an earlier skip."""
    _save_and_propagate(_store(new, now), now)


def finish(results: Sequence[Result], now: datetime) -> None:
    """Apply the attempts' results, and store all that follows: retries, steps and reports."""
    executions = {row.pk: row for row in _locked_by_id([result.execution_id for result in results])}
    changed = []
    for result in results:
        execution = executions.get(result.execution_id)
        if execution is None:
            continue
        owner = (execution.attempt, execution.worker_id)
        if execution.status == Status.RUNNING and owner == (result.attempt, result.worker_id):
            outcomes.copy_result(execution, result)
            outcomes.after_attempt(execution, result)
            changed.append(execution)
        elif result.status != Status.LOST:
            _take_late_result(execution, result, now)
    of_attempt = [*outcomes.OUTCOME_FIELDS, *outcomes.INPUT_FIELDS, "is_needed"]
    _save_and_propagate(changed, now, also=of_attempt)


def reconsider(ids: Collection[int], now: datetime, go_first: bool = False) -> None:
    """Put queued executions through the gates again, since what they wait for has changed."""
    admitting = Admission(now)
    admitting.admit(ids, go_first)
    _save_and_propagate(_skipped(admitting.skips, now), now)


def follow_edits(task_ids: Collection[int], now: datetime) -> None:
    """Ask the gates again about all that edits of these tasks, or of pools, concern."""
    admitting = Admission(now)
    admitting.after_edits(task_ids)
    _save_and_propagate(_skipped(admitting.skips, now), now)


def release(ended: Sequence[Execution], now: datetime) -> None:
    """Let go what waits for executions whose endings are stored and recorded already."""
    _save_and_propagate(_release(ended, now), now)


def time_out_waits(timed_out: Mapping[Execution, Detail], now: datetime) -> None:
    for execution, why in timed_out.items():
        execution.change_status(Status.TIMEOUT, now)
        execution.own_status, execution.phase = Status.TIMEOUT, Phase.WAIT
        execution.coded_detail = why
    _save_and_propagate(list(timed_out), now)


def stop(executions: Iterable[Execution], by: str, now: datetime) -> None:
    """Stop the executions. A running one is only marked: its worker ends it, and reports."""
    _stop(executions, by, wordings.STOPPED(by=by), now)


def stop_for_timeout(members: Iterable[Execution], group: Task, now: datetime) -> None:
    why = wordings.STOPPED_BY_TIMEOUT(path=[TaskRef(group.pk, group.name)])
    _stop(members, f"the timeout of {group.name[:150]}", why, now)


def give_up(executions: Sequence[Execution], why: str, reason: Reason, now: datetime) -> None:
    """Skip queued executions. An execution that awaits a retry ends as its last attempt did."""
    for execution in executions:
        last = execution.attempts.exclude(finished_at=None).last() if execution.attempt else None
        detail = Detail.of(last.coded_detail if last else "", why)
        if last is None:
            drafts.turn_into_skip(execution, reason, detail, now)
        elif last.status == Status.SKIPPED:
            drafts.turn_into_skip(execution, Reason.CONDITION, detail, now)
        else:
            # A success that was reported late has launched no steps, so its workflow is not done.
            is_undone = last.status in SUCCESSES and execution.steps
            execution.change_status(Status.LOST if is_undone else last.status, now)
            execution.coded_detail = detail
    _save_and_propagate(list(executions), now)


def release_lost(executions: Sequence[Execution], now: datetime) -> None:
    for execution in executions:
        if execution.admitted:
            journal.note_event(execution, wordings.PLACE_GIVEN_UP(), now)
        execution.admitted, execution.expires_at = False, None
    bulk.update(executions, ["admitted", "expires_at", "stopped_by"])
    journal.save(executions)
    release(executions, now)


def requeue(worker_id: int, started: Collection[tuple[int, int]], now: datetime) -> list[Execution]:
    """Take back the worker's claims that it has not started, and return their executions."""
    owned = locked().filter(finished_at=None, status=Status.RUNNING, worker_id=worker_id)
    taken_back = [row for row in owned if (row.pk, row.attempt) not in started]
    for execution in taken_back:
        execution.attempts.filter(number=execution.attempt).delete()
        execution.change_status(Status.QUEUED)
        execution.attempt -= 1
        if not execution.attempt:
            execution.started_at = None
        execution.save(update_fields=["status", "attempt", "started_at"])
    stopped = [execution for execution in taken_back if execution.stopped_by]
    for execution in stopped:
        outcomes.end_as_stopped(execution, now)
    _save_and_propagate(stopped, now)
    # While they were claimed, what they wait for may have been launched again.
    reconsider([row.pk for row in taken_back if row.task.has_needs and not row.attempt], now)
    return taken_back


def _stop(executions: Iterable[Execution], by: str, why: Detail, now: datetime) -> None:
    changed, released = [], []
    by_id = {execution.pk: execution for execution in executions}
    for execution in by_id.values():
        if execution.item is not None and not execution.attempt and execution.parent_id in by_id:
            # Its parent skips it, like the items that have no row yet.
            continue
        if execution.status == Status.LOST and execution.admitted:
            released.append(execution)
        elif execution.is_live and not execution.stopped_by:
            changed.append(execution)
        else:
            continue
        execution.stopped_by = by
        if execution.status == Status.QUEUED:
            execution.change_status(Status.STOPPED, now)
            execution.coded_detail = why
        else:
            journal.note_event(execution, why, now)
    _save_and_propagate(changed, now)
    release_lost(released, now)


def _take_late_result(execution: Execution, result: Result, now: datetime) -> None:
    if execution.status != Status.LOST or execution.attempt != result.attempt:
        late_results.correct_earlier_attempt(execution, result, now)
    elif outcomes.ran_as_group(execution) or result.phase == Phase.FOR_EACH:
        # A group's attempt only asks for its members, and those were never launched.
        release_lost([execution], now)
    else:
        late_results.correct_execution(execution, result, now)
        release([execution], now)


def _store(new: Sequence[Execution], now: datetime) -> list[Execution]:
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
    skipped = {row.pk: row for row in _skipped(admitting.skips, now)}
    for row in queued:
        # The caller may go on to use its draft.
        if row.pk in skipped:
            vars(row).update({name: getattr(skipped[row.pk], name) for name in STATUS_FIELDS})
    ended = [row for row in rows if not row.is_live and row.pk not in skipped]
    # A due time that has joined an earlier skip has ended, too.
    merged = [draft for draft in new if draft.pk is None] if grown else []
    return [*ended, *skipped.values(), *_release(merged, now)]


def _release(ended: Sequence[Execution], now: datetime) -> list[Execution]:
    """Admit and launch what waited for these. Returns the rows that have ended by that."""
    if not ended:
        return []
    admitting = Admission(now)
    admitting.after_endings(ended)
    ready = readiness.drafts_after(ended, now)
    return [*_skipped(admitting.skips, now), *(_store(ready, now) if ready else ())]


def _skipped(skips: Mapping[int, Skip], now: datetime) -> list[Execution]:
    """Turn the executions into skips, unless they have been claimed meanwhile."""
    rows = _locked_by_id(skips) if skips else []
    rows = [row for row in rows if row.status == Status.QUEUED and not row.attempt]
    for row in rows:
        drafts.turn_into_skip(row, *skips[row.pk], now)
        row.phase = Phase.WAIT if row.item is None else ""
    # Store this at once, so that no later round of admissions finds them still queued.
    bulk.update(rows, STATUS_FIELDS)
    record.write(rows)
    return rows


def _save_and_propagate(changed: list[Execution], now: datetime, also: Sequence[str] = ()) -> None:
    """Save the changes, and follow them up and down their workflows until nothing more moves."""
    while changed:
        bulk.update(changed, dict.fromkeys([*STATUS_FIELDS, *also]))
        ended = [execution for execution in changed if not execution.is_live]
        journal.save(changed)
        lateness.note_late_endings(ended, now)
        record.write(ended)
        records.note_endings([row for row in ended if row.item is None], now)
        # A lost execution frees nothing yet, but what waits for it as a step must hear of it.
        let_go = _release([row for row in ended if not row.admitted or row.parent_id], now)
        waiting = {row.pk: row for row in changed if row.status == Status.WAITING}
        ended_below = defaultdict(list)
        for execution in ended:
            if execution.parent_id and execution.parent_id not in waiting:
                ended_below[execution.parent_id].append(execution)
        parents = [*waiting.values(), *_waiting_parents(ended_below.keys())]
        changed, also = [*let_go, *_advance(parents, ended_below, now)], ()


def _waiting_parents(ids: Collection[int]) -> list[Execution]:
    """Lock the waiting parents, without reading the steps whose outline this process has cached."""
    remembered = set(filter(outlines.is_remembered, ids))
    parents = _locked_without_steps(remembered) if remembered else []
    if others := set(ids) - remembered:
        parents += _locked_by_id(others)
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
        changed += _skipped(
            {pk: Skip(Reason.DEPENDENCY, why) for pk, why in withdrawn.items()}, now
        )
        if new := steps.drafts_for(moves, now):
            changed += _store(new, now)
        # A parent that does not await what it has just launched may be over already.
        waiting = [
            parent
            for parent, move in moves
            if move.launch and parent.own_status and not parent.task.warn_on_dependency_error
        ]
    return changed
