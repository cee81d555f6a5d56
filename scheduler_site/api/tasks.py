"""Reading and saving tasks, in the definition file's shape."""

import json
from typing import Annotated, Any

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from ninja import Body, Field, Header, Query, Router, Schema, Status

from scheduler_site import operations
from scheduler_site.api.bodies import named
from scheduler_site.api.errors import REFUSALS
from scheduler_site.api.paging import Page, Paging
from scheduler_site.definitions.parsing.errors import StaleEdit
from scheduler_site.definitions.parsing.shapes import Definition, quoted
from scheduler_site.definitions.save import Saved, change_task, save_by_name, save_task
from scheduler_site.definitions.saving import dependents
from scheduler_site.definitions.saving.revising import only_switched_since
from scheduler_site.definitions.task.visibility import visible_definition, visible_definitions
from tasks.models import Task

router = Router(tags=["tasks"])

#: nginx answers 502 if all headers together pass 4 KB.
_NOTES_HEADER_BYTES = 2000

IfMatch = Annotated[
    str,
    Header(
        alias="If-Match",
        pattern=r'^(\*|(W/)?"?[0-9]{1,15}"?)?$',
        description="The task's ETag. If it has changed since, nothing is saved.",
    ),
]


class TaskFilter(Paging):
    project: str | None = None
    active: bool | None = None
    tag: str | None = None


class DependentOut(Schema):
    task: str
    use: str = Field(
        description="`wait`, `output`, `condition`, `workflow` (it launches this one) or `step`."
    )


class DependentsOut(Schema):
    items: list[DependentOut]
    notes: list[str] = Field(description="In words, with a count of tasks that you may not view.")


def visible_task(request: HttpRequest, name: str) -> Task:
    task = Task.objects.visible_to(request.user).filter(name=name).first()
    if task is None:
        raise Http404(_("There is no task %s.") % quoted(name))
    return task


@router.get("tasks", response={200: Page[Definition], **REFUSALS})
def list_tasks(request: HttpRequest, query: Query[TaskFilter]) -> object:
    tasks = Task.objects.visible_to(request.user).tagged(query.tag or "")
    tasks = tasks.order_by("name").only("pk")
    if query.project is not None:
        tasks = tasks.filter(project__name=query.project)
    if query.active is not None:
        tasks = tasks.filter(active=query.active)
    return query.page(tasks, lambda page: visible_definitions(page, request.user))


@router.get("tasks/{name}", response={200: Definition, **REFUSALS})
def get_task(request: HttpRequest, response: HttpResponse, name: str) -> object:
    return _definition(request, response, visible_task(request, name))


@router.put("tasks/{name}", response={200: Definition, 201: Definition, **REFUSALS})
def put_task(
    request: HttpRequest,
    response: HttpResponse,
    name: str,
    definition: Body[dict[str, Any]],
    if_match: IfMatch = "",
) -> object:
    """Create the task, or replace its whole definition. A secret that is left out is kept."""
    definition = named(definition, name)
    if not if_match:
        saved = save_by_name(definition, request.user)
    elif task := Task.objects.visible_to(request.user).filter(name=name).first():
        revision = _revision(if_match, task)
        saved = save_task(definition, request.user, task=task, expected_revision=revision)
    else:
        raise StaleEdit(_("There is no task %s to match.") % quoted(name))
    return Status(201 if saved.created else 200, _saved(request, response, saved))


@router.delete("tasks/{name}", response={204: None, **REFUSALS})
def delete_task(request: HttpRequest, response: HttpResponse, name: str) -> object:
    """The header `Dueline-Notes` says what this means for other tasks, as a JSON list."""
    if notes := operations.delete(request.user, [visible_task(request, name)]):
        response["Dueline-Notes"] = _as_header(notes)
    return Status(204, None)


@router.get("tasks/{name}/dependents", response={200: DependentsOut, **REFUSALS})
def get_dependents(request: HttpRequest, name: str) -> object:
    """The tasks that deleting this one would affect."""
    found = dependents.of_tasks([visible_task(request, name)])
    items = [
        {"task": each.owner.name, "use": each.use.key}
        for each in dependents.visible(found, request.user)
    ]
    return {"items": items, "notes": dependents.sentences(found, request.user)}


@router.put("tasks/{name}/schedules", response={200: Definition, **REFUSALS})
def put_schedules(
    request: HttpRequest,
    response: HttpResponse,
    name: str,
    schedules: Body[list[Any]],
    if_match: IfMatch = "",
) -> object:
    """Replace the task's schedules with this list. The permission to schedule is enough."""
    task = visible_task(request, name)
    revision = _revision(if_match, task)
    saved = change_task(task, {"schedules": schedules}, request.user, expected_revision=revision)
    return _saved(request, response, saved)


@router.delete("tasks/{name}/schedules", response={204: None, **REFUSALS})
def delete_schedules(request: HttpRequest, name: str) -> object:
    change_task(visible_task(request, name), {"schedules": []}, request.user)
    return Status(204, None)


def _as_header(notes: list[str]) -> str:
    longest = _NOTES_HEADER_BYTES
    while len(text := json.dumps([Truncator(note).chars(longest) for note in notes])) > (
        _NOTES_HEADER_BYTES
    ):
        longest //= 2
    return text


def _revision(if_match: str, task: Task) -> int | None:
    """The revision that a save must find, from If-Match; None for no check.

    Revisions that only activated or deactivated the task are no conflict, since a program may
    deactivate a task between reading it and saving it.
    """
    if not (digits := if_match.strip('W/"*')):
        return None
    return task.revision if only_switched_since(task, int(digits)) else int(digits)


def _definition(request: HttpRequest, response: HttpResponse, task: Task) -> Definition:
    response["ETag"] = f'"{task.revision}"'
    return visible_definition(task, request.user)


def _saved(request: HttpRequest, response: HttpResponse, saved: Saved) -> Definition:
    notes = {"notes": saved.notes} if saved.notes else {}
    return _definition(request, response, saved.task) | notes
