"""Tells the failures that are only waits which ran out from those of work that was tried."""

from collections.abc import Sequence

from tasks.db import bulk
from tasks.models import Execution, Status
from tasks.models.attention import cause_of
from tasks.models.execution import is_below
from tasks.models.status import FAILURES, Phase


def causes_of(ended: Sequence[Execution]) -> dict[int, str]:
    """By id, the cause of each execution that timed out in its wait, or has only such failures."""
    causes = {row.pk: _cause(row) for row in ended if _has_waited_in_vain(row)}
    named = {
        row: failure.values["execution"]
        for row in ended
        if (failure := row.failure) and failure.values.get("status") == Status.TIMEOUT
        if "execution" in failure.values
    }
    for workflows in bulk.batches(named):
        steps = Execution.objects.light().in_bulk([named[row] for row in workflows])
        for workflow in workflows:
            step = steps.get(named[workflow])
            if step and _has_waited_in_vain(step) and not _has_other_failure(workflow):
                causes[workflow.pk] = _cause(step)
    return causes


def _has_waited_in_vain(execution: Execution) -> bool:
    return execution.status == Status.TIMEOUT and execution.phase == Phase.WAIT


def _cause(timed_out: Execution) -> str:
    return timed_out.coded_detail.cause or cause_of(timed_out.task_id, timed_out.date)


def _has_other_failure(workflow: Execution) -> bool:
    below = Execution.objects.filter(is_below(workflow))
    failed = below.filter(status__in=FAILURES, failed_step="", set_ok_by=None)
    return failed.exclude(phase=Phase.WAIT).exists()
