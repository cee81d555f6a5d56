"""Executions as a user may see them: without the names of steps in other projects."""

from collections.abc import Iterable, Sequence

from tasks import step_names
from tasks.models import Execution, Trigger
from tasks.models.project import Actor, is_administrator


def hide_steps(user: Actor, executions: Iterable[Execution]) -> None:
    """Changes the objects, which must not be saved afterwards."""
    if is_administrator(user):
        return
    executions = list(executions)
    steps = [execution for execution in executions if execution.trigger == Trigger.PARENT]
    names = {step.launched_by for step in steps}
    for execution in executions:
        names |= step_names.named_in(execution.detail)
        names.update(filter(None, execution.failed_step.split(step_names.SEPARATOR)))
    hidden = step_names.hidden_from(user, names)
    for execution in executions:
        execution.detail = step_names.text_without(hidden, execution.detail)
        execution.failed_step = step_names.path_without(hidden, execution.failed_step)
    for step in steps:
        step.launched_by = step_names.path_without(hidden, step.launched_by)


def without_hidden_steps(user: Actor, texts: Sequence[str]) -> list[str]:
    names = (name for text in texts for name in step_names.named_in(text))
    hidden = step_names.hidden_from(user, names)
    return [step_names.text_without(hidden, text) for text in texts]
