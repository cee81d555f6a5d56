"""Storing changed tasks in bulk, inside the engine's transaction."""

from collections.abc import Collection, Sequence

from django.utils import timezone

from reports.rules import replace_reports
from scheduler_site import audit
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.parsing.errors import StaleEdit
from scheduler_site.definitions.saving.change import TaskChange
from scheduler_site.definitions.saving.new_secrets import scrub_tasks
from scheduler_site.definitions.saving.revising import revise, tasks_showing
from scheduler_site.definitions.saving.rows import TaskRows
from scheduler_site.definitions.task.export import PHASES, definition_of
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.part_forms import WatchForm
from scheduler_site.definitions.task.stored import StoredTask
from scheduler_site.definitions.task.task_forms import COLUMN_KEYS
from tasks import links
from tasks.db import bulk
from tasks.engine import controls
from tasks.engine.controls import approvals, edits, rescheduling
from tasks.models import Dependency, FanOut, NamedServer, Parameter, Project, Task, Wait, Watch
from tasks.models.project import Actor
from tasks.task_names import ids_by_name

#: The columns that a definition sets. The others, such as a pause, are left as they are.
_DEFINITION_COLUMNS = [
    *COLUMN_KEYS,
    "gates",
    *PHASES,
    *("project", "revision", "type", "config", "config_secrets", "server", "calendar", "launch"),
    *("item_name", "has_needs", "wait_until_time", "wait_until_seconds", "project_day_starts"),
]
_ENGINE_COLUMNS = (
    *("paused_at", "paused_until", "pause_reason", "skip_next_by"),
    *("has_holds", "last_skipped_date"),
)


def write_tasks(changes: Sequence[TaskChange], names: LookupContext) -> None:
    """For tasks that follow another change. Its caller holds the engine's lock already."""
    write_rows([TaskRows(change, names, only_follows=True) for change in changes], names.user)


@edits.changing_due_dates()
def write_rows(rows: Sequence[TaskRows], user: Actor) -> None:
    """Raises StaleEdit if one of the tasks has changed since it was read.

    It goes batch by batch, since PostgreSQL ends a transaction that is idle for long.
    """
    relinked = _touching(rows, "project", "group", "dependencies")
    makers: links.Makers = {}
    for ids in bulk.batches(_stored_ids(relinked)):
        makers |= links.makers(ids)
    for some in bulk.batches(rows):
        _copy_day_starts([each.task for each in some])
        _update_rows([(each.task, each.stored.row) for each in some if each.stored])
        _insert_rows([each.task for each in some if not each.stored])
    for some in bulk.batches(rows):
        _write_parameters(_touching(some, "parameters"))
        _write_watches(_touching(some, "watch"))
        _write_waits(_touching(some, "waits_for"))
        _write_fan_outs(_touching(some, "for_each"))
        _write_named_servers(some)
        _write_links(_touching(some, "group", "dependencies"))
        replace_reports(
            {each.task: each.change.parsed.reports for each in _touching(some, "reports")}
        )
    for ids in bulk.batches(
        each.task.pk for each in relinked if each.stored or each.change.parsed.links
    ):
        links.note_makers(ids, makers, user)
    _write_history(rows)
    scrub_tasks(rows, user)
    for some in bulk.batches(each for each in rows if not each.stored):
        _start(some)
    for some in bulk.batches(each for each in rows if each.stored):
        _reschedule(some)
        edits.tasks_saved([each.task for each in some])
    approvals.review()


@edits.changing_due_dates()
def delete_tasks(tasks: Sequence[StoredTask], user: Actor, rewritten: Collection[int] = ()) -> None:
    """Workflows that lose a step get a revision, except those that are about to be `rewritten`."""
    parents = tasks_showing(Task, [each.row.pk for each in tasks])
    controls.delete([each.row for each in tasks])
    for ids in bulk.batches(each.row.pk for each in tasks):
        Wait.objects.filter(task__in=ids).delete()
        FanOut.objects.filter(task__in=ids).delete()
    revise(parents.difference(rewritten), user)
    audit.record_many(
        user, (("delete", each.row, audit.difference(definition_of(each), {})) for each in tasks)
    )


def _stored_ids(rows: Sequence[TaskRows]) -> list[int]:
    return [each.stored.row.pk for each in rows if each.stored]


def _touching(rows: Sequence[TaskRows], *keys: str) -> list[TaskRows]:
    """Those that change something under one of these keys of the definition."""
    return [each for each in rows if not each.change.keys.isdisjoint(keys)]


def _copy_day_starts(tasks: list[Task]) -> None:
    """Read under the lock, since a project may have changed after its task was checked."""
    projects = Project.objects.filter(pk__in={task.project.pk for task in tasks})
    starts = dict(projects.values_list("pk", "day_starts"))
    for task in tasks:
        task.project_day_starts = starts.get(task.project.pk)


