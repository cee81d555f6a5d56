"""A task's definition as one user may see it. Saving it back keeps what was hidden."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.batch_keys import keys_kept_by_plug_ins
from scheduler_site.definitions.task.export import PHASES, definition_of, task_definition
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.stored import load_tasks
from tasks import access, plugins
from tasks.models import Parameter, Permission, Task
from tasks.models.project import Actor
from tasks.models.task import GROUP

Entry = TypeVar("Entry")

#: Stands under the type's key for a user who may not view commands and scripts.
HIDDEN = {"hidden": True}
#: Stands for TASK.OUTPUT if the user may not view the task.
HIDDEN_OUTPUT = "(hidden)"
#: The one condition that names another task.
TASK_CONDITION = "task_succeeded"


def visible_definition(task: Task, user: Actor, definition: Definition | None = None) -> Definition:
    """Today's definition, or the given one of an earlier revision."""
    access.require(user, Permission.VIEW, task.project_id)
    return censored(definition or task_definition(task), task, LookupContext(user))


def visible_definitions(tasks: Iterable[Task], user: Actor) -> list[Definition]:
    """For a page of tasks, in its order and in a fixed number of queries."""
    ids = [task.pk for task in tasks]
    loaded = load_tasks(Task.objects.visible_to(user).filter(pk__in=ids)).values()
    names = LookupContext(user)
    by_id = {each.row.pk: censored(definition_of(each), each.row, names) for each in loaded}
    return [by_id[task_id] for task_id in ids if task_id in by_id]


def censored(definition: Definition, task: Task, names: LookupContext) -> Definition:
    if names.is_administrator:
        return definition
    shown = dict(definition)
    if GROUP in shown:
        members = [name for name in shown[GROUP]["members"] if not names.hides(name)]
        shown[GROUP] = shown[GROUP] | {"members": members}
    elif not names.may(Permission.VIEW_COMMANDS, task.project_id):
        for kind in shown.keys() & {task.type, *plugins.actions()}:
            shown[kind] = dict(HIDDEN)
            for key in getattr(plugins.actions().get(kind), "inline_fields", ()):
                shown.pop(key, None)
    if "dependencies" in shown:
        links = shown["dependencies"]
        shown["dependencies"] = [link for link in links if not names.hides(link["task"])]
    own = shown.keys() - keys_kept_by_plug_ins(shown)
    for phase in own & set(PHASES):
        shown[phase] = [entry for entry in shown[phase] if not hides_condition(entry, names)]
    if "waits_for" in own:
        shown["waits_for"] = [each for each in shown["waits_for"] if not _hides_wait(each, names)]
    if "parameters" in own:
        shown["parameters"] = [_censored_parameter(each, names) for each in shown["parameters"]]
    return shown


def _hides_wait(entry: Definition | str, names: LookupContext) -> bool:
    """An `any` is hidden whole, since the rest of it would say that it needs more than it does."""
    if isinstance(entry, str):
        return names.hides_awaited(entry)
    choices = entry.get("any") or [entry.get("task", "")]
    return any(_hides_wait(each, names) for each in choices)


def _censored_parameter(parameter: Definition, names: LookupContext) -> Definition:
    reads_output = parameter.get("source") == Parameter.Source.OUTPUT
    if reads_output and names.hides_awaited(parameter["value"].rpartition(".")[0]):
        return parameter | {"value": HIDDEN_OUTPUT}
    return parameter


def task_named_by(condition: Definition) -> str:
    settings: Any = condition.get(TASK_CONDITION, "")
    return str(settings.get("task", "") if isinstance(settings, dict) else settings)


def hides_condition(condition: Definition, names: LookupContext) -> bool:
    return TASK_CONDITION in condition and names.hides(task_named_by(condition))


def with_hidden(
    given: list[Entry], stored: Sequence[Entry], is_hidden: Callable[[Entry], bool]
) -> list[Entry]:
    """The user's list, with the stored entries that they were not shown back in their places."""
    merged = list(given)
    for index, entry in enumerate(stored):
        if is_hidden(entry):
            merged.insert(index, entry)
    return merged
