"""Reading stored tasks into the same plain values that a definition is parsed into."""

from collections import defaultdict
from dataclasses import dataclass, field, fields
from itertools import groupby
from typing import Any

from django.db.models import QuerySet, prefetch_related_objects

from reports.rules import stored_rules
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.task.parsed import (
    Link,
    ParsedFanOut,
    ParsedParameter,
    ParsedSchedule,
    ParsedTask,
    ParsedWait,
    ParsedWatch,
    WaitEntry,
)
from scheduler_site.definitions.task.part_forms import WatchForm
from scheduler_site.definitions.task.task_forms import COLUMN_KEYS
from tasks.db import bulk
from tasks.models import Dependency, FanOut, Parameter, Schedule, Task, Wait, Watch


@dataclass(kw_only=True)
class StoredTask(ParsedTask):
    """The rows are there for what no definition holds, such as ids and how far each is planned."""

    #: With its project, server and calendar loaded.
    row: Task
    schedule_rows: list[Schedule] = field(default_factory=list)


def load_tasks(tasks: QuerySet[Task]) -> dict[str, StoredTask]:
    """By name, in a few queries for each batch of tasks."""
    rows = list(tasks)
    if not rows:
        return {}
    # In batches, because SQLite refuses a prefetch of 1,000 foreign keys.
    for batch in bulk.batches(rows):
        prefetch_related_objects(batch, "project", "server", "calendar")
    by_id = {row.pk: without_parts(row) for row in rows}
    ids = tasks.values("pk")
    parameters = defaultdict(list)
    columns = (each.name for each in fields(ParsedParameter))
    for task_id, *values in Parameter.objects.filter(task__in=ids).values_list("task", *columns):
        parameters[task_id].append(ParsedParameter(*values))
    schedules = defaultdict(list)
    for schedule in Schedule.objects.filter(task__in=ids):
        schedules[schedule.task_id].append(schedule)
    watches = {}
    keys = fields_of(WatchForm)
    for watch in Watch.objects.filter(task__in=ids).values("task", "server__name", *keys):
        settings = {key: watch[key] for key in keys}
        watches[watch["task"]] = ParsedWatch(server=watch["server__name"] or "", **settings)
    reports = stored_rules(rows)
    links = defaultdict(list)
    edges = Dependency.objects.filter(parent__in=ids)
    for parent_id, child, kind in edges.values_list("parent_id", "child__name", "kind"):
        links[parent_id].append(Link(child, kind))
    # Most tasks have neither, and then cost no query.
    waits = load_waits(ids) if any(row.has_needs for row in rows) else {}
    fan_outs = _load_fan_outs(ids) if any(row.item_name for row in rows) else {}
    for task_id, stored in by_id.items():
        stored.waits, stored.fan_out = waits.get(task_id, []), fan_outs.get(task_id)
        stored.parameters = parameters[task_id]
        stored.schedule_rows = schedules[task_id]
        stored.schedules = [
            ParsedSchedule(each.rule, each.parameters, each.pk) for each in stored.schedule_rows
        ]
        stored.watch = watches.get(task_id)
        stored.reports = reports.get(stored.row, [])
        stored.links = links[task_id]
    return {stored.name: stored for stored in by_id.values()}


def load_task(task: Task) -> StoredTask | None:
    """The task as it is stored now, or None if it has been deleted."""
    return next(iter(load_tasks(Task.objects.filter(pk=task.pk)).values()), None)


def load_waits(task_ids: QuerySet[Task, Any]) -> dict[int, list[WaitEntry]]:
    """By the id of the waiter."""
    rows = (
        Wait.objects.filter(task__in=task_ids)
        .order_by("task", "entry", "pk")
        .values_list(
            *("task", "entry", "awaited", "awaited__name", "awaited__deleted_at", "server__name"),
            *("ends", "date", "if_not_due", "count", "file", "settle"),
        )
    )
    found = defaultdict(list)
    for (task_id, _entry), group in groupby(rows, key=lambda row: row[:2]):
        found[task_id].append(tuple(_wait(*row[2:]) for row in group))
    return found


def _wait(
    awaited_id: int | None, name: str | None, deleted_at: object, server: str | None, *rest: Any
) -> ParsedWait:
    ends, date, if_not_due, count, file, settle = rest
    # A worker of 0.1.0 may have cleared a deleted task's row away, and its name with it.
    deleted_id = awaited_id if deleted_at or name is None else None
    name = name or (f"(deleted task {deleted_id})" if deleted_id else "")
    return ParsedWait(name, ends, date, if_not_due, count, file, server or "", settle, deleted_id)


def _load_fan_outs(task_ids: QuerySet[Task, Any]) -> dict[int, ParsedFanOut]:
    columns = [each.name for each in fields(ParsedFanOut) if each.name != "item_name"]
    rows = FanOut.objects.filter(task__in=task_ids).values_list("task", "task__item_name", *columns)
    return {task_id: ParsedFanOut(*values) for task_id, *values in rows}


def without_parts(row: Task) -> StoredTask:
    """Only what the task's own row holds, which is all that is left of a deleted task."""
    return StoredTask(
        options={key: getattr(row, key) for key in COLUMN_KEYS},
        gates=row.gates or {},
        project=row.project.name,
        type=row.type,
        config=row.config,
        config_secrets=row.config_secrets,
        server=row.server.name if row.server else "",
        calendar=row.calendar.name if row.calendar else "",
        launch=row.launch,
        preconditions=row.preconditions,
        postconditions=row.postconditions,
        only_if=row.only_if,
        wait_until=row.wait_until_seconds or row.wait_until_time,
        row=row,
    )
