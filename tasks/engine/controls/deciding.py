"""What hold, skip and force have in common."""

from datetime import date, datetime, timedelta

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from tasks import liveness
from tasks.engine.controls.dated_launches import MAX_LAUNCH_DAYS_AHEAD
from tasks.errors import Refused
from tasks.models import Task
from tasks.models.standing import RECORD_KEPT


def reread(task: Task) -> Task:
    if (stored := Task.objects.filter(pk=task.pk).first()) is None:
        raise Refused(_("%s has been deleted.") % task.name)
    return stored


def check_date(task: Task, day: date, now: datetime) -> None:
    today = task.business_days.date_of(now)
    first, last = today - RECORD_KEPT, today + timedelta(days=MAX_LAUNCH_DAYS_AHEAD)
    if not first <= day <= last:
        message = _("%(date)s is too far away. Give a date from %(first)s to %(last)s.")
        raise ValidationError({"date": message % {"date": day, "first": first, "last": last}})


def refuse_beside_released_workers() -> None:
    if names := [worker.name for worker in liveness.released_workers()]:
        text = _("A worker of Dueline 0.1.0 would ignore this. Stop or upgrade it first: %s.")
        raise Refused(text % ", ".join(names))
