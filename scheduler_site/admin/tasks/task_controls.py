"""The buttons that act on one task or on a selection."""

from contextlib import suppress

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from scheduler_site import operations, passing_over
from scheduler_site.admin.parts.action_dialog import tell, undo_address
from scheduler_site.admin.parts.buttons import button
from scheduler_site.admin.parts.dialog_forms import DialogForm, PauseForm
from scheduler_site.admin.parts.lookups import selected_tasks, task_for
from scheduler_site.admin.parts.pages import dialog, go_to, way_back
from scheduler_site.admin.parts.refusals import showing_refusals
from scheduler_site.definitions.saving import dependents
from tasks import access
from tasks.engine.queries import passed_over
from tasks.errors import Refused
from tasks.models import Acknowledgement, Execution, Permission, Task


def _named(tasks: list[Task]) -> str:
    return tasks[0].name if len(tasks) == 1 else _("%d tasks") % len(tasks)


def _selection(request: HttpRequest, permission: str) -> list[Task]:
    tasks = selected_tasks(request)
    access.require(request.user, permission, *{task.project_id for task in tasks})
    return tasks


@button
def set_active(request: HttpRequest, active: bool) -> None:
    tasks = selected_tasks(request)
    if active and "with_steps" in request.GET:
        tasks += passed_over(tasks).steps
    operations.set_active(request.user, tasks, active)
    text = _("Activated %s.") if active else _("Deactivated %s.")
    messages.success(request, text % _named(tasks))
    if active and (warning := passing_over.in_words(passed_over(tasks))):
        messages.warning(request, warning)


@button
def unpause(request: HttpRequest) -> None:
    tasks = selected_tasks(request)
    operations.unpause(request.user, tasks)
    messages.success(request, _("No due time of %s is held back any more.") % _named(tasks))


@require_POST
def acknowledge(request: HttpRequest) -> HttpResponse:
    tasks = selected_tasks(request)
    batch = operations.acknowledge(request.user, tasks)
    kept = Acknowledgement.objects.filter(batch=batch).first()
    undo = undo_address(kept.task_id, batch) if kept else ""
    return tell(request, _("Acknowledged %s.") % _named(tasks), "good", undo)


@button
def acknowledge_undelivered(request: HttpRequest) -> None:
    messages.success(request, operations.acknowledge_reports(request.user, selected_tasks(request)))


@button
def skip_next(request: HttpRequest, pk: int) -> None:
    operations.skip_next(request.user, task_for(request, pk))


@button
def stop(request: HttpRequest) -> None:
    tasks = _selection(request, Permission.LAUNCH)
    # Stopping a `for_each` stops its items.
    live = Execution.objects.live().without_items().filter(task__in=tasks)
    # Newest first, so that stopping an execution does not let the next queued one start.
    for execution in live.light().select_related("task").order_by("-pk"):
        with suppress(Refused):
            operations.stop(request.user, execution)
    messages.success(request, _("Stopping what runs or is queued of %s.") % _named(tasks))


def pause(request: HttpRequest) -> HttpResponse:
    tasks = _selection(request, Permission.LAUNCH)
    form = PauseForm(request)
    if form.is_valid():
        with showing_refusals(form):
            operations.pause(request.user, tasks, **form.cleaned_data)
            messages.success(request, _("Paused %s.") % _named(tasks))
            return go_to(request, way_back(request))
    context = {"title": _("Pause %s") % _named(tasks), "form": form, "tasks": tasks}
    return dialog(request, "pause", context)


def delete(request: HttpRequest) -> HttpResponse:
    tasks = _selection(request, Permission.EDIT)
    form = DialogForm(request)
    if form.is_valid():
        with showing_refusals(form):
            operations.delete(request.user, tasks)
            messages.success(request, _("Deleted %s.") % _named(tasks))
            from_its_page = reverse("admin:task", args=[tasks[0].pk]) in way_back(request)
            return go_to(request, reverse("admin:tasks") if from_its_page else way_back(request))
    context = {
        "title": _("Delete %s?") % _named(tasks),
        "form": form,
        "tasks": tasks,
        "warnings": dependents.sentences(dependents.of_tasks(tasks), request.user),
    }
    return dialog(request, "delete", context)
