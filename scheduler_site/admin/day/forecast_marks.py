"""The bars and shades on the forecast's timeline."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import dateformat, timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from calendars.days import Days
from scheduler_site.templatetags.screens import clock, duration, word
from tasks.models import Reason, Status, Task
from tasks.models.status import FAILURES
from tasks.outlook.forecast import Forecast, Span
from tasks.outlook.prediction import Run

#: By `Run.gate`. None names the other task, which the reader may not be allowed to view.
_WAITS = {
    "waits": gettext_lazy("waits for another task"),
    "file": gettext_lazy("waits for a file"),
    "overlap": gettext_lazy("waits for its earlier run"),
    "locks": gettext_lazy("waits for a lock"),
    "pools": gettext_lazy("waits for a pool"),
    "maintenance": gettext_lazy("waits for the end of maintenance"),
    "slot": gettext_lazy("waits for a slot"),
}
#: A step's bar starts when its turn comes. That is no wait.
_TURN = "workflow"


@dataclass
class Mark:
    kind: str
    style: str
    title: str


def mark(forecast: Forecast, kind: str, span: Span, title: str) -> Mark:
    start, end = forecast.span
    left, right = (100 * ((min(max(at, start), end) - start) / (end - start)) for at in span)
    return Mark(kind, f"left:{left:.2f}%;width:{right - left:.2f}%", title)


def ticks(forecast: Forecast, is_week: bool) -> list[Mark]:
    step = timedelta(days=1) if is_week else timedelta(hours=3)
    first = timezone.localtime(forecast.span.start)
    moments = [first + step * index for index in range(7 if is_week else 8)]
    pattern = "D j M" if is_week else "D H:i"
    return [mark(forecast, "tick", Span(at, at), dateformat.format(at, pattern)) for at in moments]


def shortages(forecast: Forecast) -> list[Mark]:
    text = _("%(at)s: up to %(most)d waiting for a slot")
    return [
        mark(forecast, "crowded", span, text % {"at": _clock(span.start), "most": most})
        for span, most in forecast.shortages()
    ]


def closed_days(forecast: Forecast, task: Task, days: Days | None) -> list[Mark]:
    marks, dates = [], task.business_days
    day = dates.date_of(forecast.span.start)
    while days and dates.start_of(day) < forecast.span.end:
        if reason := days.closed_for(day):
            marks.append(
                mark(forecast, "closed", Span(dates.start_of(day), dates.end_of(day)), reason)
            )
        day += timedelta(days=1)
    return marks


def of_runs(forecast: Forecast, task_id: int) -> list[Mark]:
    runs = forecast.runs.get(task_id, [])
    if not forecast.is_frequent(task_id):
        return [each for run in runs for each in _of_run(forecast, run)]
    title = _("Frequent runs")
    if any(run.reason == Reason.OVERLAP for run in runs):
        title = _("Frequent runs; some are skipped because the one before is still running")
    bands = [mark(forecast, "band", span, title) for span in forecast.bands(task_id)]
    # Of its waits, only one that is not expected to end would otherwise go unseen.
    stuck = next((run for run in runs if not (run.expected_start or run.expected_end)), None)
    return [*(_of_run(forecast, stuck) if stuck else ()), *bands]


def _of_run(forecast: Forecast, run: Run) -> Iterator[Mark]:
    start, end, due = run.expected_start, run.expected_end, _clock(run.due_at)
    since = _waits_since(run)
    if run.gate != _TURN and since < (until := start or end or forecast.span.end):
        title = f"{due}: {_WAITS.get(run.gate or '', _('waits'))}"
        if not (start or end):
            title = _("%s, and is not expected to start") % title
        if until > forecast.span.start and (run.gate or not start):
            yield mark(forecast, "queued", Span(since, until), title)
    if start and start < forecast.span.end:
        title = _clock(start)
        if end:
            title += _(", about %s") % duration((end - start).total_seconds())
        if run.outcome in FAILURES:
            title += f": {word(run.outcome)}"
        kind = "crowded" if run.outcome in FAILURES else "run"
        yield mark(forecast, kind, Span(start, end or forecast.span.end), title)
    elif not start and end and end < forecast.span.end:
        title = f"{due}: {word(run.outcome or Status.SKIPPED)}"
        if run.reason:
            title += f" ({Reason(run.reason).label.lower()})"
        yield mark(forecast, "skip", Span(end, end), title)


def _waits_since(run: Run) -> datetime:
    """A step has its workflow's due time, and cannot have waited before that started."""
    return max(run.due_at, (run.parent and run.parent.expected_start) or run.due_at)


def _clock(at: datetime) -> str:
    return clock(at.replace(microsecond=0))
