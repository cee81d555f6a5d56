"""An execution's texts name other steps of its workflow, which may be hidden from its reader."""

import re
from collections.abc import Iterable, Sequence

from django.utils.translation import gettext as _

from tasks.models import Execution, Project, Task, Trigger
from tasks.models.project import Actor, is_administrator

#: The sentences of tasks.engine.workflow, around a name or a path of names.
_NAMING = re.compile(
    r"(The (?:earlier step|step|member) )(.+?)"
    r"( (?:failed|did not succeed|was \w+|ended with a warning)\.$)",
    re.MULTILINE,
)
_PATH = " / "


def hide_steps(user: Actor, executions: Iterable[Execution]) -> None:
    """Changes the objects, which must not be saved afterwards."""
    if is_administrator(user):
        return
    executions = list(executions)
    steps = [execution for execution in executions if execution.trigger == Trigger.PARENT]
    texts = [execution.detail for execution in executions]
    viewable = _viewable(user, texts, [step.launched_by for step in steps])
    for execution in executions:
        execution.detail = _hidden_in(execution.detail, viewable)
        execution.failed_step = _hidden_path(execution.failed_step, viewable)
    for step in steps:
        step.launched_by = _hidden_path(step.launched_by, viewable)


def without_hidden_steps(user: Actor, texts: Sequence[str]) -> list[str]:
    if is_administrator(user):
        return list(texts)
    viewable = _viewable(user, texts)
    return [_hidden_in(text, viewable) for text in texts]


def _viewable(user: Actor, texts: Iterable[str], names: Iterable[str] = ()) -> set[str]:
    paths = [match[2] for text in texts for match in _NAMING.finditer(text)]
    named = {*names, *(name for path in paths for name in path.split(_PATH))}
    tasks = Task.with_deleted.filter(name__in=named, project__in=Project.objects.visible_to(user))
    return set(tasks.values_list("name", flat=True))


def _hidden_in(text: str, viewable: set[str]) -> str:
    return _NAMING.sub(lambda match: match[1] + _hidden_path(match[2], viewable) + match[3], text)


def _hidden_path(path: str, viewable: set[str]) -> str:
    names = filter(None, path.split(_PATH))
    return _PATH.join(name if name in viewable else _("(hidden)") for name in names)
