"""Judges deadlines and expected runs when their time has passed, by the day's record."""

from datetime import date, datetime, timedelta

from django.db.models import Q, QuerySet
from django.utils.translation import gettext_noop as _

from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.db.timed_checks import in_batches
from tasks.details import Wording, wordings
from tasks.engine.days.decisions import is_skipped
from tasks.engine.days.due import DueDates
from tasks.engine.lifecycle import lateness, records
from tasks.engine.lifecycle.late_causes import live_on
from tasks.models import Deadline, ExpectedRun, Reason, Standing, Task, TaskState
from tasks.models.status import Variant

NOT_LAUNCHED_WHEN_LATE = Wording(
    "not_launched_when_late", _("It had not been launched when it should have ended.")
)

_NOT_NEEDED = (Standing.Outcome.NOT_NEEDED, Standing.Outcome.BRANCH_NOT_TAKEN)
_SUCCESSES = (Standing.Outcome.SUCCEEDED, *_NOT_NEEDED)


def _take_over_all(states: list[TaskState], _now: datetime) -> None:
    for state in states:
        _take_over(state)


def _judge_deadlines(deadlines: list[Deadline], now: datetime) -> None:
    for deadline in deadlines:
        _judge_deadline(deadline, now)


def _judge_runs(runs: list[ExpectedRun], now: datetime) -> None:
    ExpectedRun.objects.filter(pk__in=[run.pk for run in runs]).delete()
    for run in runs:
        _judge_run(run, now)


@prepared
def _armed_by_old_version(now: datetime) -> QuerySet[TaskState]:
    return TaskState.objects.filter(deadline_at__lte=now).select_related("task")


@prepared
def _passed_deadlines(now: datetime) -> QuerySet[Deadline]:
    passed = Deadline.objects.filter(is_met=None, at__lte=now)
    # Waiters come last, so that the one report of a cause is that of the task at its root.
    return passed.select_related("task").order_by("at", "task__has_needs", "pk")[: lateness.BATCH]


@prepared
def _passed_runs(now: datetime) -> QuerySet[ExpectedRun]:
    passed = ExpectedRun.objects.filter(late_at__lte=now)
    return passed.select_related("task").order_by("late_at", "pk")[: lateness.BATCH]


def _take_over(state: TaskState) -> None:
    """Version 0.1.0 stores only the moment of a deadline, which is within a day of its due time."""
    task, at = state.task, state.deadline_at
    TaskState.objects.filter(pk=state.pk).update(deadline_at=None)
    if at is None or task.deadline is None:
        return
    due, since = DueDates([task.pk]), at - timedelta(days=1)
    days = sorted({task.business_days.date_of(moment) for moment in (since, at)})
    armed_by = [
        Deadline(task=task, date=day, due_at=first, scheduled_task_id=task.pk, at=at)
        for day in days
        if (first := due.first_run(task.pk, day)) and since <= first < at
    ]
    deadline = armed_by[-1] if armed_by else Deadline(task=task, date=days[-1], at=at)
    # The day's record may lack what that version ran, so its own rule for a success applies.
    if state.succeeded_at and state.succeeded_at > since:
        deadline.is_met = True
    Deadline.objects.bulk_create([deadline], ignore_conflicts=True)


