"""The dashboard: what needs attention first, then what runs, waits and comes next."""

from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.rules import describe
from scheduler_site import demo
from scheduler_site.admin.dashboard.acknowledging import acknowledge
from scheduler_site.admin.dashboard.approvals import pending_approvals
from scheduler_site.admin.dashboard.concerns import concerns_of
from scheduler_site.admin.dashboard.workers import with_busy_slots
from scheduler_site.admin.parts.buttons import button
from scheduler_site.admin.parts.execution_links import with_links
from scheduler_site.admin.parts.filters import FilterForm
from scheduler_site.admin.parts.pages import is_partial, live_page
from scheduler_site.admin.parts.rights import Rights, viewable
from scheduler_site.admin.parts.task_choices import TagField
from tasks.engine.queries import waits_for
from tasks.liveness import live_workers
from tasks.models import (
    Execution,
    Permission,
    Risk,
    Status,
    SystemSettings,
    Task,
)
from tasks.models.project import Actor
from tasks.outlook.upcoming import next_runs, paused_at, soonest_schedules
from tasks.readers import reword_for

ROWS = 8
HOURS_AHEAD = 24


class DashboardFilter(FilterForm):
    tag = TagField()


def _coming(user: Actor, tag: str) -> list[dict[str, Any]]:
    """The schedules' index gives the candidates; their calendars and pauses may then delay some."""
    horizon = timezone.now() + timedelta(hours=HOURS_AHEAD)
    awake = Task.objects.filter(viewable(user, task="pk", tag=tag)).exclude(paused_at(horizon))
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


def _under_way(user: Actor, rights: Rights, tag: str) -> dict[str, Any]:
    live = Execution.objects.filter(viewable(user, tag=tag)).live()
    ids: dict[bool, list[int]] = {False: [], True: []}
    # Sort in Python: with ORDER BY, the database would scan the whole history by id.
    for pk, status in sorted(live.values_list("pk", "status")):
        ids[status == Status.QUEUED].append(pk)
    # All that runs is asked about, since what is out of touch comes first and is counted.
    running = live.filter(status=Status.RUNNING)
    running = running.only("status", "worker_id", "worker_name", "server_id")
    away = waits_for(running, user) if ids[False] else {}
    ids[False].sort(key=lambda pk: pk not in away)
    rows = Execution.objects.light().select_related("task__state").order_by("pk")
    shown = list(rows.filter(pk__in=ids[False][:ROWS] + ids[True][:ROWS]).live())
    reword_for(user, shown)
    sentences = {row.pk: away[row.pk] for row in shown if row.pk in away}
    sentences |= waits_for((row for row in shown if row.status == Status.QUEUED), user)
    waits = dict(zip(sentences, with_links(user, list(sentences.values())), strict=True))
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
        "away_count": len(away),
        "queued_count": len(ids[True]),
    }


def dashboard(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return acknowledge(request)
    user, rights, seen_at = request.user, Rights(request.user), timezone.now()
    # A poll has no form to draw, and so need not read every task's tags.
    form = DashboardFilter(request) if "tag" in request.GET or not is_partial(request) else None
    tag = form.chosen.get("tag", "") if form else ""
    concerns, concern_count = concerns_of(user, rights, tag)
    live = live_workers()
    # Acknowledging takes a risk's row away, but not the risk.
    risks = Risk.objects.filter(viewable(user, tag=tag), is_open=True)
    context = {
        "title": _("Dashboard"),
        "has_tasks": Task.objects.visible_to(user).exists(),
        "form": form,
        "tag": tag,
        "rights": rights.anywhere,
        "concerns": concerns,
        "concern_count": concern_count,
        "is_grave": not all(concern.is_quiet for concern in concerns),
        "risk_count": 0 if concerns else risks.count(),
        "seen_at": seen_at.isoformat(),
        "coming": _coming(user, tag),
        "workers": with_busy_slots(live, user),
        "has_failing_worker": any(worker.failing for worker in live),
        "standby": SystemSettings.load().standby,
        **pending_approvals(user, rights, viewable(user, task="execution__task", tag=tag)),
        **_under_way(user, rights, tag),
    }
    return live_page(request, "dashboard", context)


@button
def load_examples(request: HttpRequest) -> str:
    return demo.day_path(demo.start_night(request.user))
