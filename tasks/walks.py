"""Finds all that can be reached from some tasks, a level at a time. Cycles do no harm."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeVar

from django.db.models import QuerySet

from tasks.db.prepared import prepared
from tasks.models import Dependency

Node = TypeVar("Node")


def reached(start: Iterable[Node], next_level: Callable[[set[Node]], Iterable[Node]]) -> set[Node]:
    """`start`, and all that it leads to. `next_level` is asked about each node once."""
    found: set[Node] = set()
    level = set(start)
    while level:
        found |= level
        level = set(next_level(level)) - found
    return found


def along(start: Iterable[Node], edges: Mapping[Node, Iterable[Node]]) -> set[Node]:
    """As `reached`, for edges that are in memory."""
    return reached(start, lambda level: (other for node in level for other in edges.get(node, ())))


def with_steps(task_ids: Iterable[int]) -> set[int]:
    """These tasks, and their members and dependencies at any depth."""
    return reached(task_ids, steps_of)


def with_workflows(task_ids: Iterable[int]) -> set[int]:
    """These tasks, and all that have one of them as a step, at any depth."""
    return reached(task_ids, _parents)


def steps_of(task_ids: Iterable[int]) -> set[int]:
    """The members and dependencies of these tasks, without theirs."""
    return set(_children(set(task_ids)))


@prepared
def _children(task_ids: Collection[int]) -> QuerySet[Dependency, int]:
    return Dependency.objects.filter(parent__in=task_ids).values_list("child", flat=True)


@prepared
def _parents(task_ids: Collection[int]) -> QuerySet[Dependency, int]:
    return Dependency.objects.filter(child__in=task_ids).values_list("parent", flat=True)
