"""What an attempt's result makes of its execution: a retry, a wait for its steps, or its end.

These functions change the object that they are given. `transitions` saves it.
"""

from dataclasses import fields
from datetime import datetime, timedelta

from dueline import Failure
from servers.models import Server
from servers.ssh.script import GONE_AFTER_SECONDS
from tasks.actions.external import is_external
from tasks.details import Detail, old_text, wordings
from tasks.details.sentences import QUOTED_VALUE
from tasks.engine.lifecycle import items, outlines, steps, workflow
from tasks.engine.lifecycle.handlers import plan_for_next_try
from tasks.engine.queue import drafts, journal
from tasks.models import Execution, Reason, Status, SystemSettings
from tasks.models.status import NOT_NEEDED_PHASES, Phase
from tasks.models.worker import REPEAT_DELAY
from tasks.output_rights import outputs_behind
from tasks.runtime.results import AttemptInputs, Result
from tasks.wakeup import wake_workers

MAX_REPEATS = 3

INPUT_FIELDS = [field.name for field in fields(AttemptInputs)]
#: The fields that a `Result` and an `Execution` have in common.
OUTCOME_FIELDS = ["phase", "exit_code", "result", "result_format", "output_bytes", "outputs"]


def detail_of(result: Result, task_id: int) -> Detail:
    outputs = outputs_behind(result.execution_id) if QUOTED_VALUE.search(result.detail) else []
    return Detail.quoting(task_id, result.detail, result.detail_without_settings, outputs)


def copy_result(execution: Execution, result: Result) -> None:
    execution.coded_detail = detail_of(result, execution.task_id)
    for name in OUTCOME_FIELDS:
        setattr(execution, name, getattr(result, name))
    if "own" in execution.resume_plan:
        execution.outputs = execution.resume_plan.get("outputs", {}).get(str(execution.task_id))
    if result.inputs:
        for name in INPUT_FIELDS:
            setattr(execution, name, getattr(result.inputs, name))


def after_attempt(execution: Execution, result: Result) -> None:
    task, at = execution.task, result.finished_at
    outlines.forget(execution.pk)
    # A dead worker has not said how far it got. The result that is made up for it has no inputs.
    is_phase_known = result.status != Status.LOST or result.inputs
    if task.only_if and is_phase_known and result.phase != Phase.ONLY_IF:
        execution.is_needed = True
    if result.status == Status.LOST:
        _lose(execution, result)
    elif execution.lost_attempts and (result.status, result.phase) == (
        Status.SKIPPED,
        Phase.ONLY_IF,
    ):
        _stay_lost(execution, at)
    elif result.phase == Phase.FOR_EACH and result.status == Status.OK:
        _fan_out(execution, at)
    elif (
        ran_as_group(execution)
        and result.status == Status.OK
        and "own" not in execution.resume_plan
    ):
        execution.change_status(Status.WAITING)
        execution.expires_at = at + timedelta(seconds=task.timeout) if task.timeout else None
    else:
        _after_own_work(execution, result.status, at, result.may_retry)


def after_steps(parent: Execution, verdict: workflow.Verdict, now: datetime) -> None:
    """Apply the verdict on a parent whose members, or awaited dependencies, have all ended."""
    is_stopped = verdict.status == Status.STOPPED and parent.stopped_by
    parent.coded_detail = _who_stopped(parent) if is_stopped else verdict.detail
    parent.failed_step = verdict.failed_step
    if verdict.status == Status.SKIPPED:
        drafts.turn_into_skip(parent, Reason.NOT_NEEDED, parent.coded_detail, now)
    elif parent.own_status:
        parent.change_status(verdict.status, now)
    elif workflow.has_items(parent):
        # Each item has had the task's retries.
        _after_own_work(parent, items.collect_outputs(parent, verdict.status), now, may_retry=False)
    else:
        _after_own_work(parent, verdict.status, now)


def end_as_stopped(execution: Execution, at: datetime) -> None:
    execution.change_status(Status.STOPPED, at)
    execution.coded_detail = _who_stopped(execution)


def ran_as_group(execution: Execution) -> bool:
    """Whether the attempt ran as a group. An edit may have changed the task's type since."""
    is_edited = execution.revision != execution.task.revision
    return workflow.has_members(execution) if is_edited else execution.task.is_group


def calls_for_retry(execution: Execution, status: str) -> bool:
    """Whether own work that has ended in this status gets another attempt."""
    task = execution.task
    if status == Status.SKIPPED and execution.phase in NOT_NEEDED_PHASES:
        return False
    if is_external(task.type):
        return False
    has_tries_left = task.active and execution.attempt - execution.lost_attempts <= task.retries
    return has_tries_left and status in (Status.ERROR, Status.TIMEOUT, Status.SKIPPED)


