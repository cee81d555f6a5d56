"""The holds and skipped dates of a task that are in force, and a sentence about them."""

from datetime import date, datetime, timedelta

from django.utils.translation import gettext as _

from tasks.details import Detail
from tasks.engine.days.decisions import Decisions
from tasks.engine.queue.gates.hold import why_held
from tasks.engine.queue.gates.skip import why_skipped
from tasks.models import DateSkip, Hold, Task

#: A skip of an earlier date is history, and is in the day's record.
_SKIPS_SHOWN_FOR = timedelta(days=1)


def holds_of(task: Task) -> list[Hold]:
    """The hold of all dates comes first."""
    holds = task.holds.filter(is_lifted=False) if task.has_holds else []
    return sorted(holds, key=lambda hold: hold.date or date.min)


def coming_skips(task: Task, now: datetime) -> list[DateSkip]:
    since = task.business_days.date_of(now) - _SKIPS_SHOWN_FOR
    if not task.may_be_skipped(since):
        return []
    return list(task.dateskips.filter(is_lifted=False, date__gte=since).order_by("date"))


def decided_about(task: Task, day: date) -> Detail:
    """What becomes of an execution that is launched for this date. Empty if it runs as usual."""
    decisions = Decisions([(task, day)])
    if skip := decisions.skip(task.pk, day):
        return why_skipped(skip)
    if hold := decisions.hold(task.pk, day):
        return Detail.of(_("Its executions for %s wait.") % day, why_held(hold, task))
    return Detail()
