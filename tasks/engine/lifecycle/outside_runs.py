"""Starts and ends the executions of outside jobs, as a claim and a result do for others.

Their attempts have no worker. Every function here runs inside the engine's transaction.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta

from django.db.models import F
from django.utils.translation import gettext_noop as _

from calendars.zones import format_moment
from tasks.details import Detail, Wording
from tasks.engine.lifecycle import outcomes, propagation, records, steps
from tasks.engine.queue import journal
from tasks.engine.queue.admission import Admission
from tasks.models import Execution, Ping, Status, SystemSettings, TaskState
from tasks.models.status import Phase
from tasks.runtime.results import Result

CORRECTED = Wording("timeout_corrected", _("A late ping corrects its timeout of {time}."))
MUST_END = Wording("ping_must_end", _("The job has started, and has until {time} to end."))

_ATTEMPT_FIELDS = ("attempt", "started_at", "attempt_started_at", "revision", "worker_id")


def start(execution: Execution, at: datetime, now: datetime) -> None:
    task = execution.task
    _begin_attempt(execution)
    execution.started_at, execution.attempt_started_at = execution.started_at or at, at
    timeout = SystemSettings.load().timeout if task.timeout is None else task.timeout
    execution.expires_at = at + timedelta(seconds=timeout) if timeout else None
    if execution.expires_at:
        must_end = MUST_END(time=format_moment(execution.expires_at, task.zone))
        journal.note_event(execution, must_end, at)
    propagation.save_and_propagate([execution], now, also=_ATTEMPT_FIELDS)


def end(execution: Execution, ping: Ping, now: datetime) -> None:
    status, why = Status.OK, ""
    if ping.kind == Ping.Kind.FAIL:
        status = Status.ERROR
        why = (
            f"The job reported {f'exit code {ping.exit_code}' if ping.exit_code else 'a failure'}."
        )
    if execution.started_at is None:
        execution.started_at = execution.attempt_started_at = ping.at
    _end(execution, status, why, ping.at, ping.exit_code)
    _store([execution], now)


def time_out(overdue: Mapping[Execution, str], now: datetime) -> None:
    for execution, why in overdue.items():
        _end(execution, Status.TIMEOUT, why, now)
    _store(list(overdue), now)


def can_be_reopened(timed_out: Execution) -> bool:
    """Whether nothing has gone on from its timeout, as a workflow or a dependency would have."""
    is_alone = not (timed_out.parent_id or Execution.objects.filter(root=timed_out).exists())
    is_unpinged = (timed_out.status, timed_out.phase) == (Status.TIMEOUT, Phase.EXECUTE)
    return is_unpinged and is_alone and not timed_out.set_ok_by


def reopen(timed_out: Execution, now: datetime) -> None:
    """Queue it again for a late ping. Its attention stays until it has succeeded."""
    records.tally([(timed_out, -1)])
    when = format_moment(timed_out.finished_at or now, timed_out.task.zone)
    journal.note_event(timed_out, CORRECTED(time=when), now)
    timed_out.attempts.all().delete()
    timed_out.change_status(Status.QUEUED)
    timed_out.finished_at, timed_out.attempt, timed_out.coded_detail = None, 0, Detail()
    timed_out.own_status = timed_out.phase = ""
    steps.list_steps([timed_out])
    timed_out.save()
    journal.save([timed_out])
    admitting = Admission(now)
    admitting.after_launches([timed_out])
    propagation.save_and_propagate(propagation.skip(admitting.skips, now), now)


def _begin_attempt(execution: Execution) -> None:
    execution.change_status(Status.RUNNING)
    execution.attempt += 1
    execution.revision, execution.worker_id = execution.task.revision, None
    execution.not_before, execution.phase, execution.coded_detail = None, "", Detail()


def _end(
    execution: Execution, status: str, why: str, at: datetime, exit_code: int | None = None
) -> None:
    if execution.status == Status.QUEUED:
        _begin_attempt(execution)
    if status != Status.OK and execution.events.filter(code=CORRECTED.code).exists():
        # Its timeout has been counted as a failure already.
        counted = TaskState.objects.filter(pk=execution.task_id, failure_streak__gt=0)
        counted.update(failure_streak=F("failure_streak") - 1)
    result = Result(
        execution.pk,
        execution.attempt,
        worker_id=0,
        status=status,
        finished_at=at,
        phase=Phase.EXECUTE,
        detail=why,
        exit_code=exit_code,
        output_bytes=execution.output_bytes,
        may_retry=False,
    )
    outcomes.copy_result(execution, result)
    outcomes.after_attempt(execution, result)


def _store(ended: list[Execution], now: datetime) -> None:
    propagation.save_and_propagate(ended, now, also=[*_ATTEMPT_FIELDS, *outcomes.OUTCOME_FIELDS])
