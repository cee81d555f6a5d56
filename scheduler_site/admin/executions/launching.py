"""Start, Run again, Resume and Stop."""

from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from scheduler_site import operations
from scheduler_site.admin.parts.action_dialog import ActionForm, action_dialog, outcome
from scheduler_site.admin.parts.dialog_forms import VARIABLE, LaunchForm, ResumeForm, VariablesForm
from scheduler_site.admin.parts.lookups import execution_for, task_for
from scheduler_site.admin.parts.pages import go_to, way_back
from scheduler_site.admin.parts.task_dates import failed_dates
from scheduler_site.operations.executions import InvalidDate
from scheduler_site.templatetags.screens import clock
from tasks.models import Execution, Permission, Status, Task
from tasks.models.status import FAILURES
from tasks.models.task import GROUP

MAX_STEPS_OFFERED = 50


Form = TypeVar("Form", bound=VariablesForm)


def _ask_and_launch(
    request: HttpRequest,
    task: Task,
    form: Form,
    launch: Callable[[Form], Execution],
    **context: Any,
) -> HttpResponse:
    def act(form: Form, dry_run: bool) -> operations.Receipt:
        try:
            return operations.launch_with_receipt(
                request.user, task, lambda: launch(form), dry_run, form.cleaned_data["seen_at"]
            )
        except ValidationError as error:
            if isinstance(error, InvalidDate) or not hasattr(error, "error_dict"):
                raise
            fields = {name: VARIABLE + name for name in error.error_dict}
            raise ValidationError(
                {
                    field if field in form.fields else name: error.error_dict[name]
                    for name, field in fields.items()
                }
            ) from error

    return action_dialog(request, form, act, answer=_follow, **context)


def _follow(request: HttpRequest, receipt: operations.Receipt) -> HttpResponse:
    """Open the new execution, unless the button is on a page that watches the whole night."""
    page = urlsplit(way_back(request)).path
    is_on_one = page.startswith((reverse("admin:tasks"), "/executions/"))
    if receipt.execution is None or ("HX-Current-URL" in request.headers and not is_on_one):
        return outcome(request, receipt)
    if receipt.is_repeat:
        messages.info(request, str(receipt))
    return go_to(request, reverse("admin:execution", args=[receipt.execution.pk]))


def launch(request: HttpRequest, pk: int) -> HttpResponse:
    task = task_for(request, pk, Permission.LAUNCH)

    def act(form: LaunchForm) -> Execution:
        key, day, note = (form.cleaned_data[name] for name in ("request_key", "date", "note"))
        return operations.launch(request.user, task, form.given(), None, key, day, note)

    return _ask_and_launch(
        request,
        task,
        LaunchForm(request, task),
        act,
        template="launch",
        title=_("Launch %s") % task.name,
        submit=_("Launch"),
        intro=Truncator(task.description).chars(300),
        failed_dates=failed_dates(task),
    )


def run_again(request: HttpRequest, pk: int) -> HttpResponse:
    earlier = execution_for(request, pk, Permission.LAUNCH)

    def act(form: VariablesForm) -> Execution:
        key, note = form.cleaned_data["request_key"], form.cleaned_data["note"]
        return operations.run_again(request.user, earlier, form.given(), key, note)

    return _ask_and_launch(
        request,
        earlier.task,
        VariablesForm(request, earlier.task, earlier),
        act,
        title=_("Run %s again") % earlier.task.name,
        submit=_("Launch"),
        intro=_("With the same due time, %s, and today's definition.") % clock(earlier.due_at),
    )


def resume(request: HttpRequest, pk: int) -> HttpResponse:
    root_id = execution_for(request, pk).root_id or pk
    root = execution_for(request, root_id, Permission.LAUNCH)
    unfinished = _unfinished_steps(request, root)
    latest = {(step.parent_id, step.step): step for step in unfinished[:MAX_STEPS_OFFERED]}

    def act(form: ResumeForm) -> Execution:
        note = form.cleaned_data["note"]
        return operations.resume(request.user, root, form.given(), form.done(), note)

    return _ask_and_launch(
        request,
        root.task,
        ResumeForm(request, root, list(latest.values())),
        act,
        template="resume",
        title=_("Resume %s") % root.task.name,
        submit=_("Resume"),
        earlier=root,
        not_offered=max(unfinished.count() - MAX_STEPS_OFFERED, 0),
    )


def _unfinished_steps(request: HttpRequest, root: Execution) -> QuerySet[Execution]:
    """The steps whose own work can be marked as done, and then such items.

    A group has no work but its members', nor a `for_each` but its items'.
    """
    items = Execution.objects.filter(parent=OuterRef("pk"), item__isnull=False)
    steps = (
        Execution.objects.visible_to(request.user)
        .filter(Q(pk=root.pk) | Q(root=root))
        .filter(Q(status__in=[*FAILURES, Status.STOPPED]) | Q(reason="condition"))
        .filter(set_ok_by=None)
        .exclude(parent_attempt=0)
        .exclude(task__type=GROUP)
        .exclude(own_status=Status.OK)
        .exclude(Exists(items))
    )
    ordered = steps.alias(is_item=Q(item__isnull=False)).order_by("is_item", "pk")
    return ordered.light().select_related("task")


def stop(request: HttpRequest, pk: int) -> HttpResponse:
    execution = execution_for(request, pk, Permission.LAUNCH)

    def act(form: ActionForm, dry_run: bool) -> operations.Receipt:
        note = form.cleaned_data["note"]
        return operations.stop_with_receipt(request.user, execution, note, dry_run)

    return action_dialog(
        request,
        ActionForm(request),
        act,
        title=_("Stop %s") % execution,
        intro=_("Its steps are stopped too. What waits for its success goes on waiting."),
        submit=_("Stop"),
        is_dangerous=True,
    )
