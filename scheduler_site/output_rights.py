"""Outputs need the permission to view output, and so do the values that parameters take of them."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from django.db.models import Q, TextField
from django.db.models.functions import Cast, Length
from django.utils.translation import gettext as _

from tasks.db import bulk
from tasks.models import Execution, Parameter, Permission, Task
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
    valued = [execution for execution in executions if execution.parameters]
    if is_administrator(user) or not valued:
        return
    names = defaultdict(set)
    of_these_tasks = Q(task__in={execution.task_id for execution in valued})
    for task_id, name in hidden_parameters(user, of_these_tasks):
        names[task_id].add(name)
    # An edit may have removed the parameter since, so its value is looked for as well.
    rows = Execution.objects.filter(pk__in=[row.pk for row in valued], taken_outputs__isnull=False)
    taken = {pk: each or {} for pk, each in rows.values_list("pk", "taken_outputs")}
    hidden = _hidden_references(user, (key for each in taken.values() for key in each))
    for execution in valued:
        texts = {text for key, text in taken.get(execution.pk, {}).items() if key in hidden}
        execution.parameters = {
            name: _("(hidden)") if name in names[execution.task_id] or text in texts else text
            for name, text in execution.parameters.items()
        }


def hidden_parameters(user: Actor, which: Q) -> list[tuple[int, str]]:
    """The task's id and the name of each such parameter that reads what the user may not view."""
    if is_administrator(user):
        return []
    readers = Parameter.objects.filter(which, source=Parameter.Source.OUTPUT)
    rows = list(readers.values_list("task", "name", "value"))
    hidden = _hidden_references(user, (value for _task, _name, value in rows))
    return [(task_id, name) for task_id, name, value in rows if value in hidden]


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
