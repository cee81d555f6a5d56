"""The items of a `for_each`, as a grid. Only one page of them is read beyond its status."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from django import forms
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from scheduler_site.admin.parts.filters import Page, PagedForm
from scheduler_site.templatetags.screens import LOOKS, NOT_NEEDED_LOOK
from tasks.engine.queries import step_plans
from tasks.models import Execution, Reason, Status
from tasks.models.project import Actor
from tasks.output_rights import hidden_outputs
from tasks.readers import reword_for

ITEMS_A_PAGE = 120

_NOT_LAUNCHED, _DONE_EARLIER, _SET_OK = "not_launched", "done_earlier", "set_ok"


class State(NamedTuple):
    key: str
    label: Any
    tone: str
    icon: str


def _of_statuses(*statuses: Status) -> list[State]:
    return [State(status.value, status.label, *LOOKS[status]) for status in statuses]


#: In the order of the grid: what needs a person, what is under way, and what is done.
_STATES = {
    state.key: state
    for state in [
        *_of_statuses(Status.ERROR, Status.TIMEOUT, Status.LOST, Status.STOPPED, Status.WARNING),
        *_of_statuses(Status.RUNNING, Status.WAITING, Status.QUEUED),
        State(_NOT_LAUNCHED, _("Not launched"), "plain", "more_horiz"),
        *_of_statuses(Status.SKIPPED, Status.OK),
        State(_SET_OK, _("Set to OK"), "good", "task_alt"),
        State(Reason.NOT_NEEDED.value, Reason.NOT_NEEDED.label, *NOT_NEEDED_LOOK),
        State(_DONE_EARLIER, _("Done earlier"), *LOOKS[Status.OK]),
    ]
}
_RANKS = {key: rank for rank, key in enumerate(_STATES)}


class ItemFilter(PagedForm):
    items = forms.ChoiceField(choices=[(key, key) for key in _STATES])


@dataclass
class Cell:
    item: str
    state: State
    #: For an item that is done earlier, the execution that did it.
    execution_id: int | None
    execution: Execution | None = None


@dataclass
class Grid:
    total: int
    counts: list[tuple[State, int]]
    #: The key of the only state that is shown, if one was chosen.
    only: str
    page: Page[Cell]


def item_grid(request: HttpRequest, parent: Execution) -> Grid | None:
    if not (cells := _cells(parent)):
        return None
    if hidden_outputs(request.user, parent.steps[0].get("from_outputs", ())):
        for number, cell in enumerate(cells, 1):
            cell.item = _("Item %d") % number
    form = ItemFilter(request)
    only, number = form.chosen.get("items", ""), form.chosen.get("page", 1)
    counts = Counter(cell.state.key for cell in cells)
    chosen = [cell for cell in cells if only in ("", cell.state.key)]
    chosen.sort(key=lambda cell: _RANKS[cell.state.key])
    shown = chosen[(number - 1) * ITEMS_A_PAGE : number * ITEMS_A_PAGE]
    _add_executions(shown, request.user)
    return Grid(
        len(cells),
        [(state, counts[key]) for key, state in _STATES.items() if counts[key]],
        only,
        Page(shown, number, len(chosen) > number * ITEMS_A_PAGE),
    )


def _cells(parent: Execution) -> list[Cell]:
    if not any("item" in step for step in parent.steps):
        return []
    children = Execution.objects.filter(parent=parent, parent_attempt=parent.attempt)
    columns = ("step", "pk", "status", "reason", "set_ok_by")
    launched = {
        step: (pk, _SET_OK if by else reason if reason == Reason.NOT_NEEDED else status)
        for step, pk, status, reason, by in children.values_list(*columns)
    }
    cells = []
    for index, (step, plan) in enumerate(zip(parent.steps, step_plans(parent), strict=True)):
        if "item" in step:
            unlaunched = (plan["done"], _DONE_EARLIER) if "done" in plan else (None, _NOT_LAUNCHED)
            pk, key = launched.get(index, unlaunched)
            cells.append(Cell(step["item"], _STATES[key], pk))
    return cells


def _add_executions(cells: list[Cell], user: Actor) -> None:
    columns = ("task", "parent", "status", "started_at", "finished_at", "launched_by", "item")
    rows = Execution.objects.only(*columns, "detail", "detail_codes", "failed_step", "set_ok_by")
    found = rows.in_bulk([cell.execution_id for cell in cells if cell.execution_id])
    reword_for(user, found.values())
    for cell in cells:
        cell.execution = found.get(cell.execution_id)
