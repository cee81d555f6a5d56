"""The data of the charts. A page fetches it after loading, so charts never delay the page."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from django.db.models import QuerySet, Sum
from django.http import HttpRequest, JsonResponse
from django.shortcuts import get_object_or_404
from django.utils import dateformat, timezone
from django.utils.translation import gettext as _

from scheduler_site.templatetags.screens import tone
from tasks.models import Execution, Project, Status, Tally, Task
from tasks.models.project import is_administrator
from tasks.models.status import FAILURES, SUCCESSES

OUTCOME_DAYS = 7
DURATION_DAYS = 30
DURATION_EXECUTIONS = 50


def outcomes(request: HttpRequest) -> JsonResponse:
    days = _last_days(OUTCOME_DAYS)
    tallies = Tally.objects.filter(day__gte=days[0])
    if not is_administrator(request.user):
        tallies = tallies.filter(task__project__in=Project.objects.visible_to(request.user))
    totals = tallies.values_list("day", "status").annotate(Sum("count"))
    counts = Counter({(day, status): count for day, status, count in totals})
    kinds = [
        (_("OK"), "good", [Status.OK]),
        (_("Warning"), "warn", [Status.WARNING]),
        (_("Failed"), "bad", FAILURES),
        (_("Stopped or skipped"), "plain", [Status.STOPPED, Status.SKIPPED]),
    ]
    series = [
        _series(label, shade, [sum(counts[day, each] for each in statuses) or None for day in days])
        for label, shade, statuses in kinds
    ]
    return _chart([dateformat.format(day, "D j") for day in days], series)


def durations(request: HttpRequest, pk: int) -> JsonResponse:
    """Each stored execution's duration, or with `daily` the averages, which outlive pruning."""
    task = get_object_or_404(Task.objects.visible_to(request.user), pk=pk)
    points = _daily(task.tallies.all()) if "daily" in request.GET else _stored(task)
    longest = max((seconds or 0 for _label, _status, seconds in points), default=0)
    unit, size = (_("minutes"), 60) if longest > 300 else (_("seconds"), 1)
    series = [
        _series(
            _("Average of the successes") if "daily" in request.GET else str(status.label),
            tone(status),
            [round(seconds / size, 3) if each == status else None for _at, each, seconds in points],
        )
        for status in Status
    ]
    return _chart([label for label, _status, _seconds in points], series, unit)


def _stored(task: Task) -> list[tuple[str, str, float]]:
    own = Execution.objects.without_items().filter(task=task)
    latest = own.order_by("-pk").only("task", "status", "started_at", "finished_at")
    return [
        (
            dateformat.format(timezone.localtime(execution.started_at), "j M H:i"),
            execution.status,
            execution.seconds or 0,
        )
        for execution in reversed(latest[:DURATION_EXECUTIONS])
        if execution.started_at and execution.finished_at
    ]


def _daily(tallies: QuerySet[Tally]) -> list[tuple[str, str, float]]:
    days = _last_days(DURATION_DAYS)
    totals = (
        tallies.filter(day__gte=days[0], status__in=SUCCESSES, count__gt=0)
        .values_list("day")
        .annotate(Sum("seconds"), Sum("count"))
    )
    averages = {day: seconds / count for day, seconds, count in totals}
    return [
        (dateformat.format(day, "j M"), Status.OK if day in averages else "", averages.get(day, 0))
        for day in days
    ]


def _last_days(count: int) -> list[date]:
    return [timezone.localdate() - timedelta(days=back) for back in reversed(range(count))]


def _series(label: str, shade: str, data: Sequence[float | None]) -> dict[str, Any]:
    return {"label": label, "tone": shade, "data": data}


def _chart(labels: list[str], series: list[dict[str, Any]], unit: str = "") -> JsonResponse:
    drawn = [each for each in series if any(value is not None for value in each["data"])]
    return JsonResponse({"labels": labels, "series": drawn, "unit": unit})
