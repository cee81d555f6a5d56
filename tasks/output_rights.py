"""Outputs need the permission to view output, and so do the parameters and items made of them."""

from collections.abc import Collection, Iterable

from django.db.models import Q, TextField
from django.db.models.functions import Cast, Length
from django.utils.translation import gettext as _

from tasks import walks
from tasks.db import bulk
from tasks.models import Dependency, Execution, FanOut, Parameter, Permission, Task
from tasks.models.project import Actor, is_administrator

Outputs = dict[str, str]


def outputs_for(
    user: Actor, executions: Collection[Execution], longest: int | None = None
) -> dict[int, Outputs]:
    """By execution's id, the outputs that the user may view, unless their JSON is too long."""
    rows = Execution.objects.visible_to(user, Permission.VIEW_OUTPUT)
    if longest is not None:
        sized = rows.alias(size=Length(Cast("outputs", TextField())))
        rows = sized.filter(Q(outputs__isnull=True) | Q(size__lte=longest))
    return {
        pk: outputs or {}
        for ids in bulk.batches([execution.pk for execution in executions])
        for pk, outputs in rows.filter(pk__in=ids).values_list("pk", "outputs")
    }


def outputs_behind(execution_id: int) -> list[str]:
    """The outputs that the execution has read or may have inherited, each as TASK.OUTPUT."""
    found = Execution.objects.filter(pk=execution_id).only("lineage", "origin_id")
    rows = Execution.objects.filter(pk__in=[pk for row in found for pk in _givers_of(row)])
    taken = rows.values_list("taken_outputs", flat=True)
    return sorted({reference for each in taken for reference in each or ()})


def _givers_of(execution: Execution) -> set[int]:
    return {execution.pk, *execution.ancestor_ids, execution.origin_id or execution.pk}


def hide_items(user: Actor, executions: Collection[Execution]) -> None:
    """Hide, in place, the items that are lines of such outputs. Do not save them afterwards."""
    for execution in _with_hidden_items(user, executions):
        execution.item = _("(hidden)")


def _with_hidden_items(user: Actor, executions: Collection[Execution]) -> list[Execution]:
    if is_administrator(user):
        return []
    items = [each for each in executions if each.parent_id and each.item is not None]
    # A parent's items come first among its steps, and all have the same source.
    parents = Execution.objects.values_list("pk", "steps__0__from_outputs")
    sources = {
        pk: outputs or ()
        for ids in bulk.batches({each.parent_id for each in items})
        for pk, outputs in parents.filter(pk__in=ids)
    }
    hidden = hidden_outputs(user, (output for each in sources.values() for output in each))
    return [each for each in items if not hidden.isdisjoint(sources.get(each.parent_id or 0, ()))]


def hide_taken_values(user: Actor, executions: Collection[Execution]) -> None:
    """Hide, in place, the parameters that hold such outputs. Do not save the executions after.

    Call it before `hide_items`, since it finds an item's parameter by the item's text.
    """
    names = hidden_names(user, executions)
    for execution in executions:
        if hidden := names.get(execution.pk):
            execution.parameters = execution.parameters | dict.fromkeys(hidden, _("(hidden)"))


def hidden_names(user: Actor, executions: Collection[Execution]) -> dict[int, set[str]]:
    """By execution's id, the parameters that have read or inherited what the user may not view."""
    valued = [execution for execution in executions if execution.parameters]
    if is_administrator(user) or not valued:
        return {}
    by_definition = hidden_parameters(user, {name for row in valued for name in row.parameters})
    # An edit may have removed the parameter since, so its value is looked for as well.
    givers = {row.pk: _givers_of(row) for row in valued}
    readers = Execution.objects.filter(taken_outputs__isnull=False)
    taken = {
        pk: each or {}
        for ids in bulk.batches({pk for some in givers.values() for pk in some})
        for pk, each in readers.filter(pk__in=ids).values_list("pk", "taken_outputs")
    }
    hidden = hidden_outputs(user, (key for each in taken.values() for key in each))
    names = {}
    for row in valued:
        read = (pair for pk in givers[row.pk] for pair in taken.get(pk, {}).items())
        texts = {text for key, text in read if key in hidden}
        names[row.pk] = {
            name
            for name, text in row.parameters.items()
            if (row.task_id, name) in by_definition or text in texts
        }
    for row in _with_hidden_items(user, valued):
        named = row.parameters.items()
        names[row.pk] |= {name for name, text in named if text == row.item}
    return names


def hidden_parameters(user: Actor, names: Collection[str]) -> set[tuple[int, str]]:
    """Of the parameters with these names, those that read what the user may not view.

    Each is a task's id and a name. The variables of steps that inherit one are among them, and so
    is the variable that holds an item.
    """
    if is_administrator(user):
        return set()
    fan_outs = FanOut.objects.filter(task__item_name__in=names).exclude(lines_of="")
    lists = list(fan_outs.values_list("task", "lines_of", "task__item_name"))
    found = _reading_hidden(user, {*names, *(lines_of for _task, lines_of, _item in lists)})
    found |= {(task_id, item) for task_id, lines_of, item in lists if (task_id, lines_of) in found}
    return {(task_id, name) for task_id, name in found if name in names}


def _reading_hidden(user: Actor, names: Collection[str]) -> set[tuple[int, str]]:
    named = Parameter.objects.filter(name__in=names)
    rows = list(named.filter(source=Parameter.Source.OUTPUT).values_list("task", "name", "value"))
    hidden = hidden_outputs(user, (value for _task, _name, value in rows))
    edges = Dependency.objects.filter(
        child__parameters__name__in=names, child__parameters__source=Parameter.Source.VARIABLE
    ).values_list("parent", "child", "child__parameters__name")

    def passed_down(level: set[tuple[int, str]]) -> set[tuple[int, str]]:
        return {
            (child, name)
            for ids in bulk.batches({task_id for task_id, _name in level})
            for parent, child, name in edges.filter(parent__in=ids)
            if (parent, name) in level
        }

    readers = {(task_id, name) for task_id, name, value in rows if value in hidden}
    return walks.reached(readers, passed_down)


def hidden_outputs(user: Actor, references: Iterable[str]) -> set[str]:
    """A reference is TASK.OUTPUT. One whose task is gone stays hidden."""
    owners = {reference: reference.rpartition(".")[0] for reference in references}
    readable = Task.objects.visible_to(user, Permission.VIEW_OUTPUT)
    shown = {
        name
        for names in bulk.batches(set(owners.values()))
        for name in readable.filter(name__in=names).values_list("name", flat=True)
    }
    return {reference for reference, owner in owners.items() if owner not in shown}
