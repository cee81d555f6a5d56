"""Which nodes of a graph lie on a cycle together."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def cycle_marks(edges: Mapping[Node, Sequence[Node]]) -> dict[Node, Node]:
    """Two nodes get the same mark if each leads to the other (Kosaraju's algorithm)."""
    backwards = defaultdict(list)
    for node, targets in edges.items():
        for target in targets:
            backwards[target].append(node)
    marks: dict[Node, Node] = {}
    for first in reversed(_in_order_of_leaving(edges)):
        reached = [first]
        while reached:
            node = reached.pop()
            if node not in marks:
                marks[node] = first
                reached += backwards[node]
    return marks


def _in_order_of_leaving(edges: Mapping[Node, Sequence[Node]]) -> list[Node]:
    """A depth-first walk without recursion, since a chain of jobs may be thousands long."""
    left: list[Node] = []
    seen: set[Node] = set()
    waiting = [(node, False) for node in edges]
    while waiting:
        node, is_done = waiting.pop()
        if is_done:
            left.append(node)
        elif node not in seen:
            seen.add(node)
            waiting += [(node, True), *((target, False) for target in edges[node])]
    return left
