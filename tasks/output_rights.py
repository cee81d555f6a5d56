"""Outputs need the permission to view output, and so do the values that parameters take of them."""

from collections.abc import Collection, Iterable

from django.db.models import Q, TextField
from django.db.models.functions import Cast, Length
from django.utils.translation import gettext as _

from tasks.db import bulk
from tasks.models import Dependency, Execution, Parameter, Permission, Task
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


def hide_taken_values(user: Actor, executions: Collection[Execution]) -> None:
    """Hide, in place, the parameters that hold such outputs. Do not save the executions after."""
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
    givers = {row.pk: {row.pk, *row.ancestor_ids, row.origin_id or row.pk} for row in valued}
    readers = Execution.objects.filter(taken_outputs__isnull=False)
    taken = {
        pk: each or {}
        for ids in bulk.batches({pk for some in givers.values() for pk in some})
        for pk, each in readers.filter(pk__in=ids).values_list("pk", "taken_outputs")
    }
    hidden = _hidden_references(user, (key for each in taken.values() for key in each))
    names = {}
    for row in valued:
        read = (pair for pk in givers[row.pk] for pair in taken.get(pk, {}).items())
        texts = {text for key, text in read if key in hidden}
        names[row.pk] = {
            name
            for name, text in row.parameters.items()
            if (row.task_id, name) in by_definition or text in texts
        }
    return names


def hidden_parameters(user: Actor, names: Collection[str]) -> set[tuple[int, str]]:
    """Of the parameters with these names, those that read what the user may not view.

    Each is a task's id and a name. The variables of steps that inherit one are among them.
    """
    if is_administrator(user):
        return set()
    named = Parameter.objects.filter(name__in=names)
    rows = list(named.filter(source=Parameter.Source.OUTPUT).values_list("task", "name", "value"))
    hidden = _hidden_references(user, (value for _task, _name, value in rows))
    found = level = {(task_id, name) for task_id, name, value in rows if value in hidden}
    while level:
        edges = Dependency.objects.filter(
            child__parameters__name__in=names, child__parameters__source=Parameter.Source.VARIABLE
        ).values_list("parent", "child", "child__parameters__name")
        level = {
            (child, name)
            for ids in bulk.batches({task_id for task_id, _name in level})
            for parent, child, name in edges.filter(parent__in=ids)
            if (parent, name) in level
        } - found
        found = found | level
    return found


def _hidden_references(user: Actor, references: Iterable[str]) -> set[str]:
    """A reference is TASK.OUTPUT. One whose task is gone stays hidden."""
    owners = {reference: reference.rpartition(".")[0] for reference in references}
    readable = Task.objects.visible_to(user, Permission.VIEW_OUTPUT)
    shown = {
        name
        for names in bulk.batches(set(owners.values()))
        for name in readable.filter(name__in=names).values_list("name", flat=True)
    }
    return {reference for reference, owner in owners.items() if owner not in shown}
