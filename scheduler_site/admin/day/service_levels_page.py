"""Service levels: a month of business dates for each task, the worst served first."""

from collections import Counter
from datetime import date, timedelta
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from scheduler_site import service_levels
from scheduler_site.admin.parts.filters import PAGE_SIZE, Page, PagedForm, holding
from scheduler_site.admin.parts.pages import page
from scheduler_site.admin.parts.task_choices import ProjectField, TagField
from scheduler_site.templatetags.screens import clock, day
from tasks.models import Task
from tasks.outlook.phrases import about
from tasks.outlook.service_levels import month as months
from tasks.outlook.service_levels.month import ServiceLevel
from tasks.outlook.service_levels.results import DateResult, Result

#: The word, the tone and the icon of each result.
_LOOKS = {
    Result.MET: (_("Met"), "good", "check_circle"),
    Result.LATE: (_("Late"), "warn", "alarm"),
    Result.FAILED: (_("Failed"), "bad", "cancel"),
    Result.OPEN: (_("Open"), "info", "pending"),
    Result.UNKNOWN: (_("Unknown"), "plain", "help"),
}
#: In seconds. A margin that moves by less than this is shown as steady.
_STEADY = 60


class MonthField(forms.CharField):
    def clean(self, value: Any) -> date | None:
        return months.parse_month(typed) if (typed := super().clean(value)) else None


class LevelFilter(PagedForm):
    q = forms.CharField(label=_("Task name"), max_length=200, widget=forms.SearchInput)
    month = MonthField(label=_("Month"))
    project = ProjectField()
    tag = TagField()

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        self.fields["month"].widget.attrs["placeholder"] = f"{timezone.localdate():%Y-%m}"


def service_levels_page(request: HttpRequest) -> HttpResponse:
    form = LevelFilter(request)
    month, levels = _chosen_levels(request, form)
    totals = sum((level.counts for level in levels), Counter[str]())
    due = months.dates_due(totals)
    levels.sort(key=_urgency)
    number, dates = form.chosen.get("page", 1), months.dates_of(month)
    shown = levels[(number - 1) * PAGE_SIZE : number * PAGE_SIZE]
    context = {
        "title": _("Service levels"),
        "form": form,
        "month": month,
        "earlier": f"{month - timedelta(days=1):%Y-%m}",
        "later": f"{dates[-1] + timedelta(days=1):%Y-%m}",
        "due": due,
        "met": totals[Result.MET],
        "share": _share(totals[Result.MET], due),
        "look": _look_of(totals),
        "totals": [(totals[result], *_LOOKS[result]) for result in Result],
        "page": Page(
            [_row(level, dates) for level in shown], number, len(levels) > number * PAGE_SIZE
        ),
        "is_filtered": bool(form.chosen.keys() - {"month"}),
    }
    return page(request, "screens/service_levels.html", context)


def download(request: HttpRequest) -> HttpResponse:
    form = LevelFilter(request)
    if not form.is_valid():
        problems = (str(problem) for each in form.errors.values() for problem in each)
        return HttpResponseBadRequest(" ".join(problems), "text/plain; charset=utf-8")
    month, levels = _chosen_levels(request, form)
    # Without the byte order mark, Excel reads the names in the system's old encoding.
    return HttpResponse(
        "\ufeff" + service_levels.as_csv(levels, month),
        "text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="service-levels-{month:%Y-%m}.csv"'},
    )


def _chosen_levels(request: HttpRequest, form: LevelFilter) -> tuple[date, list[ServiceLevel]]:
    chosen = form.chosen
    month = chosen.get("month") or months.parse_month(None)
    tasks = Task.objects.visible_to(request.user).tagged(chosen.get("tag", ""))
    if "project" in chosen:
        tasks = tasks.filter(project=chosen["project"])
    if "q" in chosen:
        tasks = tasks.filter(holding(chosen["q"], "name"))
    return month, months.service_levels(tasks, month, timezone.now())


def _urgency(level: ServiceLevel) -> tuple[int, float]:
    margin = level.typical_margin
    return level.counts[Result.MET] - level.due, float("inf") if margin is None else margin


def _share(met: int, due: int) -> str:
    """Rounded down, so that 100% means every date."""
    return f"{1000 * met // due / 10:g}%" if due else ""


def _look_of(totals: Counter[str]) -> tuple[Any, str, str]:
    worst_first = (Result.FAILED, Result.LATE, Result.UNKNOWN, Result.MET)
    return _LOOKS[next((result for result in worst_first if totals[result]), Result.OPEN)]


def _row(level: ServiceLevel, dates: list[date]) -> dict[str, Any]:
    by_date = {each.date: each for each in level.dates}
    trend, margin, least = level.trend, level.typical_margin, level.least_margin
    return {
        "task": level.task,
        "due": level.due,
        "counts": dict(level.counts),
        "share": _share(level.counts[Result.MET], level.due),
        "cells": [_cell(level, by_date[each]) if each in by_date else None for each in dates],
        "end": service_levels.end_in_words(level),
        "margin": service_levels.signed(margin),
        "is_past": margin is not None and margin < 0,
        "least": service_levels.signed(least),
        "trend": None if trend is None else _trend(trend),
    }


def _cell(level: ServiceLevel, found: DateResult) -> dict[str, str]:
    word, tone, _icon = _LOOKS[found.result]
    title = f"{day(found.date)}: {word}"
    if found.ended_at:
        title += gettext(", ended %s") % clock(
            found.ended_at.replace(microsecond=0), level.task.zone
        )
    if found.margin is not None:
        title += f" ({service_levels.signed(found.margin)})"
    return {"tone": tone, "title": title, "date": found.date.isoformat()}


def _trend(seconds: float) -> tuple[str, str, str]:
    if abs(seconds) < _STEADY:
        return gettext("Steady"), "plain", "trending_flat"
    if seconds < 0:
        return gettext("%s less") % about(seconds), "warn", "trending_down"
    return gettext("%s more") % about(seconds), "good", "trending_up"
