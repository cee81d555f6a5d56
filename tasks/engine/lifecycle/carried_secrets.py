"""The secrets that an execution hands on to its Run again, its Resume or its next attempt.

A secret that was typed at the launch is used again. A secret that came from a definition is read
from there again, since a wrong secret is often why the execution failed, and has been corrected.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from tasks.engine import specs
from tasks.models import Dependency, Execution, Parameter, Schedule, Trigger
from tasks.runtime.spec import InFile

_SET_BY_A_SCHEDULE = (Trigger.SCHEDULE, Trigger.CATCH_UP, Trigger.BACKFILL, Trigger.FILE)


class _Source(NamedTuple):
    #: The task that stores the secret, then each step that it flowed down to.
    task_ids: list[int]
    #: The first task's schedule, if the schedule set the secret.
    schedule_id: int | None = None


@dataclass
class Carried:
    #: By name. A secret for which the task's own stored value is to be used is left out.
    values: dict[str, str | InFile] = field(default_factory=dict)
    #: For `Execution.secret_sources`.
    sources: dict[str, _Source] = field(default_factory=dict)

    @property
    def typed(self) -> dict[str, str]:
        return {
            name: text
            for name, text in self.values.items()
            if name not in self.sources and isinstance(text, str)
        }


def secret_names(execution: Execution) -> set[str]:
    """The task's variables for which the execution had, or was given, a secret."""
    variables = execution.task.parameters.filter(source=Parameter.Source.VARIABLE)
    return {
        name
        for name, kind in variables.values_list("name", "type")
        if name in execution.secret_values
        or (kind == Parameter.Type.SECRET and name in execution.given)
    }


def typed_at_launch(execution: Execution) -> set[str]:
    return {name for name in secret_names(execution) if not _source(execution, name)}


def carry(execution: Execution, names: set[str]) -> Carried:
    """The secrets to hand on. `names` is a subset of the execution's `secret_names`."""
    carried, used = Carried(), execution.given | execution.secret_values
    for name in names:
        if not (source := _source(execution, name)):
            carried.values[name] = used[name]
        elif (text := _read(source, name, used[name])) is not None:
            carried.values[name], carried.sources[name] = text, source
    return carried


def _source(execution: Execution, name: str) -> _Source | None:
    """Where the secret is defined. None if it is stored nowhere but in executions."""
    if noted := (execution.secret_sources or {}).get(name):
        return _Source(*noted)
    parent = Execution.objects.filter(pk=execution.parent_id or 0).first()
    if parent and name in parent.secret_values:
        above = _source(parent, name) if name in secret_names(parent) else _Source([parent.task_id])
        return above and _Source([*above.task_ids, execution.task_id], above.schedule_id)
    if name not in execution.given:
        return _Source([execution.task_id])
    schedule_id = _schedule_id(execution) if execution.trigger in _SET_BY_A_SCHEDULE else None
    return _Source([execution.task_id], schedule_id) if schedule_id else None


def _schedule_id(execution: Execution) -> int | None:
    """The execution's schedule, or else the only schedule with the same values, secrets aside."""
    schedules = list(execution.task.schedules.all())
    if any(schedule.pk == execution.schedule_id for schedule in schedules):
        return execution.schedule_id
    blanks = dict.fromkeys(secret_names(execution), "")
    alike = [row.pk for row in schedules if row.parameters | blanks == execution.given | blanks]
    return alike[0] if len(alike) == 1 else None


def _read(source: _Source, name: str, used: str | InFile) -> str | InFile | None:
    """The secret's current value at its source. None means: use the last task's stored value."""
    # A task that has been taken out of a workflow must not learn that workflow's new secret.
    for parent, child in pairwise(source.task_ids):
        if not Dependency.objects.filter(parent=parent, child=child).exists():
            return None
    if source.schedule_id:
        schedule = Schedule.objects.filter(pk=source.schedule_id).first()
        if schedule is None:
            return used
        if name in schedule.parameters:
            return str(schedule.parameters[name])
    if len(source.task_ids) == 1:
        return None
    spec = specs.load(source.task_ids[:1])[source.task_ids[0]]
    declared = [parameter for parameter in spec.parameters if parameter.name == name]
    return declared[0].own_value if declared and not declared[0].refusal else None
