"""Revisions for changes that reach a task's definition from outside an edit of it.

Without one, such a change would appear under the name of whoever edits the task next.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise

from django.contrib.auth.models import User
from django.db.models import F, Model
from django.utils import timezone

from calendars.models import Calendar
from scheduler_site.definitions.task.export import definition_of
from scheduler_site.definitions.task.stored import load_tasks
from servers.models import Server
from tasks.access import name_of
from tasks.db import bulk
from tasks.models import NamedServer, Project, Revision, Task
from tasks.models.project import Actor

#: The columns through which a task's definition shows the name of a row of each kind.
_SHOWN_THROUGH: dict[type[Model], tuple[str, ...]] = {
    Task: ("dependencies__child",),
    Project: ("project",),
    Calendar: ("calendar",),
    Server: (
        "server",
        "watch__server",
        "waits__server",
        "reports__server",
        "named_servers__server",
    ),
    User: ("reports__users",),
}


def revise(task_ids: Iterable[int], user: Actor) -> None:
    """Store each task's present definition as a new revision, in the engine's transaction."""
    author, now = name_of(user), timezone.now()
    for some in bulk.batches(task_ids):
        tasks = Task.objects.filter(pk__in=some)
        tasks.update(revision=F("revision") + 1)
        bulk.insert(
            [
                Revision(
                    task_id=stored.row.pk,
                    number=stored.row.revision,
                    definition=definition_of(stored),
                    author=author,
                    changes_work=False,
                    created_at=now,
                )
                for stored in load_tasks(tasks).values()
            ]
        )


def tasks_showing(kind: type[Model], ids: Iterable[int]) -> set[int]:
    """The tasks in whose definitions these rows' names appear."""
    return {
        task_id
        for some in bulk.batches(ids)
        for column in _SHOWN_THROUGH[kind]
        for task_id in Task.objects.filter(**{f"{column}__in": some}).values_list("pk", flat=True)
    }


@contextmanager
def tasks_that_show(instances: Iterable[Model], user: Actor) -> Iterator[None]:
    """Rename or delete these inside it, and the tasks that show their names get a revision."""
    earlier = [
        (type(each), each.pk, _name(type(each), each.pk), tasks_showing(type(each), [each.pk]))
        for each in instances
        if each.pk and type(each) in _SHOWN_THROUGH
    ]
    yield
    changed = [
        (kind, pk, ids) for kind, pk, name, ids in earlier if ids and _name(kind, pk) != name
    ]
    _rename_in_settings([pk for kind, pk, _ids in changed if kind is Server])
    revise({task_id for _kind, _pk, ids in changed for task_id in ids}, user)


def _rename_in_settings(server_ids: list[int]) -> None:
    namings = NamedServer.objects.filter(server__in=server_ids)
    for task_id, key, name in namings.values_list("task", "field", "server__name"):
        task = Task.objects.filter(pk=task_id)
        task.update(config=task.values_list("config", flat=True).get() | {key: name})


def only_switched_since(task: Task, number: int) -> bool:
    """Whether each revision after this one did no more than activate or deactivate the task."""
    if number > task.revision:
        return False
    definitions = list(
        task.revisions.filter(number__gte=number)
        .order_by("number")
        .values_list("definition", flat=True)
    )
    return len(definitions) == task.revision - number + 1 and all(
        old != new and old | {"active": None} == new | {"active": None}
        for old, new in pairwise(definitions)
    )


def _name(kind: type[Model], pk: int) -> str:
    return str(kind._default_manager.filter(pk=pk).first() or "")
