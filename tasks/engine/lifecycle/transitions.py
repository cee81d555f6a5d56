"""Changes the status of stored executions. `propagation` then follows each change through.

Only the claim and `parking` change a status elsewhere. Every function here runs inside the engine's
transaction, and a result counts only while its worker still owns that attempt.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from tasks.db import bulk
from tasks.details import Detail, TaskRef, wordings
from tasks.engine.days.reading import TaskDay
from tasks.engine.lifecycle import (
    late_results,
    lateness,
    outcomes,
    propagation,
)
from tasks.engine.lifecycle.not_due import no_longer_due
from tasks.engine.lifecycle.propagation import locked, save_and_propagate
from tasks.engine.queue import drafts, journal
from tasks.engine.queue.admission import Admission, Skip
from tasks.models import Attempt, Execution, Reason, Status, Task
from tasks.models.status import SUCCESSES, Phase
from tasks.runtime.results import Result


def enqueue(new: Sequence[Execution], now: datetime) -> None:
    """Admit and store drafts. Each gets its `pk`, unless it is merged into an earlier skip."""
    save_and_propagate(propagation.store(new, now), now)
    lateness.expect_steps(new)


def finish(results: Sequence[Result], now: datetime) -> None:
    """Apply the attempts' results, and store all that follows: retries, steps and reports."""
    executions = {
        row.pk: row for row in propagation.locked_by_id([result.execution_id for result in results])
    }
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
        else:
            _take_late_result(execution, result, now)
    of_attempt = [*outcomes.OUTCOME_FIELDS, *outcomes.INPUT_FIELDS, "is_needed"]
    save_and_propagate(changed, now, also=of_attempt)


def reconsider(ids: Collection[int], now: datetime, go_first: bool = False) -> None:
    """Put queued executions through the gates again, since what they wait for has changed."""
    admitting = Admission(now)
    admitting.admit(ids, go_first)
    save_and_propagate(propagation.skip(admitting.skips, now), now)


def skip_as_asked(ids: Collection[int], why: Detail, now: datetime) -> None:
    """End queued executions as `not_needed`, whatever they wait for. What follows them goes on."""
    for some in bulk.batches(ids):
        skips = dict.fromkeys(some, Skip(Reason.NOT_NEEDED, why, Phase.SKIP))
        save_and_propagate(propagation.skip(skips, now), now)


def follow_edits(task_ids: Collection[int], now: datetime) -> None:
    """Ask the gates again about all that edits of these tasks, or of pools, concern."""
    admitting = Admission(now)
    admitting.after_edits(task_ids)
    save_and_propagate(propagation.skip(admitting.skips, now), now)


def launch_without(were_due: Collection[TaskDay], now: datetime) -> None:
    """Launch what starts when ready, and lacked only such work, if that is no longer due."""
    save_and_propagate(propagation.let_go([], now, no_longer_due(were_due)), now)


def release(ended: Sequence[Execution], now: datetime) -> None:
    """Let go what waits for executions whose endings are stored and recorded already."""
    save_and_propagate(propagation.let_go(ended, now), now)


def time_out_waits(timed_out: Mapping[Execution, Detail], now: datetime) -> None:
    for execution, why in timed_out.items():
        execution.change_status(Status.TIMEOUT, now)
        execution.own_status, execution.phase = Status.TIMEOUT, Phase.WAIT
        execution.coded_detail = why
    save_and_propagate(list(timed_out), now)


def stop(executions: Iterable[Execution], by: str, now: datetime) -> None:
    """Stop the executions. A running one is only marked: its worker ends it, and reports."""
    _stop(executions, by, wordings.STOPPED(by=by), now)


def reject(waiter: Execution, by: str, why: Detail, now: datetime) -> None:
    _stop([waiter], by, why, now)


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
    save_and_propagate(list(executions), now)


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
    # The worker may not be following these yet, but another has started them.
    adopted = Attempt.objects.filter(execution__in=[row.pk for row in owned]).exclude(
        adopted_at=None
    )
    begun = {*started, *adopted.values_list("execution", "number")}
    taken_back = [row for row in owned if (row.pk, row.attempt) not in begun]
    unclaim(taken_back, now)
    return taken_back


def unclaim(taken_back: Sequence[Execution], now: datetime) -> None:
    """Put claimed executions back in the queue. Their attempts must not have begun."""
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
    save_and_propagate(stopped, now)
    reconsider([row.pk for row in taken_back if _must_pass_again(row)], now)


def _must_pass_again(unclaimed: Execution) -> bool:
    """Since the claim it may have been held or skipped, or what it waits for launched again."""
    task = unclaimed.task
    return not unclaimed.attempt and bool(
        task.has_needs or task.has_holds or task.last_skipped_date
    )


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
        if execution.status == Status.QUEUED or execution.is_running_outside:
            execution.change_status(Status.STOPPED, now)
            execution.coded_detail = why
        else:
            journal.note_event(execution, why, now)
    save_and_propagate(changed, now)
    release_lost(released, now)


def _take_late_result(execution: Execution, result: Result, now: datetime) -> None:
    was_awaited = late_results.stop_awaiting(execution, result)
    if result.status == Status.LOST:
        is_over = was_awaited and not result.may_be_running and execution.attempt == result.attempt
        if is_over and execution.status == Status.LOST and not execution.set_ok_by:
            late_results.explain_loss(execution, result)
            release_lost([execution], now)
        return
    # What has been set to OK stays so, since other work has gone on from there.
    is_settled = execution.status != Status.LOST or execution.set_ok_by
    if is_settled or execution.attempt != result.attempt:
        late_results.correct_earlier_attempt(execution, result, now)
    elif outcomes.ran_as_group(execution) or result.phase == Phase.FOR_EACH:
        # A group's attempt only asks for its members, and those were never launched.
        release_lost([execution], now)
    else:
        late_results.correct_execution(execution, result, now)
        release([execution], now)