def skip_for_conditions(execution: Execution, at: datetime) -> None:
    reason = Reason.NOT_NEEDED if execution.phase in NOT_NEEDED_PHASES else Reason.CONDITION
    drafts.turn_into_skip(execution, reason, execution.coded_detail, at)


def _fan_out(parent: Execution, at: datetime) -> None:
    try:
        listed = items.as_steps(parent)
    except Failure as failure:
        parent.coded_detail = Detail.of(str(failure))
        _after_own_work(parent, Status.ERROR, at, may_retry=False)
        return
    if not listed:
        parent.coded_detail = Detail.of("It has no items.")
        _after_own_work(parent, Status.SKIPPED, at)
        return
    parent.steps, parent.phase = [*listed, *parent.steps], ""
    parent.save(update_fields=["steps"])
    parent.change_status(Status.WAITING)


def _after_own_work(
    execution: Execution, status: str, at: datetime, may_retry: bool = True
) -> None:
    task = execution.task
    if execution.stopped_by and status == Status.STOPPED:
        execution.coded_detail = _who_stopped(execution)
    journal.end_attempt(execution, status, at)
    execution.expires_at = None
    if may_retry and calls_for_retry(execution, status):
        if execution.stopped_by:
            end_as_stopped(execution, at)
        else:
            _try_again(execution, at, timedelta(seconds=task.retry_delay))
        return
    execution.own_status = status
    if workflow.launches_dependencies(execution):
        execution.change_status(Status.WAITING)
    elif status == Status.SKIPPED:
        skip_for_conditions(execution, at)
    elif execution.stopped_by and execution.steps:
        # A stop that came too late for the execution's own work still keeps its steps from running.
        end_as_stopped(execution, at)
    else:
        execution.change_status(status, at)


def _lose(execution: Execution, result: Result) -> None:
    task, at = execution.task, result.finished_at
    journal.end_attempt(execution, Status.LOST, at)
    repeats = task.repeatable and task.active and execution.lost_attempts < MAX_REPEATS
    if repeats and result.may_retry and not execution.stopped_by:
        execution.lost_attempts += 1
        _try_again(execution, at, _repeat_delay(execution) * result.may_be_running)
        return
    execution.own_status = Status.LOST
    execution.change_status(Status.LOST, at)
    if result.may_be_running and not execution.stopped_by:
        # The execution keeps its turn and its locks for as long as its processes could be running.
        timeout = SystemSettings.load().timeout if task.timeout is None else task.timeout
        started = execution.attempt_started_at or at
        execution.admitted = True
        execution.expires_at = started + timedelta(seconds=timeout) if timeout else None
        if execution.item is not None:
            items.keep_locks(execution)


def _stay_lost(execution: Execution, at: datetime) -> None:
    """The lost attempt may itself have made `only_if` unmet, and left its work half done."""
    journal.end_attempt(execution, Status.SKIPPED, at)
    why = "An attempt was lost, and was not repeated because only_if is unmet now."
    execution.coded_detail = Detail.of(why, execution.coded_detail)
    execution.own_status = Status.LOST
    execution.change_status(Status.LOST, at)


def _repeat_delay(execution: Execution) -> timedelta:
    """Long enough for the lost attempt's processes to have been ended."""
    over_ssh = Server.objects.filter(pk=execution.server_id or 0, type=Server.Type.SSH).exists()
    return timedelta(seconds=GONE_AFTER_SECONDS) if over_ssh else REPEAT_DELAY


def _try_again(execution: Execution, at: datetime, delay: timedelta) -> None:
    if execution.status == Status.WAITING:
        execution.resume_plan = plan_for_next_try(execution)
        execution.save(update_fields=["resume_plan"])
    if execution.revision != execution.task.revision:
        # The task was edited during this attempt, and the next one runs the new definition.
        steps.follow_definitions([execution])
        queue_fields = drafts.queue_fields(execution.task, execution.target, execution.item)
        for name, value in queue_fields.items():
            setattr(execution, name, value)
        execution.save(update_fields=list(queue_fields))
    execution.change_status(Status.QUEUED)
    execution.failed_step = ""
    execution.not_before = at + delay if delay else None
    wake_workers()


def _who_stopped(execution: Execution) -> Detail:
    stops = execution.events.filter(
        code__in=[wordings.STOPPED.code, wordings.STOPPED_BY_TIMEOUT.code]
    )
    if event := stops.first():
        return event.coded_detail
    # Version 0.1.0 writes no event.
    return old_text.parse(f"Stopped by {execution.stopped_by}.", execution.task_id)
