"""Words details for one user, hiding the tasks, settings and outputs that the user may not view."""

from collections.abc import Collection, Iterable, Sequence

from django.db.models import Q

from tasks.details import NOTHING_HIDDEN, Detail, Hidden, TaskRef
from tasks.models import Execution, Permission, Project, Task
from tasks.models.project import Actor, is_administrator
from tasks.output_rights import hidden_outputs, hide_items


def hidden_from(user: Actor, details: Collection[Detail], tasks: Iterable[TaskRef] = ()) -> Hidden:
    """What the user must not be told of these details, and of these further tasks."""
    if is_administrator(user):
        return NOTHING_HIDDEN
    named = {*tasks, *(task for detail in details for task in detail.named_tasks)}
    quoted = {pk for detail in details for pk in detail.quoted_task_ids}
    outputs = hidden_outputs(user, (each for detail in details for each in detail.from_outputs))
    return Hidden(_hidden_tasks(user, named), _hidden_settings(user, quoted), frozenset(outputs))


def worded_for(user: Actor, details: Sequence[Detail]) -> list[str]:
    hidden = hidden_from(user, details)
    return [detail.worded(hidden) for detail in details]


def reword_for(user: Actor, executions: Collection[Execution]) -> None:
    """Reword the executions in place for this user. They must not be saved afterwards."""
    if is_administrator(user):
        return
    details = {execution: execution.coded_detail for execution in executions}
    failures = {each: failure for each in executions if (failure := each.failure)}
    launchers = launchers_of(executions)
    others = [*launchers.values(), *(task for each in failures.values() for task in each.path)]
    hidden = hidden_from(user, details.values(), others)
    hide_items(user, executions)
    for execution in executions:
        execution.detail = details[execution].worded(hidden)
        if execution in failures:
            execution.failed_step = failures[execution].worded_path(hidden)
        if execution in launchers:
            execution.launched_by = hidden.name_of(launchers[execution])


def launchers_of(executions: Iterable[Execution]) -> dict[Execution, TaskRef]:
    """For each execution that is a step: its parent's task, which `launched_by` names."""
    steps = {execution: execution.parent_id for execution in executions if execution.parent_id}
    task_ids = dict(Execution.objects.filter(pk__in=steps.values()).values_list("pk", "task"))
    return {step: TaskRef(task_ids.get(parent), step.launched_by) for step, parent in steps.items()}


def _hidden_tasks(user: Actor, named: set[TaskRef]) -> frozenset[TaskRef]:
    if not named:
        return frozenset()
    ids = [task.id for task in named if task.id]
    bare_names = [task.name for task in named if not task.id]
    visible = Task.with_deleted.filter(
        Q(pk__in=ids) | Q(name__in=bare_names), project__in=Project.objects.visible_to(user)
    )
    names = dict(visible.values_list("pk", "name"))
    return frozenset(
        task for task in named if not (task.id in names if task.id else task.name in names.values())
    )


def _hidden_settings(user: Actor, quoted: set[int]) -> frozenset[int]:
    if not quoted:
        return frozenset()
    projects = Project.objects.visible_to(user, Permission.VIEW_COMMANDS)
    shown = Task.with_deleted.filter(pk__in=quoted, project__in=projects)
    return frozenset(quoted.difference(shown.values_list("pk", flat=True)))
