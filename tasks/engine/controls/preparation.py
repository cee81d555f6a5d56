"""Adds to a task's spec what differs between its executions: an item's server, and the calendar.

Attempts that need neither cost no query.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from calendars.days import Days, load_days
from servers.models import Server
from tasks import access, plugins, values
from tasks.engine.lifecycle.specs import server_spec
from tasks.models import Dependency, Execution, Parameter, Project, Task
from tasks.runtime.resolution import parameters_of, source_text
from tasks.runtime.spec import ClaimedAttempt, RunSpec

_DATE_TYPES = (Parameter.Type.DATE.value, Parameter.Type.DATETIME.value)


def prepare(
    claimed: Sequence[Execution], specs: Mapping[int, RunSpec]
) -> list[tuple[ClaimedAttempt, RunSpec]]:
    """Each claimed attempt, with the spec to run it by. `specs` are by task."""
    pairs = [(ClaimedAttempt.of(row), specs[row.task_id]) for row in claimed]
    calendars = _calendars([attempt.pk for attempt, spec in pairs if _counts_days(attempt, spec)])
    items = _for_items([(attempt, spec) for attempt, spec in pairs if attempt.item is not None])
    prepared = []
    for attempt, shared in pairs:
        spec = items.get(attempt.pk, shared)
        if attempt.pk in calendars:
            spec = replace(spec, calendar=calendars[attempt.pk])
        prepared.append((attempt, spec))
    return prepared


def _counts_days(attempt: ClaimedAttempt, spec: RunSpec) -> bool:
    task = spec.task
    names = (
        name
        for entries in (task.only_if, task.preconditions, task.postconditions)
        for entry in entries
        for name in entry
    )
    conditions = filter(None, (plugins.conditions().get(name) for name in names))
    return any(condition.needs_calendar for condition in conditions) or any(
        each.type in _DATE_TYPES and values.counts_workdays(source_text(each, attempt)[0])
        for each in parameters_of(spec, attempt)
    )


def _calendars(execution_ids: Sequence[int]) -> dict[int, Days]:
    """By execution: its task's calendar, else that of its nearest ancestor that has one."""
    if not execution_ids:
        return {}
    chains = _tasks_upwards(execution_ids)
    tasks = Task.with_deleted.filter(pk__in={pk for chain in chains.values() for pk in chain})
    calendar_ids = dict(tasks.values_list("pk", "calendar"))
    days = load_days(calendar_ids.values())
    own = {pk: days[calendar] for pk, calendar in calendar_ids.items() if calendar in days}
    return {
        pk: next((own[each] for each in chain if each in own), Days())
        for pk, chain in chains.items()
    }


def _tasks_upwards(execution_ids: Sequence[int]) -> dict[int, list[int]]:
    """By execution: the ids of its task and of its ancestors' tasks, nearest first."""
    rows = Execution.objects.filter(pk__in=execution_ids).only("lineage")
    chains = {row.pk: [row.pk, *reversed(row.ancestor_ids)] for row in rows}
    involved = Execution.objects.filter(pk__in={pk for chain in chains.values() for pk in chain})
    tasks = {
        row.pk: [row.task_id, *_tasks_above_original(row)]
        for row in involved.only("task", "origin_id", "origin_path")
    }
    return {
        pk: [task for each in chain for task in tasks.get(each, ())] for pk, chain in chains.items()
    }


def _tasks_above_original(execution: Execution) -> list[int]:
    """A step that is run again stands alone, but must count days as it did in its workflow."""
    if not execution.origin_path:
        return []
    path = [int(key.split()[1]) for key in execution.origin_path]
    original = Execution.objects.filter(pk=execution.origin_id or 0).values_list("task", flat=True)
    # If the original has been pruned, the workflows that have this step stand in for it.
    edges = Dependency.objects.filter(child=path[0]).order_by("pk")
    return [*reversed(path[:-1]), *(original or edges.values_list("parent", flat=True))]


def _for_items(items: Sequence[tuple[ClaimedAttempt, RunSpec]]) -> dict[int, RunSpec]:
    if not items:
        return {}
    # The parent of items that are servers records their pattern as its address.
    rows = Execution.objects.filter(pk__in=[attempt.pk for attempt, _spec in items])
    named_servers = rows.filter(parent__server_id=None, parent__server_address__gt="")
    are_servers = set(named_servers.values_list("pk", flat=True))
    specs = {}
    for attempt, spec in items:
        fan_out = spec.task.fan_out
        if fan_out and fan_out.servers:
            specs[attempt.pk] = _on_server(attempt.item or "", fan_out.servers, spec)
        elif not fan_out or attempt.pk in are_servers:
            refusal = "An edit has removed the for_each that this item is of. Nothing was run."
            specs[attempt.pk] = replace(spec, server=None, refusal=refusal)
    return specs


def _on_server(name: str, pattern: str, spec: RunSpec) -> RunSpec:
    server = Server.objects.filter(name=name, type="ssh").first()
    project = Project.objects.filter(name=spec.task.project).first()
    is_meant = re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name)
    if not (server and project and is_meant):
        refusal = f"{name} is no longer one of the task's SSH servers. Nothing was run."
        return replace(spec, server=None, refusal=refusal)
    is_granted = access.granted_servers(project).filter(pk=server.pk).exists()
    return replace(spec, server=server_spec(server, project, is_granted))
