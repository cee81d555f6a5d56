"""A sentence for each row that waits or is out of touch.

The engine's own takes queries for a waiter, so it words only the first of those.
"""

from collections import defaultdict
from collections.abc import Mapping

from django.db.models import Q
from django.utils.translation import gettext as _

from tasks.engine.queries import waits_for
from tasks.models import Execution, Status
from tasks.models.project import Actor
from tasks.outlook.day.values import Day, Edge, Row, State
from tasks.outlook.phrases import listed

#: For so many rows of a day, the engine is asked what they wait for.
MAX_WAITS_WORDED = 50


def word_waits(day: Day, by_id: Mapping[int, Row], user: Actor) -> None:
    undone = defaultdict(list)
    for edge in day.edges:
        if edge.kind == Edge.Kind.WAIT and by_id[edge.source].state not in _NOT_AWAITED:
            undone[edge.target].append(by_id[edge.source].task.name)
    for row in (row for row in day.rows if row.will_be_held):
        row.waits_for = _in_short("hold")
    at_the_front = []
    for row in (row for row in day.rows if row.state == State.WAITING):
        if row.run.blocked_by == "waits" and (names := undone[row.task.pk]):
            row.waits_for = _("Waits for %s.") % listed(names, most=3)
        else:
            row.waits_for = _in_short(row.run.blocked_by)
            at_the_front.append(row)
    at_the_front.sort(key=lambda row: not row.is_critical)
    running = [row for row in day.rows if row.run.status == Status.RUNNING]
    rows = {row.run.execution_id: row for row in (*at_the_front[:MAX_WAITS_WORDED], *running)}
    # Items have no row, so the row of their `for_each` tells of one that is out of touch.
    fanned = {row.run.execution_id: row for row in day.rows if _has_items_under_way(row)}
    items = Q(parent__in=fanned, status=Status.RUNNING, item__isnull=False)
    found = Execution.objects.filter(Q(pk__in=rows) | items).select_related("task").defer("result")
    by_pk = {execution.pk: execution for execution in found}
    for pk, sentence in waits_for(by_pk.values(), user).items():
        (rows.get(pk) or fanned[by_pk[pk].parent_id]).waits_for = sentence


def _has_items_under_way(row: Row) -> bool:
    return row.run.status == Status.WAITING and bool(row.task.item_name)


_NOT_AWAITED = (State.DONE, State.CLOSED)


def _in_short(gate: str | None) -> str:
    sentences = {
        None: _("Waits for a slot, or for its next attempt."),
        "waits": _("Waits for a file, or for work that is not shown here."),
        "overlap": _("Waits for its own earlier run."),
        "locks": _("Waits for a lock."),
        "pools": _("Waits for a pool."),
        "maintenance": _("Waits for maintenance to end."),
        "ping": _("Waits for a ping."),
        "hold": _("It is on hold."),
        "approval": _("Waits for approval."),
    }
    return sentences.get(gate) or _("Held back by “%s”.") % gate
