"""Start, Run again, Resume and Stop."""

from collections.abc import Callable
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from scheduler_site import operations
from scheduler_site.admin.parts.buttons import button
from scheduler_site.admin.parts.dialog_forms import VARIABLE, LaunchForm, ResumeForm, VariablesForm
from scheduler_site.admin.parts.lookups import execution_for, task_for
from scheduler_site.admin.parts.pages import dialog, go_to
from scheduler_site.admin.parts.refusals import showing_refusals
from scheduler_site.admin.parts.task_dates import failed_dates
from scheduler_site.operations.executions import InvalidDate
from tasks.models import Execution, Permission, Status
from tasks.models.status import FAILURES
from tasks.models.task import GROUP

MAX_STEPS_OFFERED = 50


def _ask_and_launch(
    request: HttpRequest,
    template: str,
    form: VariablesForm,
    context: dict[str, Any],
    act: Callable[[], Execution],
) -> HttpResponse:
    if form.is_valid():
        with showing_refusals(form, VARIABLE):
            try:
                return go_to(request, reverse("admin:execution", args=[act().pk]))
            except InvalidDate as error:
                form.add_error("date", error.messages)
    return dialog(request, template, context | {"form": form})


def launch(request: HttpRequest, pk: int) -> HttpResponse:
    task = task_for(request, pk, Permission.LAUNCH)
    form = LaunchForm(request, task)

    def act() -> Execution:
        key, day = form.cleaned_data["request_key"], form.cleaned_data["date"]
        return operations.launch(request.user, task, form.given(), request_key=key, date=day)

    title = _("Launch %s") % task.name
    context = {"title": title, "task": task, "failed_dates": failed_dates(task)}
    return _ask_and_launch(request, "launch", form, context, act)


def run_again(request: HttpRequest, pk: int) -> HttpResponse:
    earlier = execution_for(request, pk, Permission.LAUNCH)
    form = VariablesForm(request, earlier.task, earlier)

    def act() -> Execution:
        key = form.cleaned_data["request_key"]
        return operations.run_again(request.user, earlier, form.given(), request_key=key)

    context = {"title": _("Run %s again") % earlier.task.name, "earlier": earlier}
    return _ask_and_launch(request, "launch", form, context, act)


def resume(request: HttpRequest, pk: int) -> HttpResponse:
    root_id = execution_for(request, pk).root_id or pk
    root = execution_for(request, root_id, Permission.LAUNCH)
    unfinished = _unfinished_steps(request, root)
    latest = {(step.parent_id, step.step): step for step in unfinished[:MAX_STEPS_OFFERED]}
    form = ResumeForm(request, root, list(latest.values()))

    def act() -> Execution:
        return operations.resume(request.user, root, form.given(), form.done())

    context = {
        "title": _("Resume %s") % root.task.name,
        "earlier": root,
        "not_offered": max(unfinished.count() - MAX_STEPS_OFFERED, 0),
    }
    return _ask_and_launch(request, "resume", form, context, act)


def _unfinished_steps(request: HttpRequest, root: Execution) -> QuerySet[Execution]:
    """The steps whose own work can be marked as done, and then such items.

    A group has no work but its members', nor a `for_each` but its items'.
    """
    items = Execution.objects.filter(parent=OuterRef("pk"), item__isnull=False)
    steps = (
        Execution.objects.visible_to(request.user)
        .filter(Q(pk=root.pk) | Q(root=root))
        .filter(Q(status__in=[*FAILURES, Status.STOPPED]) | Q(reason="condition"))
        .exclude(task__type=GROUP)
        .exclude(own_status=Status.OK)
        .exclude(Exists(items))
    )
    ordered = steps.alias(is_item=Q(item__isnull=False)).order_by("is_item", "pk")
    return ordered.light().select_related("task")


@button
def stop(request: HttpRequest, pk: int) -> None:
    operations.stop(request.user, execution_for(request, pk))
