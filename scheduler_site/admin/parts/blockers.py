"""Leads from a waiter to what holds it up, since that is where an operator has to act."""

from datetime import date

from django.db.models import Case, Q, When

from scheduler_site.admin.parts.offers import Subject
from tasks.details import Detail
from tasks.models import Reason, Standing, Task
from tasks.models.attention import task_and_date_of
from tasks.models.project import Actor


def blocker_of(user: Actor, waiter: Subject, wait: Detail | None) -> Subject | None:
    """The task and date at the root of a wait, if there is one and the user may view it."""
    if not wait or not (place := task_and_date_of(wait.cause or "")):
        return None
    # A hold or an approval is its own root.
    if place == (waiter.task.pk, waiter.date):
        return None
    task = Task.objects.visible_to(user).filter(pk=place[0]).first()
    return subject_on(task, place[1]) if task else None


def subject_on(task: Task, day: date) -> Subject:
    """With the execution that matters most for the date: a live one, a failure, or the latest."""
    failed = task.standings.filter(date=day, outcome=Standing.Outcome.FAILED).values("execution_id")
    rank = Case(When(finished_at=None, then=0), When(Q(pk__in=failed), then=1), default=2)
    dated = task.executions.without_items().filter(business_date=day)
    found = dated.exclude(reason=Reason.OVERLAP).light().order_by(rank, "-pk").first()
    return Subject(task, day, found)
