"""Executions as `dueline history --json` and the API give them."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from django.db.models import Q

from tasks.engine.queries import waits_for
from tasks.models import Execution, Standing, Trigger
from tasks.models.project import Actor
from tasks.models.status import Purpose
from tasks.output_rights import hide_taken_values, outputs_for
from tasks.readers import reword_for


def on_date(day: date) -> Q:
    """Selects the executions of a business date, and the merged skips that reach into it."""
    spans = Standing.objects.filter(date=day, last_due_at__isnull=False)
    return Q(business_date=day) | Q(pk__in=spans.values("execution_id"))


def is_backfill(execution: Execution) -> bool:
    """Also true for a backfill's steps. Version 0.1.0 stored no purpose."""
    return execution.trigger == Trigger.BACKFILL or execution.purpose == Purpose.BACKFILL


def history_rows(
    executions: Sequence[Execution], user: Actor = None, longest_outputs: int | None = None
) -> list[dict[str, Any]]:
    """Executions as JSON data for this user, who may view them. Fetch each `task` with them."""
    waits = waits_for(executions, user)
    outputs = outputs_for(user, executions, longest_outputs)
    hide_taken_values(user, executions)
    reword_for(user, executions)
    return [
        _own_columns(each) | {"waits_for": waits.get(each.pk), "outputs": outputs.get(each.pk)}
        for each in executions
    ]


def _own_columns(execution: Execution) -> dict[str, Any]:
    def moment(at: datetime | None) -> str | None:
        return at.astimezone(execution.task.zone).isoformat() if at else None

    return {
        "id": execution.pk,
        "task": execution.task.name,
        "status": execution.status,
        "reason": execution.reason or None,
        "detail": execution.detail,
        "due_at": moment(execution.due_at),
        "started_at": moment(execution.started_at),
        "finished_at": moment(execution.finished_at),
        "exit_code": execution.exit_code,
        "result": execution.result or None,
        "worker": execution.worker_name or None,
        "parent": execution.parent_id,
        "parameters": execution.parameters,
        "trigger": execution.trigger,
        "launched_by": execution.launched_by or None,
        "phase": execution.phase or None,
        "attempt": execution.attempt,
        "file": execution.file or None,
        "failed_step": execution.failed_step or None,
        # One skip can stand for many due times.
        "last_due_at": moment(execution.last_due_at),
        "skip_count": execution.skip_count,
        "skip_count_is_partial": execution.skip_count_is_partial,
        "business_date": execution.date.isoformat(),
        "item": execution.item,
        "blocked_by": execution.blocked_by,
        "succeeded": execution.has_succeeded,
        "set_ok_by": execution.set_ok_by,
    }
