"""The calendar in which an execution counts workdays."""

from collections.abc import Collection

from calendars.days import Days, load_days
from tasks.models import Dependency, Execution, Task


def calendars_of(execution_ids: Collection[int]) -> dict[int, Days]:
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


def _tasks_upwards(execution_ids: Collection[int]) -> dict[int, list[int]]:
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
