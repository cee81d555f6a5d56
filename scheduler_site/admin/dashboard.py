"""The dashboard: what needs attention first, then what runs, waits and comes next."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.contrib import messages
from django.db.models import Case, Count, Max, Q, When
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.rules import describe
from reports.models import Message
from scheduler_site import demo
from scheduler_site.admin.buttons import button
from scheduler_site.admin.pages import live_page
from scheduler_site.admin.rights import Rights, viewable
from scheduler_site.admin.upcoming import next_runs, paused_at, soonest_schedules
from scheduler_site.admin.workers import with_busy_slots
from scheduler_site.hidden_steps import hide_steps, without_hidden_steps
from tasks.engine.explanations import waits_for
from tasks.engine.presence import live_workers
from tasks.errors import Refused
from tasks.models import (
    Execution,
    Permission,
    Schedule,
    Status,
    SystemSettings,
    Task,
    TaskState,
)
from tasks.models.project import Actor

ROWS = 8
ATTENTION_ROWS = 20
HOURS_AHEAD = 24


@dataclass
class Concern:
    kind: str
    task: Task
    detail: str
    since: datetime | None = None
    execution_id: int | None = None
    count: int = 1
    may_acknowledge: bool = False


def _flagged(user: Actor, shown: Q) -> tuple[list[Concern], int]:
    states = TaskState.objects.exclude(attention="").filter(shown)
    pauses_last = Case(When(attention=TaskState.Attention.PAUSED, then=1), default=0)
    first = states.order_by(pauses_last, "-attention_at").values("pk")[:ATTENTION_ROWS]
    listed = list(
        TaskState.objects.filter(pk__in=first)
        .select_related("task")
        .order_by(pauses_last, "-attention_at")
    )
    details = without_hidden_steps(user, [state.attention_detail for state in listed])
    concerns = [
        Concern(
            state.attention,
            state.task,
            detail,
            state.attention_at,
            state.attention_execution_id,
            state.failure_streak,
        )
        for state, detail in zip(listed, details, strict=True)
    ]
    return concerns, states.count()


def _undelivered(user: Actor) -> list[Concern]:
    """One for each task: its newest report that did not go out."""
    undelivered = Message.objects.visible_to(user).undelivered().filter(task__deleted_at=None)
    by_task = undelivered.values("task").annotate(newest=Max("pk"), count=Count("pk"))
    counts = dict(by_task.order_by("-newest").values_list("newest", "count")[:ATTENTION_ROWS])
    newest = Message.objects.filter(pk__in=counts).select_related("task").order_by("-pk")
    return [
        Concern("undelivered", it.task, f"{it}. {it.error}", it.created_at, count=counts[it.pk])
        for it in newest
    ]


def _unplanned(shown: Q) -> list[Concern]:
    broken = Schedule.objects.exclude(problem="").filter(shown, task__active=True)
    return [
        Concern("unplanned", schedule.task, schedule.problem)
        for schedule in broken.select_related("task").order_by("task")[:ATTENTION_ROWS]
    ]


def _coming(user: Actor) -> list[dict[str, Any]]:
    """The schedules' index gives the candidates; their calendars and pauses may then delay some."""
    horizon = timezone.now() + timedelta(hours=HOURS_AHEAD)
    awake = Task.objects.filter(viewable(user, task="pk")).exclude(paused_at(horizon))
    due = soonest_schedules(awake).filter(next_due_at__lte=horizon)
    ids = list(due.values_list("task", flat=True)[: 4 * ROWS])
    tasks = Task.objects.select_related("state").prefetch_related("schedules").in_bulk(ids)
    runs = sorted((at, pk) for pk, at in next_runs(tasks.values()).items() if at <= horizon)
    return [
        {
            "at": at,
            "task": tasks[pk],
            "words": [describe(schedule.rule) for schedule in tasks[pk].schedules.all()],
        }
        for at, pk in runs[:ROWS]
    ]


def _under_way(user: Actor, rights: Rights) -> dict[str, Any]:
    live = Execution.objects.filter(viewable(user)).live()
    ids: dict[bool, list[int]] = {False: [], True: []}
    # Sorted here: asked to, the database would walk the whole history in the order of its ids.
    for pk, status in sorted(live.values_list("pk", "status")):
        ids[status == Status.QUEUED].append(pk)
    rows = Execution.objects.light().select_related("task__state").order_by("pk")
    shown = list(rows.filter(pk__in=ids[False][:ROWS] + ids[True][:ROWS]).live())
    hide_steps(user, shown)
    waits = waits_for(shown)
    entries = [
        (
            execution,
            waits.get(execution.pk),
            Permission.LAUNCH in rights.of(execution.task.project_id),
        )
        for execution in shown
    ]
    return {
        "running": [entry for entry in entries if entry[0].status != Status.QUEUED],
        "queued": [entry for entry in entries if entry[0].status == Status.QUEUED],
        "running_count": len(ids[False]),
        "queued_count": len(ids[True]),
    }


def dashboard(request: HttpRequest) -> HttpResponse:
    user, rights, shown = request.user, Rights(request.user), viewable(request.user)
    flagged, flagged_count = _flagged(user, shown)
    others = _unplanned(shown) + _undelivered(user)
    concerns = sorted(flagged + others, key=lambda it: it.kind == TaskState.Attention.PAUSED)
    for concern in concerns:
        concern.may_acknowledge = Permission.LAUNCH in rights.of(concern.task.project_id)
    context = {
        "title": _("Dashboard"),
        "has_tasks": Task.objects.visible_to(user).exists(),
        "rights": rights.anywhere,
        "concerns": concerns,
        "concern_count": flagged_count + len(others),
        "is_grave": any(it.kind != TaskState.Attention.PAUSED for it in concerns),
        "coming": _coming(user),
        "workers": with_busy_slots(live_workers(), user),
        "standby": SystemSettings.load().standby,
        **_under_way(user, rights),
    }
    return live_page(request, "dashboard", context)


@button
def load_examples(request: HttpRequest) -> None:
    if not demo.load_examples(request.user):
        raise Refused(_("The examples are there already, or a task has one of their names."))
    messages.success(request, _("The examples are loaded, and their batch is launched."))
