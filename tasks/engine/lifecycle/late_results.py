"""A result from a worker that was given up for dead. It corrects the record, and starts nothing."""

from datetime import datetime

from tasks.details import Detail, storage, wordings
from tasks.engine.days import record
from tasks.engine.lifecycle import outcomes, records, workflow
from tasks.engine.queue import journal
from tasks.models import Attempt, Execution, Status
from tasks.runtime.results import Result


def stop_awaiting(execution: Execution, result: Result) -> bool:
    """True if the result is what a keeper had of a lost attempt. Its spool is not needed now."""
    rows = execution.attempts.filter(number=result.attempt, worker_id=result.worker_id)
    return bool(rows.filter(place=Attempt.Place.KEEPER).update(place=None))


def explain_loss(execution: Execution, result: Result) -> None:
    """The execution stays lost, but its keeper has told why, or that its work never began."""
    execution.coded_detail = outcomes.detail_of(result, execution.task_id)
    told = {"detail": execution.detail, "detail_codes": execution.detail_codes}
    execution.save(update_fields=list(told))
    execution.attempts.filter(number=result.attempt).update(**told)


def correct_earlier_attempt(execution: Execution, result: Result, now: datetime) -> None:
    """Correct only the lost attempt's row: the execution has moved on, and stays as it is."""
    text, codes = storage.encode(outcomes.detail_of(result, execution.task_id))
    lost = execution.attempts.filter(number=result.attempt, status=Status.LOST)
    if lost.update(
        status=result.status, detail=text, detail_codes=codes, exit_code=result.exit_code
    ):
        journal.note_event(execution, wordings.ATTEMPT_CORRECTED(number=result.attempt), now)
        journal.save([execution])


def correct_execution(execution: Execution, result: Result, now: datetime) -> None:
    """Replace the status `lost` with the result of the attempt that was lost."""
    at = result.finished_at
    counts = execution.item is None
    if counts:
        records.tally([(execution, -1)])
    outcomes.copy_result(execution, result)
    journal.end_attempt(execution, result.status, at)
    journal.note_event(execution, wordings.ATTEMPT_CORRECTED(number=result.attempt), now)
    execution.change_status(result.status, at)
    execution.own_status, execution.expires_at = result.status, None
    execution.coded_detail = Detail.of(execution.coded_detail, wordings.RESULT_WAS_LATE())
    if result.status == Status.SKIPPED:
        outcomes.skip_for_conditions(execution, at)
    if (execution.has_succeeded or execution.is_not_needed) and workflow.calls_for_dependencies(
        execution
    ):
        first = workflow.task_of(execution.steps[0])
        not_launched = wordings.STEPS_NOT_LAUNCHED(path=[first])
        execution.failed_step = first.name
        execution.coded_detail = Detail.of(execution.coded_detail, not_launched)
    execution.save()
    journal.save([execution])
    if counts:
        records.tally([(execution, 1)])
        record.write([execution])
        records.note_correction(execution)
