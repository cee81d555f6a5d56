"""The forecast, drawn as a timeline with a lane for each server."""

from collections import defaultdict
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Prefetch, QuerySet, prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from calendars.days import load_days
from calendars.rules import describe
from scheduler_site.admin.day import forecast_marks as marks
from scheduler_site.admin.day.forecast_marks import Mark
from scheduler_site.admin.parts.filters import FilterForm, holding
from scheduler_site.admin.parts.inputs import Picker
from scheduler_site.admin.parts.pages import page
from scheduler_site.admin.parts.task_choices import ProjectField, TagField
from servers.models import MaintenanceWindow
from tasks.models import NamedServer, Schedule, Task
from tasks.outlook.assumptions import assumed
from tasks.outlook.forecast import Forecast, Span
from tasks.outlook.upcoming import soonest_schedules

MAX_ROWS = 150
MIN_ROWS_A_LANE = 3

_DRAWN = (
    *("name", "type", "server__name", "calendar"),
    *("time_zone", "day_starts", "project_day_starts"),
)


class ForecastFilter(FilterForm):
    q = forms.CharField(label=_("Task or server"), max_length=200, widget=forms.SearchInput)
    project = ProjectField()
    tag = TagField()
    span = forms.ChoiceField(label=_("Span"), choices=[("", _("A day")), ("week", _("A week"))])
    start = forms.DateField(
        label=_("From"),
        widget=Picker("date"),
        validators=[MinValueValidator(timezone.localdate), MaxValueValidator(date(2200, 1, 1))],
    )


def forecast_page(request: HttpRequest) -> HttpResponse:
    form = ForecastFilter(request)
    chosen = form.chosen
    is_week = "span" in chosen
    start = timezone.localtime().replace(minute=0, second=0, microsecond=0)
    if is_week or "start" in chosen:
        start = datetime.combine(chosen.get("start", start.date()), time(), start.tzinfo)
    span = Span(start, start + timedelta(days=7 if is_week else 1))
    visible = Task.objects.visible_to(request.user)
    forecast = Forecast(set(visible.values_list("pk", flat=True)), span, timezone.now())
    # The filters choose the rows alone. A shortage of slots concerns them whoever causes it.
    tasks = visible.tagged(chosen.get("tag", ""))
    if "project" in chosen:
        tasks = tasks.filter(project=chosen["project"])
    if "q" in chosen:
        tasks = tasks.filter(holding(chosen["q"], "name", "server__name"))
    context = {
        "title": _("Forecast"),
        "form": form,
        "forecast": forecast,
        "ticks": marks.ticks(forecast, is_week),
        "lanes": _lanes(forecast, tasks),
        "slots": forecast.prediction.slots,
        "crowds": marks.shortages(forecast),
        "assumptions": _assumed(forecast, tasks),
        "is_filtered": bool(chosen.keys() & {"q", "project", "tag"}),
    }
    return page(request, "screens/forecast.html", context)


def _assumed(forecast: Forecast, tasks: QuerySet[Task]) -> list[str]:
    drawn = {task.pk: task for task in tasks.only("name") if task.pk in forecast.runs}
    return assumed(forecast.prediction.assumptions, drawn)


def _lanes(forecast: Forecast, tasks: QuerySet[Task]) -> list[dict[str, Any]]:
    by_lane = defaultdict(list)
    closed = _drawn_tasks(forecast, tasks)
    for task in closed:
        by_lane[task.server.name if task.server else "", task.is_group].append(task)
    room = max(MAX_ROWS // max(len(by_lane), 1), MIN_ROWS_A_LANE)
    shown = [task for members in by_lane.values() for task in members[:room]]
    prefetch_related_objects(shown, Prefetch("schedules", Schedule.objects.only("task", "rule")))
    windows = _maintenance(forecast)
    namings = NamedServer.objects.filter(server__in=list(windows), task__in=shown)
    for naming in namings.select_related("task").only("server", "task__name"):
        closed[naming.task] += windows[naming.server_id]
    return [
        {
            "name": server or (_("Groups") if is_group else _("The worker's own host")),
            "rows": [
                _row(forecast, task, [*closed[task], *windows[task.server_id]])
                for task in members[:room]
            ],
            "more": max(len(members) - room, 0),
        }
        for (server, is_group), members in sorted(by_lane.items())
    ]


def _drawn_tasks(forecast: Forecast, tasks: QuerySet[Task]) -> dict[Task, list[Mark]]:
    """Those with a run or a closed day in the span, soonest first, each with its closed days."""
    due = soonest_schedules(tasks.exclude(calendar=None)).filter(next_due_at__lt=forecast.span.end)
    wanted = forecast.runs.keys() | due.values_list("task", flat=True)
    found = [task for task in tasks.select_related("server").only(*_DRAWN) if task.pk in wanted]
    calendars = load_days({task.calendar_id for task in found if task.calendar_id})

    def first_start(task: Task) -> tuple[datetime, int]:
        starts = (run.expected_start or run.due_at for run in forecast.runs.get(task.pk, ()))
        return min(starts, default=forecast.span.end), task.pk

    closed = {
        task: marks.closed_days(forecast, task, calendars.get(task.calendar_id or 0))
        for task in sorted(found, key=first_start)
    }
    return {task: days for task, days in closed.items() if days or task.pk in forecast.runs}


def _maintenance(forecast: Forecast) -> dict[int | None, list[Mark]]:
    by_server: dict[int | None, list[Mark]] = defaultdict(list)
    for server_id, start, end in MaintenanceWindow.objects.during(*forecast.span).spans():
        span = Span(start, end)
        by_server[server_id].append(marks.mark(forecast, "closed", span, str(_("Maintenance"))))
    return by_server


def _row(forecast: Forecast, task: Task, shades: list[Mark]) -> dict[str, Any]:
    runs = marks.of_runs(forecast, task.pk)
    rules = "; ".join(describe(schedule.rule) for schedule in task.schedules.all())
    return {
        "task": task,
        "marks": [*shades, *runs],
        "words": rules or (runs[0].title if runs else ""),
    }
