"""The task list: search, filters and sorting."""

from operator import attrgetter
from typing import Any

from django import forms
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Lower, NullIf
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from scheduler_site.admin.parts.filters import PAGE_SIZE, PagedForm, holding, page_of
from scheduler_site.admin.parts.pages import live_page
from scheduler_site.admin.parts.rights import Rights, viewable
from scheduler_site.admin.parts.task_choices import ProjectField, TagField
from scheduler_site.admin.tasks.task_rows import TaskRow, task_rows, type_label
from tasks import plugins
from tasks.models import Execution, Task, TaskState
from tasks.models.status import FAILURES
from tasks.models.task import GROUP
from tasks.outlook.upcoming import earliest_run, next_run_candidates, paused_at

#: A task with `start_when_ready` is stored as a manual one.
_READY = "ready"
_ORDERS: dict[str, Any] = {
    "name": Lower("name"),
    "launch": F("launch"),
    "status": NullIf("state__last_status", Value("")),
    "last": F("state__last_ended_at"),
    "next": F("earliest_run"),
    "average": F("state__average_seconds"),
    "retries": F("retries"),
}


class TaskFilter(PagedForm):
    q = forms.CharField(label=_("Name or description"), max_length=200, widget=forms.SearchInput)
    state = forms.ChoiceField(
        label=_("State"),
        choices=[
            ("", _("Any")),
            ("attention", _("Needs attention")),
            ("failing", _("Last execution failed")),
            ("live", _("Running or queued")),
            ("paused", _("Paused")),
            ("held", _("Held")),
            ("active", _("Active")),
            ("inactive", _("Inactive")),
        ],
    )
    launch = forms.ChoiceField(
        label=_("Launch"), choices=[("", _("Any")), *Task.Launch.choices, (_READY, _("When ready"))]
    )
    type = forms.ChoiceField(
        label=_("Type"),
        choices=lambda: [
            ("", _("Any")),
            *((name, type_label(name)) for name in [*plugins.actions(), GROUP]),
        ],
    )
    project = ProjectField()
    tag = TagField()
    sort = forms.ChoiceField(
        choices=[(sign + name, name) for name in _ORDERS for sign in ("", "-")],
        widget=forms.HiddenInput,
    )


def _in_state(state: str) -> Q:
    set_ok = Execution.objects.filter(pk=OuterRef("state__last_execution_id")).exclude(
        set_ok_by=None
    )
    return {
        "attention": Q(pk__in=TaskState.objects.exclude(attention="").values("task"))
        | Q(has_holds=True),
        "failing": Q(~Exists(set_ok), state__last_status__in=FAILURES),
        "live": Q(pk__in=Execution.objects.live().values("task")),
        "paused": paused_at(timezone.now()),
        "held": Q(has_holds=True),
        "active": Q(active=True),
        "inactive": Q(active=False),
    }[state]


def _filtered(tasks: QuerySet[Task], chosen: dict[str, Any]) -> QuerySet[Task]:
    for word in chosen.get("q", "").split():
        tasks = tasks.filter(holding(word, "name", "description"))
    if "state" in chosen:
        tasks = tasks.filter(_in_state(chosen["state"]))
    if chosen.get("launch") == _READY:
        tasks = tasks.filter(start_when_ready=True)
    elif "launch" in chosen:
        tasks = tasks.filter(launch=chosen["launch"], start_when_ready=False)
    return tasks.filter(**{key: chosen[key] for key in chosen.keys() & {"type", "project"}})


def _ordering(sort: str) -> list[Any]:
    column = _ORDERS[sort.lstrip("-")]
    direction = column.desc if sort.startswith("-") else column.asc
    if column is _ORDERS["name"]:
        return [direction(), "-pk" if sort.startswith("-") else "pk"]
    return [direction(nulls_last=True), Lower("name"), "pk"]


def _by_next_run(rows: list[TaskRow], descending: bool) -> list[TaskRow]:
    """Sort a page by real next runs, which unlike the query allow for closed days and skips."""
    coming = sorted(
        (row for row in rows if row.next_run), key=attrgetter("next_run"), reverse=descending
    )
    return coming + [row for row in rows if not row.next_run]


def task_list(request: HttpRequest) -> HttpResponse:
    form = TaskFilter(request)
    chosen = form.chosen
    sort = chosen.get("sort", "name")
    tagged = Task.objects.tagged(chosen.get("tag", ""))
    tasks = _filtered(tagged.filter(viewable(request.user, task="pk")), chosen)
    by_next_run, descending = sort.endswith("next"), sort.startswith("-")
    if by_next_run:
        tasks = next_run_candidates(tasks, chosen.get("page", 1) * PAGE_SIZE + 1, descending)
    tasks = tasks.alias(earliest_run=earliest_run()).order_by(*_ordering(sort))
    page = page_of(tasks.values_list("pk", flat=True), form)
    rights = Rights(request.user)
    rows = task_rows(page.rows, request.user, rights)
    context = {
        "title": _("Tasks"),
        "form": form,
        "sort": sort,
        "page": page,
        "rows": _by_next_run(rows, descending) if by_next_run else rows,
        "is_filtered": bool(chosen.keys() - {"sort"}),
        "rights": rights.anywhere,
        "can_select": bool(rights.anywhere & {"launch", "schedule", "edit"}),
    }
    return live_page(request, "tasks", context)
