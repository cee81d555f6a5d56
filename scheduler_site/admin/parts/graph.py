"""Laying out a workflow. It is a tree, since a task that two paths reach runs twice.

Waits between its steps are further lines. A member that waits for other members of a parallel group
stands to the right of them, and has their lines in place of its parent's.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from django.utils.translation import gettext as _

from tasks.models import Dependency, Wait

MAX_NODES = 200
NODE_WIDTH = 196
NODE_HEIGHT = 52
_COLUMN = NODE_WIDTH + 92
_ROW = NODE_HEIGHT + 10


@dataclass(eq=False)
class Node:
    task_id: int
    name: str
    url: str
    #: How the node's parent launches it: one of Dependency.Kind.
    kind: str = ""
    status: str = ""
    note: str = ""
    reason: str = ""
    is_current: bool = False
    is_parallel: bool = False
    children: list["Node"] = field(default_factory=list)
    x: int = 0
    y: int = 0
    #: The line from the node's parent, as an SVG path, and that line's label.
    edge: str = ""
    edge_label: str = ""
    #: The steps that it waits for, and an SVG path from each.
    awaited: list["Node"] = field(default_factory=list)
    wait_edges: list[str] = field(default_factory=list)


@dataclass
class Graph:
    nodes: list[Node]
    width: int
    height: int
    is_cut: bool
    node_width: int = NODE_WIDTH
    node_height: int = NODE_HEIGHT

    @property
    def has_waits(self) -> bool:
        return any(node.awaited for node in self.nodes)


def lay_out(root: Node, *, is_cut: bool) -> Graph | None:
    """Left to right, with each node's children below one another in their order."""
    if not root.children:
        return None
    _find_waits(root)
    nodes: list[Node] = []
    labels: dict[str, str] = {
        Dependency.Kind.BLOCKING: _("then"),
        Dependency.Kind.NON_BLOCKING: _("sets off"),
    }

    def place(node: Node, x: int, y: int) -> int:
        """Position the node and its descendants, and return the y of the next free row."""
        node.x, node.y = x, y
        nodes.append(node)
        below = y
        member_numbers = count(1)
        columns = _columns(node)
        for child in node.children:
            if columns[child] > 1:
                child.edge_label = _("waits")
                below = place(child, x + columns[child] * _COLUMN, below)
                continue
            child.edge = _edge(node, below)
            child.edge_label = labels.get(child.kind) or (
                _("together") if node.is_parallel else _("step %d") % next(member_numbers)
            )
            below = place(child, x + _COLUMN, below)
        return max(below, y + _ROW)

    place(root, 0, 0)
    for number, waiter in enumerate(node for node in nodes if node.awaited):
        waiter.wait_edges = [_wait_edge(each, waiter, number) for each in waiter.awaited]
    width = max(node.x for node in nodes) + NODE_WIDTH
    return Graph(nodes, width, nodes[-1].y + NODE_HEIGHT, is_cut)


def _below(node: Node) -> Iterator[Node]:
    for child in node.children:
        yield child
        yield from _below(child)


def _find_waits(root: Node) -> None:
    """Fill in `awaited`. A wait for a task that is a step twice is refused, and is not drawn."""
    steps = list(_below(root))
    times = Counter(step.task_id for step in steps)
    once = {step.task_id: step for step in steps if times[step.task_id] == 1}
    waits = Wait.objects.filter(task__in=times, awaited__in=once, date=Wait.Date.SAME)
    for waiter_id, awaited_id in dict.fromkeys(waits.values_list("task", "awaited")):
        for waiter in (step for step in steps if step.task_id == waiter_id):
            waiter.awaited.append(once[awaited_id])


def _columns(parent: Node) -> dict[Node, int]:
    """How many columns to the right of the parent each child stands."""
    columns = dict.fromkeys(parent.children, 1)
    members = [child for child in parent.children if child.kind == Dependency.Kind.MEMBER]
    waits = [(each, other) for each in members for other in each.awaited if other in members]
    # No chain of waits is longer than this, unless it is a cycle, which saving refuses.
    for _round in members if parent.is_parallel else ():
        before = dict(columns)
        for waiter, awaited in waits:
            columns[waiter] = max(columns[waiter], columns[awaited] + 1)
        if columns == before:
            break
    return columns


def _wait_edge(awaited: Node, waiter: Node, number: int) -> str:
    """Neighbouring waiters' lines run in different lanes, so that they can be told apart."""
    lane = waiter.x - 50 - 5 * (number % 4)
    start_x = awaited.x + NODE_WIDTH if awaited.x < waiter.x else awaited.x
    start_y = awaited.y + NODE_HEIGHT - 12
    end_y = waiter.y + NODE_HEIGHT // 2 + (7 if waiter.edge else 0)
    return f"M{start_x} {start_y}H{lane}V{end_y}H{waiter.x - 2}m-5 -4l5 4l-5 4"


def _edge(parent: Node, child_y: int) -> str:
    start = f"M{parent.x + NODE_WIDTH} {parent.y + NODE_HEIGHT // 2}"
    bend = f"h12q8 0 8 8V{child_y + NODE_HEIGHT // 2 - 8}q0 8 8 8" if child_y > parent.y else ""
    return f"{start}{bend}H{parent.x + _COLUMN - 2}m-5 -4l5 4l-5 4"
