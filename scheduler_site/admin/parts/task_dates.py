"""How a task's business dates stand, by the day's record and by what is live."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, datetime

from django.db.models import Count, Max, Q, QuerySet, Sum

from tasks.models import Deadline, Execution, Reason, Standing, Status, Task
from tasks.models.status import FAILURES, MISSES, Variant

DATES_SHOWN = 7
FAILED_DATES_OFFERED = 5
#: How many of the latest dates that had a failure are looked at, to find those not put right.
_FAILED_DATES_READ = 60

_UNDONE = Q(outcome=Standing.Outcome.FAILED) | Q(reason__in=MISSES)
#: The order of a date's outcomes.
_WORST_FIRST = [
    *(Status.ERROR, Status.TIMEOUT, Status.LOST, Status.STOPPED, Status.WARNING),
    *(Status.RUNNING, Status.WAITING, Status.QUEUED, Status.SKIPPED, Status.OK),
]


@dataclass
class Outcome:
    """The due times, files or workers of one date that stand alike."""

    status: str
    reason: str
    count: int
    #: The latest of their executions, if that is still stored.
    execution_id: int | None
    #: A workflow whose status is no failure, although a step's work was not done.
    has_failed_step: bool = False
    was_set_ok: bool = False


@dataclass
class BusinessDate:
    date: date
    outcomes: list[Outcome] = field(default_factory=list)
    ended_at: datetime | None = None
    deadline: Deadline | None = None
    #: Whether it is worth running again; see `failed_dates`.
    has_failed: bool = False


def latest_dates(task: Task) -> list[BusinessDate]:
    """Newest first. An older date that is still live or has failed is listed too."""
    live = _live(task).values_list("business_date", "status").annotate(Count("pk"), Max("pk"))
    under_way = list(live.order_by("-business_date")[: 3 * DATES_SHOWN])
    failed = failed_dates(task)
    recorded = _dates_of(_record(task), DATES_SHOWN)
    # A step that was never reached has no record, but may have missed its deadline.
    missed = task.deadlines.filter(is_met=False, date__gte=min(recorded, default=date.min))
    late = missed.order_by("-date").values_list("date", flat=True)[:DATES_SHOWN]
    listed = (*recorded, *failed, *late, *(row[0] for row in under_way))
    days = {day: BusinessDate(day) for day in listed}
    for deadline in task.deadlines.filter(date__in=days):
        days[deadline.date].deadline = deadline
    _add_record(task, days)
    for day, status, count, pk in under_way:
        days[day].outcomes.append(Outcome(status, "", count, pk))
    named = [each.execution_id for day in days.values() for each in day.outcomes]
    stored = set(Execution.objects.filter(pk__in=named).values_list("pk", flat=True))
    for day in days.values():
        day.has_failed = day.date in failed
        day.outcomes.sort(key=lambda each: _WORST_FIRST.index(Status(each.status)))
        for outcome in day.outcomes:
            outcome.execution_id = outcome.execution_id if outcome.execution_id in stored else None
    return sorted(days.values(), key=lambda day: day.date, reverse=True)


def failed_dates(task: Task) -> list[date]:
    """The dates whose latest outcome is a failure or a miss, and that are not being put right."""
    # A launch for a date has no file, so only Run again puts a file's failure right.
    if task.launch == Task.Launch.FILE:
        return []
    if not (candidates := _dates_of(_record(task).filter(_UNDONE), _FAILED_DATES_READ)):
        return []
    by_date = _record(task).filter(date__in=candidates).values_list("date")
    latest = by_date.annotate(last=Max("execution_id"), undone=Max("execution_id", filter=_UNDONE))
    live = _live(task).filter(business_date__in=candidates)
    busy = set(live.values_list("business_date", flat=True).distinct())
    failed = [day for day, last, undone in latest if last == undone and day not in busy]
    return sorted(failed, reverse=True)[:FAILED_DATES_OFFERED]


def _record(task: Task) -> QuerySet[Standing]:
    """A skip for overlap, and a watch's own record, say nothing of how the work stands."""
    return task.standings.exclude(reason=Reason.OVERLAP).exclude(variant=Variant.CHECK)


def _live(task: Task) -> QuerySet[Execution]:
    return Execution.objects.live().without_items().filter(task=task).exclude(business_date=None)


def _dates_of(rows: QuerySet[Standing], most: int) -> list[date]:
    return list(rows.order_by("-date").values_list("date", flat=True).distinct()[:most])


def _add_record(task: Task, days: dict[date, BusinessDate]) -> None:
    made_up = _made_up_for(task, days.keys())
    groups = _record(task).filter(date__in=days).values_list("date", "status", "reason", "outcome")
    for day, status, reason, outcome, total, pk, ended_at in groups.annotate(
        Sum("count"), Max("execution_id"), Max("finished_at")
    ):
        if (count := total - made_up[day][status, reason, outcome]) <= 0:
            continue
        is_step = outcome == Standing.Outcome.FAILED and status not in FAILURES
        was_set_ok = Standing(outcome=outcome, status=status).was_set_ok
        days[day].outcomes.append(Outcome(status, reason, count, pk, is_step, was_set_ok))
        days[day].ended_at = max(ended_at, days[day].ended_at or ended_at)


def _made_up_for(task: Task, days: Collection[date]) -> dict[date, Counter[tuple[str, ...]]]:
    """By date and kind of outcome: how many due times within spans were made up for later."""
    rows = _record(task).filter(date__in=days)
    repairs = rows.filter(last_due_at=None).exclude(purpose="").exclude(variant=Variant.BY_HAND)
    times = defaultdict(list)
    for day, due_at in repairs.values_list("date", "due_at"):
        times[day].append(due_at)
    made_up: dict[date, Counter[tuple[str, ...]]] = defaultdict(Counter)
    for span in rows.filter(date__in=times, last_due_at__isnull=False).defer("outputs"):
        last = span.last_due_at or span.due_at
        within = sum(span.due_at <= at <= last for at in times[span.date])
        made_up[span.date][span.status, span.reason, span.outcome] += min(within, span.count)
    return made_up
