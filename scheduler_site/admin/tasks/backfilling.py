"""The Backfill dialog."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from scheduler_site import operations
from scheduler_site.admin.parts.action_dialog import note_field
from scheduler_site.admin.parts.dialog_forms import DialogForm
from scheduler_site.admin.parts.filters import IdField
from scheduler_site.admin.parts.lookups import task_for
from scheduler_site.admin.parts.moments import MomentField
from scheduler_site.admin.parts.pages import dialog, go_to
from scheduler_site.admin.parts.refusals import showing_refusals
from tasks.db.lock import engine_transaction
from tasks.models import Permission, Task, Trigger


class BackfillForm(DialogForm):
    start = MomentField(label=gettext_lazy("From"))
    end = MomentField(label=gettext_lazy("Until"))
    missing = forms.BooleanField(
        label=gettext_lazy("Only the due times that are known not to have succeeded"),
        required=False,
        initial=True,
    )
    note = note_field()
    #: The range whose count was shown, and the task's newest execution at that moment.
    counted = forms.CharField(widget=forms.HiddenInput, required=False)
    newest = IdField(required=False)

    def __init__(self, request: HttpRequest, task: Task) -> None:
        super().__init__(request)
        for field in self.fields.values():
            if isinstance(field, MomentField):
                field.zone = task.zone


def backfill(request: HttpRequest, pk: int) -> HttpResponse:
    """A range is counted first, and launched when the same range is sent again."""
    task = task_for(request, pk, Permission.LAUNCH)
    form = BackfillForm(request, task)
    context: dict[str, Any] = {"title": _("Backfill %s") % task.name, "form": form, "task": task}
    if form.is_valid():
        start, end = form.cleaned_data["start"], form.cleaned_data["end"]
        missing = form.cleaned_data["missing"]
        span = f"{start.isoformat()}/{end.isoformat()}/{missing}"
        with showing_refusals(form):
            if form.cleaned_data["counted"] == span:
                _backfill_once(request, task, form)
                return go_to(request, reverse("admin:task", args=[pk]))
            survey = operations.backfill_survey(request.user, task, start, end)
            times = survey.missing if missing else survey.due_times
            newest = task.executions.order_by("-pk").values_list("pk", flat=True).first()
            context |= {"times": times, "survey": survey, "counted": span, "newest": newest or 0}
    return dialog(request, "backfill", context)


def _backfill_once(request: HttpRequest, task: Task, form: BackfillForm) -> None:
    start, end, newest = (form.cleaned_data[name] for name in ("start", "end", "newest"))
    since_the_count = task.executions.filter(pk__gt=newest or 0, trigger=Trigger.BACKFILL)
    with engine_transaction():
        if not (earlier := since_the_count.filter(due_at__range=(start, end)).light().first()):
            missing, note = form.cleaned_data["missing"], form.cleaned_data["note"]
            count = len(operations.backfill(request.user, task, start, end, missing, note))
            messages.success(request, _("Executions queued: %d.") % count)
        else:
            text = _("This range has just been backfilled by %s, and is not again.")
            messages.info(request, text % earlier.launched_by)
