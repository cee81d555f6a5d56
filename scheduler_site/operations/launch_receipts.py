"""Receipts and dry runs for launching, resuming and stopping.

The functions in `executions.py` do the work and audit it. Callers that act on many executions use
them directly, and so spare the search for the effect.
"""

from collections.abc import Callable
from datetime import datetime

from django.utils.translation import gettext as _

from scheduler_site.operations import executions
from scheduler_site.operations.acting import acting
from scheduler_site.operations.receipts import Receipt
from tasks.details import wordings
from tasks.engine.controls import resuming_from, rivals
from tasks.models import Execution, Task
from tasks.models.project import Actor


def launch_with_receipt(
    user: Actor,
    task: Task,
    launch: Callable[[], Execution],
    dry_run: bool = False,
    seen_at: datetime | None = None,
) -> Receipt:
    """`launch` calls `launch`, `run_again` or `resume` for this task or one of its executions.

    `seen_at` is when the user's dialog was opened. Work that was launched since is refused.
    """
    # Programs launch in bursts, so a real launch must not read the whole queue twice.
    with acting(user, "launch", task, dry_run=dry_run, only_new=not dry_run) as act:
        execution = launch()
        message = _("Launched execution %d.") % execution.pk
        if not act.is_new(execution):
            return act.repeated(message, execution.launched_by, execution.created_at, execution)
        rivals.refuse_if_overtaken(execution, seen_at)
        if dry_run and execution.task.dependencies.exists():
            act.remark(resuming_from.what_runs_in(execution))
        if dry_run and not execution.resumed_from_id:
            act.remark(rivals.earlier_success(execution))
        return act.tell(message, execution)


def stop_with_receipt(
    user: Actor, execution: Execution, note: str = "", dry_run: bool = False
) -> Receipt:
    with acting(user, "stop", execution.task, note, dry_run) as act:
        message = _("Asked execution %(id)d of %(task)s to stop.")
        message %= {"id": execution.pk, "task": execution.task.name}
        stopping = Execution.objects.live().filter(pk=execution.pk).exclude(stopped_by="")
        if by := stopping.values_list("stopped_by", flat=True).first():
            told = execution.events.filter(code=wordings.STOPPED.code).last()
            # A group's timeout stops its members too, and names a task that may be hidden.
            if told:
                return act.repeated(message, by, told.at, execution)
        executions.stop(user, execution, act.note)
        return act.tell(message, execution)