def _update_rows(pairs: list[tuple[Task, Task]]) -> None:
    rows = Task.objects.filter(pk__in=[stored.pk for _task, stored in pairs])
    columns = ("revision", "active", "project_day_starts", *_ENGINE_COLUMNS)
    current = {pk: rest for pk, *rest in rows.values_list("pk", *columns)}
    for task, stored in pairs:
        if current.get(stored.pk, [])[:2] != [stored.revision, stored.active]:
            raise StaleEdit
        task.pk, task.revision = stored.pk, stored.revision + 1
        # If its project's day has changed since, the executions have followed that already.
        stored.project_day_starts = current[stored.pk][2]
        for column, value in zip(_ENGINE_COLUMNS, current[stored.pk][3:], strict=True):
            setattr(task, column, value)
    bulk.update([_with_related_ids(task) for task, _stored in pairs], _DEFINITION_COLUMNS)


def _insert_rows(tasks: list[Task]) -> None:
    now = timezone.now()
    for task in tasks:
        task.created_at = now
    bulk.insert([_with_related_ids(task) for task in tasks])
    ids = ids_by_name([task.name for task in tasks])
    for task in tasks:
        task.pk = ids[task.name]


def _with_related_ids(task: Task) -> Task:
    # `apply` stores a new project, server or calendar after this row is made, so copy their ids.
    task.project, task.server, task.calendar = task.project, task.server, task.calendar
    return task


def _write_parameters(rows: list[TaskRows]) -> None:
    Parameter.objects.filter(task__in=_stored_ids(rows)).delete()
    for each in rows:
        for parameter in each.parameters:
            parameter.task_id = each.task.pk
    bulk.insert([parameter for each in rows for parameter in each.parameters])


def _write_history(rows: Sequence[TaskRows]) -> None:
    now = timezone.now()
    for some in bulk.batches(rows):
        for each in some:
            revision, task = each.revision, each.task
            revision.task_id, revision.number, revision.created_at = task.pk, task.revision, now
        bulk.insert([each.revision for each in some])
        audit.store([(each.audit_entry, each.task) for each in some])


def _start(created: list[TaskRows]) -> None:
    now = timezone.now()
    schedules = []
    for each in created:
        for position, given in enumerate(each.change.parsed.schedules):
            schedules.append(row := edits.new_schedule(each.task, given.rule, now))
            row.position, row.parameters = position, given.parameters
    edits.tasks_created([each.task for each in created], schedules)


def _reschedule(rows: list[TaskRows]) -> None:
    edited = _touching(rows, "schedules")
    rescheduling.replace_schedules(
        {each.stored.row: each.schedules for each in edited if each.stored}
    )
    retimed = _touching(rows, "time_zone", "day_starts", "project", "calendar", "on_closed_day")
    rescheduling.follow_timing([(each.stored.row, each.task) for each in retimed if each.stored])


def _write_watches(rows: list[TaskRows]) -> None:
    Watch.objects.filter(pk__in=_stored_ids([each for each in rows if not each.watch])).delete()
    watches = []
    for each in rows:
        if each.watch:
            each.watch.task_id = each.task.pk
            watches.append(each.watch)
    columns = ["server", *fields_of(WatchForm)]
    Watch.objects.bulk_create(
        watches, update_conflicts=True, unique_fields=["task"], update_fields=columns
    )


def _write_waits(rows: list[TaskRows]) -> None:
    stored = Wait.objects.filter(task__in=_stored_ids(rows))
    # A wait stays with its task if `apply --prune` has just deleted that.
    gone = stored.filter(awaited__deleted_at__isnull=False)
    deleted = {
        (pk, name): awaited
        for pk, name, awaited in gone.values_list("task", "awaited__name", "awaited")
    }
    stored.delete()
    waits = [(each.task, wait, row) for each in rows for wait, row in each.waits]
    awaited = {wait.task for _task, wait, _row in waits if wait.task and not wait.deleted_id}
    ids = ids_by_name(awaited)
    for task, wait, row in waits:
        row.task_id = task.pk
        row.awaited_id = wait.deleted_id or ids.get(wait.task) or deleted.get((task.pk, wait.task))
        if wait.task and not row.awaited_id:
            raise StaleEdit
        # `apply` stores a new server after this row is made, so copy its id.
        row.server = row.server
    bulk.insert([row for _task, _wait, row in waits])


def _write_fan_outs(rows: list[TaskRows]) -> None:
    FanOut.objects.filter(task__in=_stored_ids(rows)).delete()
    for each in rows:
        if each.fan_out:
            each.fan_out.task_id = each.task.pk
    FanOut.objects.bulk_create(each.fan_out for each in rows if each.fan_out)


def _write_named_servers(rows: Sequence[TaskRows]) -> None:
    NamedServer.objects.filter(task__in=_stored_ids(rows)).delete()
    bulk.insert(
        [
            NamedServer(task_id=each.task.pk, field=key, server_id=server.pk)
            for each in rows
            for key, server in each.named_servers.items()
        ]
    )


def _write_links(rows: list[TaskRows]) -> None:
    Dependency.objects.filter(parent__in=_stored_ids(rows)).delete()
    children = {link.child for each in rows for link in each.change.parsed.links}
    ids = ids_by_name(children)
    if len(ids) < len(children):
        raise StaleEdit
    edges = [
        Dependency(parent_id=each.task.pk, child_id=ids[child], kind=kind, position=position)
        for each in rows
        for position, (child, kind) in enumerate(each.change.parsed.links)
    ]
    bulk.insert(edges)
