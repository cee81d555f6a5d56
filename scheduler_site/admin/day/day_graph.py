"""Which tasks the Day's graph draws."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from scheduler_site.admin.day.day_hold_ups import hold_ups, needs_attention
from scheduler_site.admin.day.day_layout import NODE_HEIGHT, NODE_WIDTH, lay_out
from scheduler_site.admin.day.day_words import Worded
from tasks.outlook.day import Day, Row, State

#: A larger graph makes the page slow, and nobody can read it.
MAX_DAY_NODES = 250
MAX_DAY_EDGES = 600

Neighbours = Mapping[int, list[int]]


def graph(day: Day, rows: Sequence[Row], around: int | None) -> dict[str, Any]:
    """`rows` are those that were searched for. Their direct neighbours are drawn with them.

    With `around`, it is all that leads to that task and all that follows it.
    """
    by_id = {row.task.pk: row for row in day.rows}
    before: dict[int, list[int]] = defaultdict(list)
    after: dict[int, list[int]] = defaultdict(list)
    for edge in day.edges:
        before[edge.target].append(edge.source)
        after[edge.source].append(edge.target)
    is_search = len(rows) < len(day.rows)
    if around in by_id:
        distances = _distances(around, before) | _distances(around, after)
        wanted, unlinked = sorted(distances, key=distances.__getitem__), 0
    else:
        found = [row.task.pk for row in sorted(rows, key=_urgency)]
        linked = found if is_search else [pk for pk in found if before[pk] or after[pk]]
        beside = [other for pk in linked for other in (*before[pk], *after[pk])]
        wanted, unlinked = list(dict.fromkeys(linked + beside)), len(found) - len(linked)
    drawn = _as_many_as_fit(wanted, before, after)
    is_chosen = is_search or around in by_id
    if len(drawn) < len(wanted) and not is_chosen:
        # Filling up with other tasks would only scatter these few among hundreds.
        drawn = _as_many_as_fit(_pressing(day, before, after), before, after) or drawn
    on_path = [pk for pk in day.critical_path if pk in drawn]
    unfinished = [pk for pk in on_path if by_id[pk].state != State.DONE]
    first = wanted if is_chosen else unfinished or on_path or wanted
    edges = [edge for edge in day.edges if edge.source in drawn and edge.target in drawn]
    # The critical path comes last, so that it is drawn on top.
    edges.sort(key=lambda edge: edge.is_critical)
    layout = lay_out(drawn, [(edge.source, edge.target) for edge in edges])
    return {
        "layout": layout,
        "node_width": NODE_WIDTH,
        "node_height": NODE_HEIGHT,
        # Column by column, which is the order in which Tab reaches them.
        "nodes": [
            (Worded(by_id[pk], day.now), *layout.places[pk])
            for pk in sorted(drawn, key=layout.places.__getitem__)
        ],
        "edges": [(edge, layout.lines[edge.source, edge.target]) for edge in edges],
        "opens_on": next((pk for pk in (*first, *drawn) if pk in drawn), None),
        "around": by_id.get(around) if around else None,
        "chosen": {around} if around in by_id else {row.task.pk for row in rows if is_search},
        "left_out": len(wanted) - len(drawn),
        "unlinked": unlinked,
    }


def _pressing(day: Day, before: Neighbours, after: Neighbours) -> list[int]:
    """The critical path and what holds the day up, and then their direct neighbours."""
    core = [*day.critical_path, *(row.task.pk for row in hold_ups(day))]
    linked = [pk for pk in core if before[pk] or after[pk]]
    beside = [other for pk in linked for other in (*before[pk], *after[pk])]
    return list(dict.fromkeys(linked + beside))


def _urgency(row: Row) -> tuple[bool, ...]:
    return (
        not row.is_critical,
        not needs_attention(row),
        row.state != State.RUNNING,
        row.state == State.DONE,
    )


def _distances(start: int, neighbours: Neighbours) -> dict[int, int]:
    distances, line = {start: 0}, deque([start])
    while line:
        pk = line.popleft()
        for other in neighbours[pk]:
            if other not in distances:
                distances[other] = distances[pk] + 1
                line.append(other)
    return distances


def _as_many_as_fit(wanted: Iterable[int], before: Neighbours, after: Neighbours) -> set[int]:
    drawn: set[int] = set()
    edge_count = 0
    for pk in wanted:
        edge_count += sum(other in drawn for other in (*before[pk], *after[pk]))
        if len(drawn) == MAX_DAY_NODES or edge_count > MAX_DAY_EDGES:
            break
        drawn.add(pk)
    return drawn
