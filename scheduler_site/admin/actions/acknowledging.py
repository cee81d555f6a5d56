"""Acknowledge for one execution, and the undo of any acknowledgement."""

from collections.abc import Sequence
from functools import partial

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from scheduler_site import operations
from scheduler_site.admin.parts.action_dialog import ActionForm, action_dialog, outcome, tell
from scheduler_site.admin.parts.lookups import execution_for, task_for
from scheduler_site.admin.parts.offers import Offer, Subject
from scheduler_site.templatetags.screens import address
from tasks.db import bulk
from tasks.errors import Refused
from tasks.models import Acknowledgement, Attention, Permission
from tasks.models.project import Actor


def acknowledge(request: HttpRequest, pk: int) -> HttpResponse:
    execution = execution_for(request, pk, Permission.LAUNCH)

    def act(form: ActionForm, dry_run: bool) -> operations.Receipt:
        note = form.cleaned_data["note"]
        return operations.acknowledge_execution(request.user, execution, note, dry_run)

    return action_dialog(
        request,
        ActionForm(request),
        act,
        title=_("Acknowledge %s") % execution,
        intro=_(
            "It leaves the dashboard, and its escalations are dropped. It still counts as not "
            "done, so what waits for it goes on waiting."
        ),
        submit=_("Acknowledge"),
        answer=partial(outcome, undo=address(pk, "admin:unacknowledge_execution")),
    )


def unacknowledge(request: HttpRequest, pk: int) -> HttpResponse:
    execution = execution_for(request, pk, Permission.LAUNCH)

    def act(form: ActionForm, dry_run: bool) -> operations.Receipt:
        note = form.cleaned_data["note"]
        return operations.unacknowledge_execution(request.user, execution, note, dry_run)

    return action_dialog(
        request,
        ActionForm(request),
        act,
        title=_("Put %s back on the dashboard") % execution,
        intro=_("Escalations that were dropped are held again, or sent if their time has come."),
        submit=_("Put it back"),
    )


@require_POST
def undo_batch(request: HttpRequest, pk: int) -> HttpResponse:
    task, batch = task_for(request, pk, Permission.LAUNCH), request.GET.get("batch", "")
    if not (batch.isascii() and batch.isdigit() and len(batch) < 20 and int(batch) < 2**63):
        raise BadRequest("Say which acknowledgement to undo.")
    try:
        return outcome(request, operations.unacknowledge(request.user, task, int(batch)))
    except Refused as refusal:
        return tell(request, str(refusal), "info")


def _with_rows(
    model: type[Attention | Acknowledgement], subjects: Sequence[Subject], user: Actor
) -> list[Subject]:
    by_id = {it.execution.pk: it for it in subjects if it.execution}
    rows = (model.objects.filter(execution_id__in=ids) for ids in bulk.batches(by_id))
    found = {pk for some in rows for pk in some.values_list("execution_id", flat=True)}
    return [subject for pk, subject in by_id.items() if pk in found]


OFFERS = [
    Offer(
        "admin:acknowledge_execution", _("Acknowledge"), "done", 85, partial(_with_rows, Attention)
    ),
    Offer(
        "admin:unacknowledge_execution",
        _("Undo the acknowledgement"),
        "undo",
        86,
        partial(_with_rows, Acknowledgement),
    ),
]
urlpatterns = [
    path("executions/<int:pk>/acknowledge/", acknowledge, name="acknowledge_execution"),
    path("executions/<int:pk>/unacknowledge/", unacknowledge, name="unacknowledge_execution"),
    path("tasks/<int:pk>/unacknowledge/", undo_batch, name="unacknowledge"),
]
