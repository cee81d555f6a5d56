"""What a workflow leaves out because it is inactive. Such a workflow can still end `ok`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from django.db.models import F

from servers.models import Server
from tasks import access
from tasks.db.bulk import batches
from tasks.models import FanOut, Task


class PassedOver(NamedTuple):
    #: Without those of other projects, which are their owners' to switch.
    steps: list[Task]
    #: The names of the servers that a `for_each` matches.
    servers: list[str]


def passed_over(tasks: Sequence[Task]) -> PassedOver:
    """At any depth below these tasks, also below a step that is inactive itself."""
    steps = _steps_below(tasks)
    return PassedOver(
        sorted((step for step in steps if not step.active), key=lambda step: step.name),
        _inactive_servers([task for task in (*tasks, *steps) if task.item_name]),
    )


def _steps_below(tasks: Sequence[Task]) -> list[Task]:
    steps: list[Task] = []
    level = [task.pk for task in tasks]
    seen = set(level)
    while level:
        children = {
            child.pk: child
            for ids in batches(level)
            for child in Task.objects.filter(
                dependents__parent__in=ids, dependents__parent__project=F("project")
            )
            if child.pk not in seen
        }
        steps += children.values()
        seen.update(level := list(children))
    return steps


def _inactive_servers(fanning_out: Sequence[Task]) -> list[str]:
    patterns = {
        (fan_out.task.project, fan_out.servers)
        for some in batches(fanning_out)
        for fan_out in FanOut.objects.filter(task__in=some).select_related("task__project")
        if fan_out.servers
    }
    inactive = {
        project: access.granted_servers(project)
        .filter(type=Server.Type.SSH, active=False)
        .values_list("name", flat=True)
        for project, _pattern in patterns
    }
    return sorted(
        {
            name
            for project, pattern in patterns
            for name in inactive[project]
            if fnmatchcase(name, pattern)
        }
    )
