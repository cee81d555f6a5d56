"""All that running a task needs from the database, read for many tasks at once."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from tasks import access
from tasks.models import Parameter, Project, Property, SystemSettings, Task


@dataclass(frozen=True)
class Recipe:
    #: With its project and server loaded.
    task: Task
    parameters: list[Parameter]
    #: The value of each property that exists, and whether it is secret.
    properties: dict[str, tuple[str, bool]]
    #: In seconds; 0 is none.
    timeout: int
    run_as: str
    #: Grants are checked on saving, and again here, because one can be withdrawn.
    server_is_granted: bool


def load(task_ids: Collection[int]) -> dict[int, Recipe]:
    tasks = list(Task.with_deleted.filter(pk__in=task_ids).prefetch_related("project", "server"))
    parameters = defaultdict(list)
    for parameter in Parameter.objects.filter(task__in=task_ids):
        parameters[parameter.task_id].append(parameter)
    properties = _properties(
        {
            parameter.value
            for declared in parameters.values()
            for parameter in declared
            if parameter.source == Parameter.Source.PROPERTY
        }
    )
    timeout, run_as = SystemSettings.objects.values_list("timeout", "run_as").get()
    granted: dict[Project, set[int]] = {
        project: set(access.granted_servers(project).values_list("pk", flat=True))
        for project in {task.project for task in tasks if task.server_id}
    }
    return {
        task.pk: Recipe(
            task,
            parameters[task.pk],
            properties,
            timeout if task.timeout is None else task.timeout,
            task.run_as or run_as,
            server_is_granted=task.server_id in granted.get(task.project, ()),
        )
        for task in tasks
    }


def _properties(keys: set[str]) -> dict[str, tuple[str, bool]]:
    if not keys:
        return {}
    found = {row.key: (row.value, row.secret) for row in Property.objects.filter(key__in=keys)}
    for key in keys:
        name = "DUELINE_PROPERTY_" + re.sub(r"[^A-Za-z0-9]", "_", key).upper()
        if name in os.environ:
            found[key] = (os.environ[name], key in found and found[key][1])
    return found
