"""Where the nodes and lines of the Day's graph go: left to right, in pixels."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

NODE_WIDTH = 184
NODE_HEIGHT = 50
_SPACE = 12
_MARGIN = 24
#: Between two columns. Many lines need more room to be told apart.
_GAP = 48
_WIDE_GAP = 110
#: Small parts that are not linked stand side by side up to this width.
_SHELF_WIDTH = 1100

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
    # Only the graph needs the library, so no other page or command loads it.
    from scheduler_site.admin.day.day_columns import Spot, arrange

    spots, routes = arrange(nodes, links, NODE_HEIGHT, _SPACE)
    least = min(y for route in routes.values() for _column, y in route)

    def corner(spot: Spot) -> Point:
        return spot[0] * column, spot[1] - least

    return _Part(
        {pk: corner(spot) for pk, spot in spots.items()},
        {link: [corner(spot) for spot in route] for link, route in routes.items()},
    )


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
