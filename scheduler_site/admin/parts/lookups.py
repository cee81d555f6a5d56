"""Looks up the task or execution in a URL. Whatever the user may not view gives a 404."""

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from tasks import access
from tasks.models import Execution, Permission, Task

MAX_SELECTED = 1000


def is_id(text: str) -> bool:
    """Whether the text is a number that fits an id column. Any other text would fail the query."""
    return text.isascii() and text.isdigit() and len(text) < 19


def task_for(request: HttpRequest, pk: int, permission: str = Permission.VIEW) -> Task:
    task = get_object_or_404(Task.objects.visible_to(request.user).select_related("state"), pk=pk)
    access.require(request.user, permission, task.project_id)
    return task


def execution_for(request: HttpRequest, pk: int, permission: str = Permission.VIEW) -> Execution:
    executions = Execution.objects.visible_to(request.user).defer(
        "result", "given", "secret_values", "taken_outputs"
    )
    execution = get_object_or_404(executions.select_related("task__state"), pk=pk)
    access.require(request.user, permission, execution.task.project_id)
    return execution


def selected_tasks(request: HttpRequest) -> list[Task]:
    """The tasks in the request's `task` values; a 404 unless the user may view them all."""
    given = (request.POST if request.method == "POST" else request.GET).getlist("task")
    if not 0 < len(given) <= MAX_SELECTED:
        raise BadRequest(f"Select from 1 to {MAX_SELECTED} tasks.")
    if not all(map(is_id, given)):
        raise Http404
    ids = set(map(int, given))
    tasks = list(Task.objects.visible_to(request.user).filter(pk__in=ids).order_by("name"))
    if len(tasks) < len(ids):
        raise Http404
    return tasks
