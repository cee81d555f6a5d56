"""Arranges linked nodes in columns with few crossings, by grandalf's layered layout."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from grandalf.graphs import Edge, Vertex, graph_core
from grandalf.layouts import SugiyamaLayout, VertexViewer

Link = tuple[int, int]
#: A column's number, and the middle of a node or of a gap in it, in pixels from any level.
Spot = tuple[int, int]

#: A line that passes a column gets a gap there, which costs as much time as a node. Past this many
#: gaps, the longest lines run behind the nodes instead.
_GAPS = 1500


class _Layout(SugiyamaLayout):  # type: ignore[misc]
    conflicts: Collection[object]

    def rank_all(self, roots: list[Vertex], optimize: bool = False) -> None:
        super().rank_all(roots, optimize)

        def gaps_of(edge: Edge) -> int:
            return int(self.grx[edge.v[1]].rank - self.grx[edge.v[0]].rank - 1)

        gaps = 0
        for edge in sorted(self.g.sE, key=gaps_of):
            gaps += gaps_of(edge)
            if gaps > _GAPS:
                edge.detach()
                self.g.sE.remove(edge)

    def _detect_alignment_conflicts(self) -> None:
        # The library searches this list for each node, which takes seconds in a dense graph.
        super()._detect_alignment_conflicts()
        self.conflicts = set(self.conflicts)


def arrange(
    nodes: Sequence[int], links: Sequence[Link], node_height: int, space: int
) -> tuple[dict[int, Spot], dict[Link, list[Spot]]]:
    """Each node's spot, and the spots that each link passes. All nodes must hang together."""
    vertices = {pk: Vertex(pk) for pk in nodes}
    for vertex in vertices.values():
        # The library's layers are rows, so its width is a height here.
        vertex.view = VertexViewer(w=node_height)
    forward = _without_cycles(links)
    edges = {(a, b): Edge(vertices[a], vertices[b]) for a, b in sorted(set(forward.values()))}
    layout = _Layout(graph_core(vertices.values(), edges.values()))
    layout.xspace, layout.dw = space, 0
    layout.init_all(inverted_edges=[], optimize=True)
    layout.draw()
    for layer in layout.layers:
        _part_overlaps(layer, space)

    def spot(vertex: Vertex) -> Spot:
        return layout.grx[vertex].rank, round(vertex.view.xy[0])

    routes = {}
    for link, (a, b) in forward.items():
        passed = layout.ctrls.get(edges[a, b], {}).values() or (vertices[a], vertices[b])
        routes[link] = sorted(map(spot, passed), reverse=link != (a, b))
    return {pk: spot(vertex) for pk, vertex in vertices.items()}, routes


def _part_overlaps(column: Sequence[Vertex], space: int) -> None:
    """The library now and then puts two neighbours too close together."""
    for above, below in pairwise(vertex.view for vertex in column):
        free = above.xy[0] + (above.w + below.w) / 2 + space
        below.xy = max(below.xy[0], free), below.xy[1]


def _without_cycles(links: Sequence[Link]) -> dict[Link, Link]:
    """Each link, turned round if it closes a cycle. The library's own way is not thread-safe."""
    onward: dict[int, list[int]] = {pk: [] for link in links for pk in link}
    for source, target in links:
        onward[source].append(target)
    seen: set[int] = set()
    finished: dict[int, int] = {}

    def visit(pk: int) -> None:
        if pk not in seen:
            seen.add(pk)
            for other in onward[pk]:
                visit(other)
            finished[pk] = len(finished)

    for pk in onward:
        visit(pk)
    return {(a, b): (a, b) if finished[a] > finished[b] else (b, a) for a, b in links}
