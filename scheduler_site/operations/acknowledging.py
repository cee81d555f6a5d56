"""Acknowledging one execution, and undoing any acknowledgement."""

from collections.abc import Iterable
from typing import TypeVar

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from scheduler_site.operations.acting import Act, acting
from scheduler_site.operations.receipts import Receipt
from tasks import access
from tasks.engine.controls import acknowledging
from tasks.errors import Refused
from tasks.models import Acknowledgement, Attention, Execution, Permission, Task
from tasks.models.project import Actor

Row = TypeVar("Row", Attention, Acknowledgement)


def acknowledge_execution(
    user: Actor, execution: Execution, note: str = "", dry_run: bool = False
) -> Receipt:
    with acting(user, "acknowledge", execution.task, note, dry_run, only_new=True) as act:
        meant = _meant(user, execution)
        if rows := _launchable(user, acknowledging.rows_of(meant)):
            acknowledging.acknowledge_rows(rows, act.by, act.note)
            return act.did(_("Acknowledged %s.") % meant, meant, date=str(meant.date))
        if earlier := _kept_for(meant).first():
            return act.repeated(_("%s is acknowledged.") % meant, earlier.by, earlier.at, meant)
        raise Refused(_("Execution %d needs no attention.") % meant.pk)


def unacknowledge_execution(
    user: Actor, execution: Execution, note: str = "", dry_run: bool = False
) -> Receipt:
    """Also brings back the rows that were acknowledged together with it."""
    with acting(user, "unacknowledge", execution.task, note, dry_run, only_new=True) as act:
        meant = _meant(user, execution)
        if latest := _kept_for(meant).first():
            return _undo(user, act, latest.batch, meant)
        undone = meant.events.filter(code=acknowledging.REOPENED.code).last()
        if undone and Attention.objects.filter(execution_id=meant.pk).exists():
            message = _("%s is back on the dashboard.") % meant
            return act.repeated(message, undone.values["by"], undone.at, meant)
        raise Refused(_("Execution %d is not acknowledged.") % meant.pk)


def unacknowledge(user: Actor, task: Task, batch: int) -> Receipt:
    """Undo one press of Acknowledge. `task` is one of those that it was for."""
    with acting(user, "unacknowledge", task, only_new=True) as act:
        if not Acknowledgement.objects.filter(batch=batch, task=task).exists():
            raise Refused(_("That has been undone already."))
        return _undo(user, act, batch, None)


def _undo(user: Actor, act: Act, batch: int, execution: Execution | None) -> Receipt:
    kept = _launchable(user, Acknowledgement.objects.filter(batch=batch).select_related("task"))
    if not acknowledging.undo(kept, act.by, act.note):
        raise Refused(
            _("Nothing comes back: it has been put right since, or a newer row tells of it.")
        )
    return act.did(_("It is back on the dashboard."), execution)


def _meant(user: Actor, execution: Execution) -> Execution:
    meant = acknowledging.meant_by(execution)
    access.require(user, Permission.LAUNCH, meant.task.project_id)
    return meant


def _kept_for(execution: Execution) -> QuerySet[Acknowledgement]:
    return Acknowledgement.objects.filter(execution_id=execution.pk).order_by("-at")


def _launchable(user: Actor, rows: Iterable[Row]) -> list[Row]:
    """Steps and waiters in a project where the user may not launch are left as they are."""
    projects = set(access.projects_where(user, Permission.LAUNCH).values_list("pk", flat=True))
    return [row for row in rows if row.task.project_id in projects]
