"""The graph across tasks: which comes after which."""

from collections.abc import Collection, Iterable
from itertools import groupby

from tasks.models import Dependency, Task, Wait
from tasks.models.task import GROUP
from tasks.outlook.day.values import Edge
from tasks.outlook.prediction import Run

#: By the ids of the earlier task and of the later one.
Links = dict[tuple[int, int], Edge.Kind]


def read_links() -> Links:
    """Among all tasks. A wait for a previous date is no link within a day."""
    waits = Wait.objects.filter(awaited__isnull=False, date=Wait.Date.SAME).order_by()
    links = dict.fromkeys(_step_links(), Edge.Kind.STEP)
    for awaited, waiter, ends in waits.values_list("awaited", "task", "ends"):
        links[awaited, waiter] = Edge.Kind.HANDLER if ends == Wait.Ends.FAILURE else Edge.Kind.WAIT
    return links


def edges_among(shown: Collection[int], links: Links, path: Collection[Run]) -> list[Edge]:
    """`path` is the critical path, whose links through a lock, a pool or a slot are added."""
    on_path = set(path)
    critical = {
        (run.after.task_id, run.task_id) for run in path if run.after in on_path and run.after
    }
    queues = {pair: Edge.Kind.QUEUE for pair in sorted(critical) if pair not in links}
    return [
        Edge(source, target, kind, (source, target) in critical)
        for (source, target), kind in (links | queues).items()
        if source in shown and target in shown and source != target
    ]


def _step_links() -> Iterable[tuple[int, int]]:
    steps = Dependency.objects.filter(child__active=True).order_by("parent", "kind", "position")
    rows = list(steps.values_list("parent", "kind", "child"))
    groups = Task.objects.filter(type=GROUP).values_list("pk", "config") if rows else ()
    parallel = {pk for pk, config in groups if config.get("mode") == "parallel"}
    for (parent, kind), alike in groupby(rows, key=lambda row: row[:2]):
        is_member = kind == Dependency.Kind.MEMBER
        takes_turns = parent not in parallel if is_member else kind == Dependency.Kind.BLOCKING
        before = parent
        for _parent, _kind, child in alike:
            yield before, child
            before = child if takes_turns else parent
