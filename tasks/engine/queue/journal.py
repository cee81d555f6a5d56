"""Writes an execution's history: its events, and how its attempts ended.

Both collect in `Execution.unsaved_history` while the engine decides, and `save` stores a batch.
"""

from collections.abc import Iterable
from datetime import datetime

from tasks.db import bulk
from tasks.db.new_rows import new_row
from tasks.details import Detail
from tasks.models import Attempt, Execution, ExecutionEvent

_ATTEMPT_KEY = ("execution", "number", "worker_id")
_ATTEMPT_ENDING = (
    *("status", "phase", "detail", "detail_codes"),
    *("exit_code", "output_offset", "finished_at"),
    # An attempt that has ended has no place and no memo.
    *("place", "memo"),
)


def note_event(execution: Execution, detail: Detail, at: datetime) -> None:
    execution.unsaved_history.extend(
        ExecutionEvent(execution_id=execution.pk, at=at, code=code, values=values)
        for code, values in detail.sentences
    )


def end_attempt(execution: Execution, status: str, at: datetime) -> None:
    """Note the end of the latest attempt. The execution must already hold its outcome."""
    execution.unsaved_history.append(latest_attempt(execution, status, at))


def latest_attempt(execution: Execution, status: str, finished_at: datetime | None) -> Attempt:
    """An unsaved `Attempt`, made from the execution's own copy of its latest attempt."""
    return new_row(
        Attempt,
        execution_id=execution.pk,
        number=execution.attempt,
        worker_id=execution.worker_id,
        worker_name=execution.worker_name,
        started_at=execution.attempt_started_at,
        status=status,
        phase=execution.phase,
        detail=execution.detail,
        detail_codes=execution.detail_codes,
        exit_code=execution.exit_code,
        output_offset=execution.output_bytes,
        finished_at=finished_at,
    )


def save(executions: Iterable[Execution]) -> None:
    rows = []
    for execution in executions:
        rows += execution.unsaved_history
        execution.unsaved_history.clear()
    # An attempt that a worker of version 0.1.0 claimed has no row yet.
    bulk.upsert([row for row in rows if isinstance(row, Attempt)], _ATTEMPT_KEY, _ATTEMPT_ENDING)
    bulk.insert([row for row in rows if isinstance(row, ExecutionEvent)])
