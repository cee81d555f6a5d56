"""The task list: search, filters and sorting."""

from typing import Any

from django import forms
from django.db.models import F, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Lower, NullIf
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from scheduler_site.admin.filters import PagedForm, page_of
from scheduler_site.admin.pages import live_page
from scheduler_site.admin.rights import Rights, viewable
from scheduler_site.admin.task_rows import task_rows, type_label
from tasks import plugins
from tasks.models import Execution, Project, Schedule, Task, TaskState
from tasks.models.status import FAILURES
from tasks.models.task import GROUP

_NEXT_DUE = Schedule.objects.filter(task=OuterRef("pk"), next_due_at__isnull=False)
_ORDERS: dict[str, Any] = {
    "name": Lower("name"),
    "launch": F("launch"),
    "status": NullIf("state__last_status", Value("")),
    "last": F("state__last_ended_at"),
    "next": Subquery(_NEXT_DUE.order_by("next_due_at").values("next_due_at")[:1]),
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
            ("active", _("Active")),
            ("inactive", _("Inactive")),
        ],
    )
    launch = forms.ChoiceField(label=_("Launch"), choices=[("", _("Any")), *Task.Launch.choices])
    type = forms.ChoiceField(
        label=_("Type"),
        choices=lambda: [
            ("", _("Any")),
            *((name, type_label(name)) for name in [*plugins.actions(), GROUP]),
        ],
    )
    project = forms.TypedChoiceField(label=_("Project"), coerce=int)
    sort = forms.ChoiceField(
        choices=[(sign + name, name) for name in _ORDERS for sign in ("", "-")],
        widget=forms.HiddenInput,
    )

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        projects = list(Project.objects.visible_to(request.user).values_list("pk", "name"))
        field: Any = self.fields["project"]
        field.choices = [("", _("Any")), *projects]
        if len(projects) < 2:
            field.widget = forms.HiddenInput()


def in_state(state: str) -> Q:
    now = timezone.now()
    return {
        "attention": Q(pk__in=TaskState.objects.exclude(attention="").values("task")),
        "failing": Q(state__last_status__in=FAILURES),
        "live": Q(pk__in=Execution.objects.live().values("task")),
        "paused": Q(paused_at__isnull=False) & (Q(paused_until=None) | Q(paused_until__gt=now)),
        "active": Q(active=True),
        "inactive": Q(active=False),
    }[state]


def _filtered(tasks: QuerySet[Task], chosen: dict[str, Any]) -> QuerySet[Task]:
    for word in chosen.get("q", "").split():
        tasks = tasks.filter(Q(name__icontains=word) | Q(description__icontains=word))
    if "state" in chosen:
        tasks = tasks.filter(in_state(chosen["state"]))
    return tasks.filter(
        **{key: chosen[key] for key in chosen.keys() & {"launch", "type", "project"}}
    )


def _ordering(sort: str) -> list[Any]:
    column = _ORDERS[sort.lstrip("-")]
    direction = column.desc if sort.startswith("-") else column.asc
    if column is _ORDERS["name"]:
        return [direction(), "-pk" if sort.startswith("-") else "pk"]
    return [direction(nulls_last=True), Lower("name"), "pk"]


def task_list(request: HttpRequest) -> HttpResponse:
    form = TaskFilter(request)
    chosen = form.chosen
    sort = chosen.get("sort", "name")
    tasks = _filtered(Task.objects.filter(viewable(request.user, task="pk")), chosen).order_by(
        *_ordering(sort)
    )
    page = page_of(tasks.values_list("pk", flat=True), form)
    rights = Rights(request.user)
    context = {
        "title": _("Tasks"),
        "form": form,
        "sort": sort,
        "page": page,
        "rows": task_rows(page.rows, request.user, rights),
        "is_filtered": bool(chosen.keys() - {"sort"}),
        "rights": rights.anywhere,
        "can_select": bool(rights.anywhere & {"launch", "schedule", "edit"}),
    }
    return live_page(request, "tasks", context)
