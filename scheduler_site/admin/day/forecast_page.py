"""The forecast, drawn as a timeline with a lane for each server."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import HttpRequest, HttpResponse
from django.utils import dateformat, timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from calendars.business_days import BusinessDays
from calendars.rules import describe
from scheduler_site.admin.dashboard.workers import total_slots
from scheduler_site.admin.parts.filters import FilterForm, holding
from scheduler_site.admin.parts.inputs import Picker
from scheduler_site.admin.parts.pages import page
from scheduler_site.templatetags.screens import clock, duration
from tasks.liveness import live_workers
from tasks.models import Task
from tasks.models.task import GROUP
from tasks.outlook.forecast import Entry, Forecast, Span

MAX_ROWS = 150
MIN_ROWS_A_LANE = 3


class ForecastFilter(FilterForm):
    q = forms.CharField(label=_("Task or server"), max_length=200, widget=forms.SearchInput)
    span = forms.ChoiceField(label=_("Span"), choices=[("", _("A day")), ("week", _("A week"))])
    start = forms.DateField(
        label=_("From"),
        widget=Picker("date"),
        validators=[MinValueValidator(timezone.localdate), MaxValueValidator(date(2200, 1, 1))],
    )


@dataclass
class Mark:
    kind: str
    style: str
    title: str


def _mark(forecast: Forecast, kind: str, span: Span, title: str) -> Mark:
    start, end = forecast.start.timestamp(), forecast.end.timestamp()
    left, right = (100 * (min(max(at, start), end) - start) / (end - start) for at in span)
    return Mark(kind, f"left:{left:.2f}%;width:{right - left:.2f}%", title)


def _clock(seconds: float) -> str:
    return clock(datetime.fromtimestamp(seconds, UTC))


def _closed_days(forecast: Forecast, entry: Entry) -> list[Mark]:
    marks = []
    dates = BusinessDays(entry.zone, entry.task.day_starts or time.min)
    day = dates.date_of(forecast.start)
    while entry.days and dates.start_of(day) < forecast.end:
        if reason := entry.days.closed_for(day):
            span = (dates.start_of(day).timestamp(), dates.end_of(day).timestamp())
            marks.append(_mark(forecast, "closed", span, reason))
        day += timedelta(days=1)
    return marks


def _row(forecast: Forecast, entry: Entry) -> dict[str, Any]:
    marks = _closed_days(forecast, entry)
    average = entry.task.average
    length = gettext("about %s") % duration(average) if average else gettext("length not known yet")
    for pattern in entry.patterns:
        if pattern.samples:
            title = f"{describe(pattern.rule)}, {length}"
            marks += [_mark(forecast, "band", band, title) for band in pattern.bands()]
        else:
            marks += [
                _mark(forecast, "run", (run, run + (average or 0)), f"{_clock(run)}, {length}")
                for run in pattern.runs
            ]
    words = "; ".join(describe(pattern.rule) for pattern in entry.patterns)
    return {"task": entry.task, "marks": marks, "words": words}


def _lanes(forecast: Forecast) -> list[dict[str, Any]]:
    lanes = defaultdict(list)
    for entry in forecast.entries.values():
        if any(pattern.runs for pattern in entry.patterns) or _closed_days(forecast, entry):
            lanes[entry.task.server or "", entry.task.type == GROUP].append(entry)
    room = max(MAX_ROWS // max(len(lanes), 1), MIN_ROWS_A_LANE)
    return [
        {
            "name": server or (_("Groups") if is_group else _("The worker's own host")),
            "rows": [_row(forecast, entry) for entry in entries[:room]],
            "more": max(len(entries) - room, 0),
        }
        for (server, is_group), entries in sorted(lanes.items())
    ]


def _ticks(forecast: Forecast, is_week: bool) -> list[Mark]:
    step = timedelta(days=1) if is_week else timedelta(hours=3)
    first = timezone.localtime(forecast.start)
    ticks = [first + step * index for index in range(7 if is_week else 8)]
    pattern = "D j M" if is_week else "D H:i"
    return [
        _mark(forecast, "tick", (at.timestamp(),) * 2, dateformat.format(at, pattern))
        for at in ticks
    ]


def forecast_page(request: HttpRequest) -> HttpResponse:
    form = ForecastFilter(request)
    chosen = form.chosen
    is_week = "span" in chosen
    start = timezone.localtime().replace(minute=0, second=0, microsecond=0)
    if is_week or "start" in chosen:
        start = datetime.combine(chosen.get("start", start.date()), time(), start.tzinfo)
    tasks = Task.objects.visible_to(request.user)
    if "q" in chosen:
        tasks = tasks.filter(holding(chosen["q"], "name", "server__name"))
    forecast = Forecast(tasks, start, start + timedelta(days=7 if is_week else 1))
    slots = total_slots(live_workers())
    crowds = [
        _mark(
            forecast,
            "crowded",
            span,
            gettext("%(at)s: up to %(most)d at once") % {"at": _clock(span[0]), "most": most},
        )
        for span, most in (forecast.crowds(slots) if slots else [])
    ]
    context = {
        "title": _("Forecast"),
        "form": form,
        "forecast": forecast,
        "ticks": _ticks(forecast, is_week),
        "lanes": _lanes(forecast),
        "slots": slots,
        "crowds": crowds,
    }
    return page(request, "screens/forecast.html", context)
