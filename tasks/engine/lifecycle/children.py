"""Reads as many of a waiting parent's children as its next move needs.

A child's key is its parent, the parent's attempt, its step and, if it runs on every worker, its
`target`. So after an ending, a parent with many steps looks up only the step that ended, the next
one, and if need be one live child. It reads all children when it starts, cancels or ends.

Whether children are live is read from an index, not kept in a counter: a draining worker of version
0.1.0 would not update a counter, and the parent would wait forever.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from tasks.db.prepared import prepared
from tasks.engine.lifecycle import items, workflow
from tasks.engine.lifecycle.outlines import Outline, outline_of
from tasks.engine.lifecycle.workflow import Child, Move, Undone
from tasks.models import Execution


def next_moves(
    parents: Sequence[Execution], ended_below: Mapping[int, Sequence[Execution]], now: datetime
) -> list[tuple[Execution, Move]]:
    """`ended_below` has, by a parent's id, its children that have just ended."""
    outlines = {parent: outline_of(parent) for parent in parents}
    moves = {
        parent: _move_nearby(parent, outline, ended_below.get(parent.pk, ()), now)
        for parent, outline in outlines.items()
    }
    unsure = {parent.pk: parent for parent, move in moves.items() if move is None}
    children: dict[int, dict[int, list[Child]]] = defaultdict(dict)
    for parent_id, attempt, step, *child in _all_children(unsure) if unsure else ():
        if attempt == unsure[parent_id].attempt:
            children[parent_id].setdefault(step, []).append(Child(*child))
    return [
        (
            parent,
            move or workflow.next_move(parent, outlines[parent].to_do, children[parent.pk], now),
        )
        for parent, move in moves.items()
    ]


def first_undone(root: Execution) -> Undone | None:
    """The first step of a workflow whose work was not done, whether or not its parent warned."""
    family = Execution.objects.filter(root=root).order_by("pk")
    # The steps of earlier attempts do not count.
    current = {(root.pk, root.attempt): root.steps}
    for row in _rows(family, "parent", "parent_attempt", "step", "attempt", "steps"):
        parent, parent_attempt, step, attempt, its_steps, *columns = row
        if (siblings := current.get((parent, parent_attempt))) and step is not None:
            child = Child(*columns)
            current[child.pk, attempt] = its_steps
            if child.is_undone(siblings[step]["kind"]):
                return Undone(siblings[step], child)
    return None


def _move_nearby(
    parent: Execution, outline: Outline, ended: Sequence[Execution], now: datetime
) -> Move | None:
    """Apply the workflow's rules to a few steps only. None if the move depends on all of them.

    This is sound because a step that runs in order is launched only once all earlier steps allow
    it. An edit of the group's mode could break that, so an edited parent reads all its steps.
    """
    if workflow.has_items(parent) and not parent.own_status:
        return items.next_move(parent, outline, ended, now)
    is_edited = parent.revision != parent.task.revision
    if not (outline.is_long and ended) or is_edited or workflow.is_cut_short(parent, now):
        return None
    own = [child for child in ended if child.parent_attempt == parent.attempt]
    steps = {child.step for child in own if child.step is not None}
    steps |= {outline.following[step] for step in steps if step in outline.following}
    move = _move_among(parent, outline, steps, now)
    if move.verdict and (live := _a_live_step(parent.pk, parent.attempt)):
        # These few steps have all ended, but one further away has not.
        move = _move_among(parent, outline, {*steps, *live}, now)
    return None if move.cancel or move.verdict else move


def _move_among(parent: Execution, outline: Outline, steps: set[int], now: datetime) -> Move:
    children: dict[int, list[Child]] = {}
    for step, *child in _children_at(parent.pk, parent.attempt, steps):
        children.setdefault(step, []).append(Child(*child))
    to_do = defaultdict(list)
    for step in sorted(steps):
        to_do[outline.steps[step]["kind"]].append(step)
    return workflow.next_move(parent, to_do, children, now)


def _rows(children: QuerySet[Execution], *more: str) -> QuerySet[Execution, tuple[Any, ...]]:
    return children.annotate(is_leaf=Q(steps=[])).values_list(*more, *Child._fields)


@prepared
def _all_children(parent_ids: Collection[int]) -> QuerySet[Execution, tuple[Any, ...]]:
    return _rows(
        Execution.objects.filter(parent__in=parent_ids), "parent", "parent_attempt", "step"
    )


@prepared
def _children_at(
    parent_id: int, attempt: int, steps: Collection[int]
) -> QuerySet[Execution, tuple[Any, ...]]:
    children = Execution.objects.filter(parent=parent_id, parent_attempt=attempt, step__in=steps)
    return _rows(children, "step")


@prepared
def _a_live_step(parent_id: int, attempt: int) -> QuerySet[Execution, Any]:
    live = Execution.objects.live().filter(parent=parent_id, parent_attempt=attempt)
    # Sort in the index's order. Otherwise PostgreSQL expects an early match, and scans the history.
    return live.order_by("finished_at", "step").values_list("step", flat=True)[:1]
