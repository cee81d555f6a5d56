"""Where the nodes and lines of the Day's graph go: left to right, in pixels."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

NODE_WIDTH = 184
NODE_HEIGHT = 50
_ROW = NODE_HEIGHT + 12
_MARGIN = 24
#: Between two columns. Many lines need more room to be told apart.
_GAP = 48
_WIDE_GAP = 110
#: Small parts that are not linked stand side by side up to this width.
_SHELF_WIDTH = 1100
#: Swapping neighbours saves a few more crossings, but can take over a second with more links.
_FEW_LINKS = 300

#: The ids of the earlier task and of the later one.
Link = tuple[int, int]
Point = tuple[int, int]


@dataclass
class Layout:
    #: Each node's upper left corner, and each link's SVG path.
    places: dict[int, Point]
    lines: dict[Link, str]
    width: int
    height: int


@dataclass
class _Part:
    """Nodes that are linked, with the corners of each and of the gaps that its lines pass."""

    places: dict[int, Point]
    routes: dict[Link, list[Point]]

    @property
    def size(self) -> Point:
        points = [*self.places.values(), *(at for each in self.routes.values() for at in each)]
        return max(x for x, _y in points) + NODE_WIDTH, max(y for _x, y in points) + NODE_HEIGHT


def lay_out(nodes: Collection[int], links: Collection[Link]) -> Layout:
    """The same nodes and links get the same places in any order, so a refresh moves nothing."""
    column = NODE_WIDTH + (_WIDE_GAP if len(links) > 1.5 * len(nodes) else _GAP)
    parts = [_arranged(*each, column) for each in _linked_parts(nodes, links)]
    parts.sort(key=lambda part: -len(part.places))
    layout = Layout({}, {}, 0, 0)
    left = top = _MARGIN
    for part in parts:
        width, height = part.size
        if left > _MARGIN and left + width > max(layout.width, _SHELF_WIDTH):
            left, top = _MARGIN, layout.height
        layout.places |= {pk: (left + x, top + y) for pk, (x, y) in part.places.items()}
        for link, route in part.routes.items():
            layout.lines[link] = _line([(left + x, top + y) for x, y in route])
        layout.width = max(layout.width, left + width + _MARGIN)
        layout.height = max(layout.height, top + height + _MARGIN)
        left += width + _GAP
    return layout


def _linked_parts(
    nodes: Collection[int], links: Collection[Link]
) -> Iterator[tuple[list[int], list[Link]]]:
    part_of = {pk: {pk} for pk in nodes}
    for source, target in links:
        if part_of[source] is not part_of[target]:
            joined = part_of[source] | part_of[target]
            part_of |= dict.fromkeys(joined, joined)
    for pk, part in sorted(part_of.items()):
        if pk == min(part):
            yield sorted(part), sorted(link for link in links if link[0] in part)


def _arranged(nodes: Sequence[int], links: Sequence[Link], column: int) -> _Part:
    if not links:
        return _Part({nodes[0]: (0, 0)}, {})
    # Only the graph needs this compiled library, so no other page or command loads it.
    from fast_sugiyama import from_edges

    # The library numbers the bends of long lines on from the number of nodes in a part. So it gets
    # one part at a time, numbered from 0, or else a bend could have the number of a node.
    number = {pk: index for index, pk in enumerate(nodes)}
    edges = [(number[source], number[target]) for source, target in links]
    ((positions, _width, _height, pieces),) = from_edges(
        edges, vertex_spacing=_ROW, transpose=len(links) <= _FEW_LINKS, check_layout=False
    )
    # Its layers run from the top down, with y growing upwards.
    first_layer = max(y for _vertex, (_x, y) in positions)
    least = min(x for _vertex, (x, _y) in positions)
    points = {
        int(vertex): (round((first_layer - y) / _ROW) * column, round(x - least))
        for vertex, (x, y) in positions
    }
    _part_overlaps(points, len(nodes))
    bends = _bends([(int(a), int(b)) for a, b in pieces or ()], len(nodes))
    routes = {}
    for link, (a, b) in zip(links, edges, strict=True):
        passed = [points[vertex] for vertex in (a, *bends.get(frozenset((a, b)), ()), b)]
        routes[link] = sorted(passed, reverse=points[a] > points[b])
    return _Part({pk: points[number[pk]] for pk in nodes}, routes)


def _part_overlaps(points: dict[int, Point], node_count: int) -> None:
    """The library now and then puts two nodes of a layer too close together."""
    free: dict[int, int] = defaultdict(int)
    for vertex in sorted(range(node_count), key=points.__getitem__):
        x, y = points[vertex]
        points[vertex] = x, max(y, free[x])
        free[x] = points[vertex][1] + _ROW


def _bends(pieces: Sequence[Link], node_count: int) -> Mapping[frozenset[int], list[int]]:
    """The bends between two nodes, from the pieces into which the library has cut their line."""
    onward = {start: end for start, end in pieces if start >= node_count}
    bends = {}
    for start, end in pieces:
        if start < node_count:
            passed = []
            while end >= node_count:
                passed.append(end)
                end = onward[end]
            bends[frozenset((start, end))] = passed
    return bends


def _line(route: Sequence[Point]) -> str:
    """It runs level past each column and curves between them. In a cycle, one line runs left."""
    sign = 1 if route[0] < route[-1] else -1
    centres = [(x + NODE_WIDTH // 2, y + NODE_HEIGHT // 2) for x, y in route]
    reach = sign * NODE_WIDTH // 2
    path = f"M{centres[0][0] + reach} {centres[0][1]}"
    for (from_x, from_y), (to_x, to_y) in pairwise(centres):
        if from_y != to_y:
            middle = (from_x + to_x) // 2
            bend = f"C{middle} {from_y} {middle} {to_y} {to_x - reach - 6 * sign} {to_y}"
            path += f"H{from_x + reach}{bend}"
    arrow = f"m{-5 * sign} -4l{5 * sign} 4l{-5 * sign} 4"
    return f"{path}H{centres[-1][0] - reach - sign}{arrow}"