def _judge_deadline(deadline: Deadline, now: datetime) -> None:
    task, day = deadline.task, deadline.date
    is_wanted = task.deadline is not None and task.active and _is_still_due(task, day)
    if not is_wanted or _began_too_late(deadline):
        deadline.delete()
        return
    successes = _record_of(task.pk, day).filter(outcome__in=_SUCCESSES)
    if deadline.due_at and task.launch == Task.Launch.SCHEDULED:
        # A launch by hand does not stand for a due time that was still to come.
        successes = successes.exclude(variant=Variant.BY_HAND, finished_at__lt=deadline.due_at)
    in_order = successes.order_by("finished_at").values_list("finished_at", "outcome")
    first, outcome = in_order.first() or (None, None)
    deadline.succeeded_at = first if outcome == Standing.Outcome.SUCCEEDED else None
    is_not_needed = not first and (is_skipped(task, day) or _was_not_needed(task.pk, day))
    deadline.is_met = first <= deadline.at if first else is_not_needed
    bulk.update([deadline], ["is_met", "succeeded_at"])
    if first or deadline.is_met:
        return
    # After an outage of days, each date needs attention, and only the last one is reported.
    later = task.deadlines.filter(date__gt=day, is_met=None, at__lte=now).values("date")
    done = Standing.objects.filter(task=task, outcome__in=_SUCCESSES, date__in=later)
    is_news = not later.exclude(date__in=done.values("date")).exists()
    detail = wordings.DEADLINE_MISSED(time=f"{task.deadline:%H:%M}")
    records.note_late(task, day, live_on(task.pk, day).first(), detail, now, is_news)


def _judge_run(run: ExpectedRun, now: datetime) -> None:
    task, day = run.task, run.date
    if task.late_after is None or not task.active or not _is_still_due(task, day):
        return
    if is_skipped(task, day):
        return
    ended, live = _record_of(task.pk, day).exclude(reason=Reason.DEPENDENCY), live_on(task.pk, day)
    if run.workflow_id:
        ended = ended.filter(Q(due_at__gte=run.due_at) | Q(last_due_at__gte=run.due_at))
        live = live.filter(due_at=run.due_at)
    if execution := live.first():
        if not execution.late:
            lateness.raise_late(execution, now)
    elif not (
        ended.exists()
        or _was_not_needed(task.pk, day, since=run.due_at if run.workflow_id else None)
        # A workflow that is paused for a day would otherwise report each of its due times.
        or lateness.is_known_to_be_late(task.pk, day)
    ):
        records.note_late(task, day, None, NOT_LAUNCHED_WHEN_LATE(), now)


def _began_too_late(deadline: Deadline) -> bool:
    """A watch that is made after the day's deadline first meets it on the next date."""
    is_watch = Q(pk=deadline.scheduled_task_id or 0, launch=Task.Launch.FILE)
    next_date = deadline.task.deadlines.filter(date__gt=deadline.date, at=deadline.at)
    return next_date.exists() and Task.objects.filter(is_watch).exists()


def _is_still_due(task: Task, day: date) -> bool:
    """A task that starts when ready was armed ahead, and a calendar may have changed since."""
    return not task.start_when_ready or DueDates([task.pk]).is_due(task.pk, day)


def _was_not_needed(task_id: int, day: date, since: datetime | None = None) -> bool:
    """Whether a step was left out only because each workflow around it was not needed."""
    record = Standing.objects.filter(date=day)
    if since:
        record = record.filter(due_at__gte=since)
    if record.filter(task=task_id).exists() or live_on(task_id, day).exists():
        return False
    due = DueDates([task_id])
    outcomes: dict[int, set[str]] = {}
    for pk, outcome in record.filter(task__in=due.tasks).values_list("task", "outcome").distinct():
        outcomes.setdefault(pk, set()).add(outcome)
    level, has_excuse = {task_id}, False
    while level := {parent for pk in level for parent in due.parents[pk]}:
        for pk in list(level):
            if pk in outcomes and outcomes[pk] <= set(_NOT_NEEDED):
                has_excuse = True
                level.remove(pk)
            elif pk in outcomes or due.first_run(pk, day):
                return False
    return has_excuse


def _record_of(task_id: int, day: date) -> QuerySet[Standing]:
    return Standing.objects.filter(task=task_id, date=day).exclude(variant=Variant.CHECK)


CHECKS = (
    in_batches(_armed_by_old_version, _take_over_all),
    in_batches(_passed_deadlines, _judge_deadlines),
    in_batches(_passed_runs, _judge_runs),
)
