"""What operators have decided about a task's dates: that they wait, or that they are not needed."""

import datetime
from collections.abc import Mapping

from django.db import models
from django.db.models import Q

from tasks.models.task import Task


class Decision(models.Model):
    #: No constraint: version 0.1.0 does not know these tables, and must still be able to tidy up.
    task = models.ForeignKey(Task, models.CASCADE, related_name="%(class)ss", db_constraint=False)
    #: It was released or taken back. The row stays, so that a repeat can be told who did that.
    is_lifted = models.BooleanField(default=False)
    #: Who made the decision or, once it is lifted, who lifted it.
    by = models.CharField(max_length=200)
    at = models.DateTimeField()
    note = models.TextField(blank=True)

    class Meta:
        abstract = True


class Hold(Decision):
    """A date's own row decides for that date, so one date of a held task can be released."""

    #: Empty for all dates.
    date = models.DateField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint("task", "date", name="one_hold_a_date"),
            models.UniqueConstraint("task", condition=Q(date=None), name="one_hold_of_all_dates"),
        ]


class DateSkip(Decision):
    """The task is not needed on this business date."""

    date = models.DateField()
    #: For a task that nothing may launch on that date: the skip that was recorded in its place.
    stand_in_id = models.BigIntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint("task", "date", name="one_skip_a_date")]


def hold_on(day: datetime.date | None, holds: Mapping[datetime.date | None, Hold]) -> Hold | None:
    """The hold that is in force on a date. `holds` has one task's rows, by their dates."""
    hold = holds.get(day) or holds.get(None)
    return hold if hold and not hold.is_lifted else None
