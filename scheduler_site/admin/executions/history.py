"""The history: all executions, newest first, with filters and a search in output."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Q, TextField
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from scheduler_site.admin.parts.filters import PAGE_SIZE, FilterForm, IdField, holding
from scheduler_site.admin.parts.moments import DayField, MomentField
from scheduler_site.admin.parts.pages import page
from scheduler_site.admin.parts.rights import viewable
from scheduler_site.admin.parts.task_choices import TagField
from scheduler_site.history import on_date
from scheduler_site.templatetags.screens import message
from tasks import output_search
from tasks.access import projects_where
from tasks.engine.queries import waits_for
from tasks.models import Execution, Permission, Status, Task
from tasks.models.execution import ExecutionQuerySet
from tasks.models.project import Actor
from tasks.models.status import FAILURES, LIVE
from tasks.output_rights import hidden_names, hidden_parameters
from tasks.readers import reword_for
from tasks.values import PARAMETER_NAME

#: How far one request looks where no index helps. The page then offers to go on.
MAX_SEARCHED = 100_000
MAX_OUTPUTS_SEARCHED = 10_000
MAX_OUTPUT_BYTES_SEARCHED = 100_000_000

_SHOWN = (
    *("task__name", "status", "reason", "detail", "failed_step", "late", "trigger", "launched_by"),
    *("created_at", "due_at", "started_at", "finished_at", "attempt"),
    *("last_due_at", "skip_count", "skip_count_is_partial", "detail_codes", "parent"),
    *("business_date", "item", "purpose", "set_ok_by", "blocked_by", "task__project"),
    # These date an execution that a worker of version 0.1.0 has stored.
    *("task__time_zone", "task__day_starts", "task__project_day_starts"),
)


class HistoryFilter(FilterForm):
    name = forms.CharField(label=_("Task name"), max_length=200, widget=forms.SearchInput)
    status = forms.ChoiceField(
        label=_("Status"),
        choices=[
            ("", _("Any")),
            ("failed", _("Any failure")),
            ("live", _("Not ended yet")),
            *Status.choices,
        ],
    )
    tag = TagField()
    date = DayField(label=_("Business date"))
    since = MomentField(label=_("Due from"))
    until = MomentField(label=_("Due until"))
    parameter = forms.CharField(
        label=_("Parameter"),
        max_length=1000,
        widget=forms.SearchInput({"placeholder": _("name=value")}),
    )
    output = forms.CharField(label=_("Text in output"), max_length=200, widget=forms.SearchInput)
    task = IdField()
    before = IdField()

    def clean_parameter(self) -> tuple[str, str] | None:
        if not self.cleaned_data["parameter"]:
            return None
        name, equals, value = (
            part.strip() for part in self.cleaned_data["parameter"].partition("=")
        )
        if not equals or not PARAMETER_NAME.fullmatch(name):
            raise ValidationError(_("Write a name and a value, such as region=south."))
        return name, value


@dataclass
class Found:
    executions: list[Execution]
    #: The oldest one looked at, if there may be more beyond it.
    last: Execution | None
    #: The page is not full: the search stopped at its limit.
    is_cut: bool = False
    #: By an execution's id, the attempt whose output holds the text that was searched for.
    attempts: dict[int, int] = field(default_factory=dict)
    #: By id: what a blocked execution waits for, or that a running one is out of touch.
    waits: dict[int, str] = field(default_factory=dict)
    #: The ids of the projects in which the user may act.
    launchable: set[int] = field(default_factory=set)

    @property
    def rows(self) -> list[tuple[Execution, int | None, str]]:
        """Each execution, the attempt to open it at if that is not its latest, and its message."""
        pairs = ((execution, self.attempts.get(execution.pk)) for execution in self.executions)
        return [
            (it, attempt if attempt != it.attempt else None, self.waits.get(it.pk) or message(it))
            for it, attempt in pairs
        ]


def search(user: Actor, chosen: dict[str, Any], size: int = PAGE_SIZE) -> Found:
    candidates = _candidates(user, chosen).order_by("-pk")
    matching = _matching(user, candidates, chosen)
    edge, attempts = None, dict[int, int]()
    if "output" in chosen or matching is not candidates:
        most = MAX_OUTPUTS_SEARCHED if "output" in chosen else MAX_SEARCHED
        edge = candidates.values_list("pk", flat=True)[most - 1 :].first()
    within, wanted = matching.filter(pk__gte=edge or 0), None if "output" in chosen else size + 1
    if "parameter" in chosen:
        ids = list(islice(_without_hidden(user, chosen["parameter"][0], within), wanted))
    else:
        ids = list(within.values_list("pk", flat=True)[:wanted])
    if "output" in chosen:
        attempts, stopped_at = _search_output(ids, chosen["output"], size + 1)
        ids, edge = list(attempts), stopped_at or edge
    rows = Execution.objects.select_related("task").only(*_SHOWN)
    executions = list(rows.filter(pk__in=ids[:size]).order_by("-pk"))
    reword_for(user, executions)
    held_up = [row.pk for row in executions if row.blocked_by or row.status == Status.RUNNING]
    waits = _waits(user, held_up)
    launchable = set(projects_where(user, Permission.LAUNCH).values_list("pk", flat=True))
    if len(ids) > size and executions:
        return Found(
            executions, executions[-1], attempts=attempts, waits=waits, launchable=launchable
        )
    last = rows.filter(pk=edge).first() if edge else None
    return Found(
        executions, last, is_cut=bool(edge), attempts=attempts, waits=waits, launchable=launchable
    )


def _waits(user: Actor, ids: list[int]) -> dict[int, str]:
    return waits_for(Execution.objects.light().select_related("task").filter(pk__in=ids), user)


def _candidates(user: Actor, chosen: dict[str, Any]) -> ExecutionQuerySet:
    permission = Permission.VIEW_OUTPUT if "output" in chosen else Permission.VIEW
    executions = Execution.objects.filter(viewable(user, permission))
    # Items are reached through their parent, but that holds neither their output nor their values.
    if not chosen.keys() & {"output", "parameter"}:
        executions = executions.without_items()
    if "task" in chosen:
        executions = executions.filter(task=chosen["task"])
    if "name" in chosen:
        named = Task.with_deleted.filter(holding(chosen["name"], "name"))
        executions = executions.filter(task__in=named.values("pk"))
    if "tag" in chosen:
        executions = executions.filter(task__in=Task.objects.tagged(chosen["tag"]).values("pk"))
    if "before" in chosen:
        executions = executions.filter(pk__lt=chosen["before"])
    if "since" in chosen:
        since = chosen["since"]
        executions = executions.filter(Q(due_at__gte=since) | Q(last_due_at__gte=since))
    if "until" in chosen:
        executions = executions.filter(due_at__lte=chosen["until"])
    if chosen.get("status") in ("live", *LIVE):
        executions = executions.live()
    return executions


def _matching(
    user: Actor, executions: ExecutionQuerySet, chosen: dict[str, Any]
) -> ExecutionQuerySet:
    if (status := chosen.get("status", "live")) != "live":
        executions = executions.filter(status__in=FAILURES if status == "failed" else [status])
    if "date" in chosen:
        executions = executions.filter(on_date(chosen["date"]))
    if "parameter" in chosen:
        name, value = chosen["parameter"]
        text = Cast(KeyTextTransform(name, "parameters"), TextField())
        executions = executions.alias(value=text).filter(value=value)
        # This spares `_without_hidden` all but the parameters that have been edited since.
        hiding = [task_id for task_id, _name in hidden_parameters(user, [name])]
        executions = executions.exclude(task__in=hiding)
    return executions


def _without_hidden(user: Actor, name: str, matches: ExecutionQuerySet) -> Iterator[int]:
    """The ids, but for those where a match would give away a value that the page hides."""
    rows = matches.only("task", "parameters", "lineage", "origin_id", "parent", "item").iterator()
    while some := list(islice(rows, PAGE_SIZE * 4)):
        hidden = hidden_names(user, some)
        yield from (row.pk for row in some if name not in hidden.get(row.pk, ()))


def _search_output(ids: list[int], wanted: str, most: int) -> tuple[dict[int, int], int | None]:
    """The attempt of each hit, and the last id searched if the limit on bytes was reached."""
    attempts, spent = {}, 0
    for searched in output_search.search(ids, wanted):
        if searched.attempt is not None:
            attempts[searched.execution_id] = searched.attempt
        if len(attempts) == most:
            break
        spent += searched.cost
        if spent >= MAX_OUTPUT_BYTES_SEARCHED:
            return attempts, searched.execution_id
    return attempts, None


def history(request: HttpRequest) -> HttpResponse:
    form = HistoryFilter(request)
    chosen = form.chosen
    context = {
        "title": _("History"),
        "form": form,
        "chosen": chosen,
        "found": search(request.user, chosen),
        "task": Task.objects.visible_to(request.user).filter(pk=chosen.get("task", 0)).first(),
    }
    return page(request, "screens/history.html", context)
