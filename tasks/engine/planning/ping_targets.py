"""Which run a ping reports on. These functions only read."""

from datetime import datetime, timedelta
from itertools import pairwise

from django.db.models import Exists, OuterRef, Q, QuerySet

from tasks.actions.external import grace_of
from tasks.engine.lifecycle import propagation
from tasks.models import Execution, Ping, Status, Task, Trigger
from tasks.models.status import Variant
from tasks.timetables import days_by_calendar, timetable_of

#: The `curl --retry 5` of the task's page gives up sooner than this.
_RETRIED_WITHIN = timedelta(minutes=2)


def aim(ping: Ping) -> None:
    """Give a new ping its `due_at`, its `execution_id`, both or neither."""
    due_at, is_near = due_time_of(ping.task, ping.at)
    if begun := _start_of(ping, due_at):
        ping.due_at, ping.execution_id = begun.due_at, begun.execution_id
        return
    waiter = _launched_to_wait(ping.task)
    if waiter and (not is_near or _signals(ping.task).filter(due_at=due_at).exists()):
        ping.execution_id = waiter.pk
        ping.due_at = None if waiter.variant else waiter.due_at
    else:
        ping.due_at = due_at


def due_time_of(task: Task, at: datetime) -> tuple[datetime | None, bool]:
    """The nearest due time within the grace, or else the last one; and whether it is the former.

    Those on closed days count, or a job that knows no holidays would report on the day before.
    """
    if task.launch != Task.Launch.SCHEDULED:
        return None, False
    days = days_by_calendar([task]).get(task.calendar_id)
    # The schedules know nothing of the due times from before they were last changed.
    planned = task.executions.filter(trigger__in=(Trigger.SCHEDULE, Trigger.CATCH_UP))
    latest = planned.filter(due_at__lte=at).order_by("-pk").values_list("due_at", "last_due_at")
    times = [min(last or first, at) for first, last in latest[:1]]
    for schedule in task.schedules.filter(problem=""):
        table = timetable_of(schedule, task, days)
        around = filter(None, (table.until(at), table.after(at)))
        times += (due.at for due in around if due.at > schedule.counts_from)
    nearest = min(times, key=lambda time: (abs(time - at), time), default=None)
    if nearest and abs(nearest - at) <= timedelta(seconds=grace_of(task.config)):
        return nearest, True
    return max((time for time in times if time <= at), default=None), False


def execution_of(ping: Ping) -> Execution | None:
    """The latest try at the work that the ping reports on, with its row locked."""
    mine = propagation.locked().filter(task=ping.task_id, item=None)
    aimed_at = mine.filter(pk=ping.execution_id).first() if ping.execution_id else None
    if aimed_at and aimed_at.is_live:
        return aimed_at
    if ping.due_at:
        tries = mine.exclude(variant__in=Variant.values)
        own = tries.filter(due_at=ping.due_at).filter(
            Q(last_due_at=None) | Q(last_due_at=ping.due_at)
        )
        return (
            own.last() or tries.filter(due_at__lte=ping.due_at, last_due_at__gte=ping.due_at).last()
        )
    if aimed_at:
        return mine.filter(due_at=aimed_at.due_at, variant=aimed_at.variant).last()
    return mine.last() if ping.kind == Ping.Kind.LOG else None


def _signals(task: Task) -> QuerySet[Ping]:
    return task.pings.exclude(kind=Ping.Kind.LOG).defer("body").order_by("at", "pk")


def _start_of(ping: Ping, due_at: datetime | None) -> Ping | None:
    """The earlier ping of the run that this one goes on with, however long that run has taken.

    `due_at` is the due time that the ping would have by the clock alone.
    """
    if ping.kind == Ping.Kind.START:
        return None
    if ping.rid and (same := _signals(ping.task).filter(rid=ping.rid).order_by("pk").last()):
        return same
    last = _signals(ping.task).last()
    is_early = due_at is not None and due_at > ping.at
    if is_early and last and last.is_result and not ping.rid:
        return _result_sent_again(ping)
    if not last or last.kind != Ping.Kind.START or (last.rid and ping.rid):
        return None
    # The result of a run that has overrun must not pass for an early one of the next due time.
    if last.is_pending or is_early:
        return last
    run = Execution.objects.light().filter(pk=last.execution_id or 0).first()
    # With no due time to go by, a late result is that of the run which has timed out.
    return last if run and (run.status == Status.RUNNING or not last.due_at) else None


def _result_sent_again(ping: Ping) -> Ping | None:
    """The result that ended the last started run just now, if this ping says the same.

    A client that got no answer tries again, and that is no early success of the next due time.
    """
    signals, since = _signals(ping.task), ping.at - _RETRIED_WITHIN
    latest = [*signals.filter(at__lt=since).reverse()[:1], *signals.filter(at__gte=since)]
    results = [each for before, each in pairwise(latest) if before.kind == Ping.Kind.START]
    is_same = results and (results[-1].kind, results[-1].exit_code) == (ping.kind, ping.exit_code)
    return results[-1] if is_same else None


def _launched_to_wait(task: Task) -> Execution | None:
    """A step, a backfill or a launch by hand that has had no ping yet. The oldest date is first."""
    is_pinged = Exists(_signals(task).filter(execution_id=OuterRef("pk")))
    queued = task.executions.live().filter(~is_pinged, status=Status.QUEUED, schedule_id=None)
    waiting = queued.exclude(resume_plan__has_key="own").light()
    return waiting.order_by("-admitted", "due_at", "pk").first()
