"""Storing changed tasks in bulk, inside the engine's transaction."""

from collections.abc import Sequence
from typing import Any

from django.utils import timezone
from tasks.engine.bulk import batches

from reports.rules import replace_reports
from scheduler_site import audit
from scheduler_site.definitions.change import TaskChange
from scheduler_site.definitions.cleaning import fields_of
from scheduler_site.definitions.draft import Draft
from scheduler_site.definitions.errors import StaleEdit
from scheduler_site.definitions.export import PHASES, definition_of
from scheduler_site.definitions.part_forms import WatchForm
from scheduler_site.definitions.task_forms import TaskForm
from tasks.access import name_of
from tasks.engine import controls, edits
from tasks.models import Dependency, Parameter, Revision, Schedule, Task, Watch
from tasks.models.project import Actor

_BATCH = 500
#: What a definition decides. The other columns, such as a pause, are left as they are.
_DEFINED = [
    *fields_of(TaskForm),
    *PHASES,
    *("project", "revision", "type", "config", "config_secrets", "server", "calendar", "launch"),
]
_KEPT = ("paused_at", "paused_until", "pause_reason", "skip_next_by")
_TIMING_KEYS = {"time_zone", "calendar", "on_closed_day"}


def write_tasks(changes: Sequence[TaskChange], user: Actor) -> None:
    """StaleEdit if one of them has changed since it was read."""
    if not changes:
        return
    _write_rows(changes)
    _write_parameters([change for change in changes if "parameters" in change.keys])
    _write_schedules([change for change in changes if "schedules" in change.keys])
    _write_watches([change for change in changes if "watch" in change.keys])
    _write_links([change for change in changes if change.keys & {"group", "dependencies"}])
    replace_reports(
        {each.draft.task: each.draft.reports for each in changes if "reports" in each.keys}
    )
    Revision.objects.bulk_create(
        Revision(
            task_id=change.draft.task.pk,
            number=change.draft.task.revision,
            definition=change.definition,
            author=name_of(user),
        )
        for change in changes
    )
    audit.record_many(
        user,
        (
            ("update" if each.stored else "create", each.draft.task, each.difference)
            for each in changes
        ),
    )
    for ids in batches(_stored_ids([each for each in changes if each.keys & _TIMING_KEYS])):
        edits.restart_schedules(list(ids))
    edits.tasks_saved([change.draft.task for change in changes])


def delete_tasks(drafts: Sequence[Draft], user: Actor) -> None:
    controls.delete([draft.task for draft in drafts])
    audit.record_many(
        user,
        (("delete", draft.task, audit.difference(definition_of(draft), {})) for draft in drafts),
    )


def _stored_ids(changes: Sequence[TaskChange]) -> list[int]:
    return [change.stored.task.pk for change in changes if change.stored]


def _write_rows(changes: Sequence[TaskChange]) -> None:
    current = {
        task_id: columns
        for ids in batches(_stored_ids(changes))
        for task_id, *columns in Task.objects.filter(pk__in=ids).values_list(
            "pk", "revision", "active", *_KEPT
        )
    }
    for change in changes:
        if change.stored:
            task, stored = change.draft.task, change.stored.task
            if current.get(stored.pk, [])[:2] != [stored.revision, stored.active]:
                raise StaleEdit
            task.pk, task.revision = stored.pk, stored.revision + 1
            for column, value in zip(_KEPT, current[stored.pk][2:], strict=True):
                setattr(task, column, value)
    _upsert(Task, [change.draft.task for change in changes if change.stored], _DEFINED)
    created = [change.draft.task for change in changes if not change.stored]
    Task.objects.bulk_create(created, batch_size=_BATCH)


def _upsert(model: Any, rows: Sequence[Any], columns: list[str]) -> None:
    """Several times faster than bulk_update."""
    model.objects.bulk_create(
        rows, _BATCH, update_conflicts=True, unique_fields=["pk"], update_fields=columns
    )


def _write_parameters(changes: list[TaskChange]) -> None:
    for ids in batches(_stored_ids(changes)):
        Parameter.objects.filter(task__in=ids).delete()
    for change in changes:
        for position, parameter in enumerate(change.draft.parameters):
            parameter.task_id, parameter.position = change.draft.task.pk, position
    Parameter.objects.bulk_create(
        [parameter for change in changes for parameter in change.draft.parameters], _BATCH
    )


def _write_schedules(changes: list[TaskChange]) -> None:
    """A rule that did not change keeps its row, and with it how far it has been planned."""
    now = timezone.now()
    kept, created, gone = [], [], []
    for change in changes:
        stored = {row.pk: row for row in change.stored.schedules} if change.stored else {}
        for position, given in enumerate(change.draft.schedules):
            if given.pk:
                kept.append(row := stored.pop(given.pk))
            else:
                created.append(row := edits.new_schedule(change.draft.task, given.rule, now))
            row.position, row.parameters = position, given.parameters
        gone += stored
    for ids in batches(gone):
        Schedule.objects.filter(pk__in=ids).delete()
    _upsert(Schedule, kept, ["position", "parameters"])
    Schedule.objects.bulk_create(created, _BATCH)


def _write_watches(changes: list[TaskChange]) -> None:
    for ids in batches(_stored_ids([change for change in changes if not change.draft.watch])):
        Watch.objects.filter(pk__in=ids).delete()
    watches = []
    for change in changes:
        if watch := change.draft.watch:
            watch.task_id = change.draft.task.pk
            watches.append(watch)
    _upsert(Watch, watches, ["server", *fields_of(WatchForm)])


def _write_links(changes: list[TaskChange]) -> None:
    for ids in batches(_stored_ids(changes)):
        Dependency.objects.filter(parent__in=ids).delete()
    children = list({link.child for change in changes for link in change.draft.links})
    task_ids = {
        name: task_id
        for names in batches(children)
        for name, task_id in Task.objects.filter(name__in=names).values_list("name", "pk")
    }
    if len(task_ids) < len(children):
        raise StaleEdit
    Dependency.objects.bulk_create(
        [
            Dependency(
                parent_id=change.draft.task.pk,
                child_id=task_ids[child],
                kind=kind,
                position=position,
            )
            for change in changes
            for position, (child, kind) in enumerate(change.draft.links)
        ],
        _BATCH,
    )
