"""Checks an attempt's conditions, and the grant that a plug-in needs."""

from collections.abc import Iterator, Mapping, Sequence

from dueline import Action, Condition, Context, Failure
from dueline.action import Settings
from tasks import plugins
from tasks.db.lock import drop_connection
from tasks.models.status import Phase
from tasks.runtime.spec import RunSpec, TaskSpec

Check = tuple[Condition, Settings]


def listed(entries: Sequence[Mapping[str, Settings]]) -> Iterator[Check]:
    """A list of a task's conditions. One that is not installed fails when its turn comes."""
    for entry in entries:
        for name, settings in entry.items():
            if name not in plugins.conditions():
                raise Failure(f"The condition {name} is not installed on this worker.")
            yield plugins.conditions()[name], settings


def of_phase(phase: str, task: TaskSpec, action: Action | None) -> Iterator[Check]:
    """The pre- or post-conditions: those of the task's type, and then its own."""
    if action:
        for condition, settings in action.conditions(task.settings()):
            if condition.phase == phase:
                yield condition, settings
    yield from listed(task.preconditions if phase == Phase.PRECONDITION else task.postconditions)


def why_unmet(check: Check, context: Context, spec: RunSpec) -> str | None:
    condition, settings = check
    require_grant(condition, context, spec)
    unmet = condition.check(settings, context)
    # Close any database connection that the condition opened, or the run would hold it.
    drop_connection()
    return None if unmet is None else unmet or f"{condition.label}: not met."


def can_do_with(check: Check, context: Context) -> bool:
    """Whether the condition is known to read only parameters that the context has.

    An outside plug-in need not declare what it reads, and might call a missing value unmet.
    """
    condition, settings = check
    needed = set(condition.parameters_needed(settings))
    return plugins.is_built_in(condition) and needed <= context.environment.keys()


def require_grant(plugin: Action | Condition, context: Context, spec: RunSpec) -> None:
    server = context.server
    if isinstance(plugin, Action):
        is_here = not server and plugins.needs_worker_host(plugin, spec.task.config)
    else:
        is_here = plugin.needs_host_grant and not (server and server.type == "ssh")
    if is_here and spec.worker_host_refusal:
        raise Failure(spec.worker_host_refusal)
