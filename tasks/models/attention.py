"""What needs attention: a row for each thing that is neither put right nor acknowledged."""

import datetime
import secrets

from django.db import models
from django.utils.translation import gettext_lazy as _

from tasks.details import Detail, storage
from tasks.models.task import Task


def new_attention_id() -> int:
    return secrets.randbits(62) + 1


def cause_of(task_id: int, day: datetime.date | None) -> str:
    """The `cause` that waits for this task and date have."""
    return f"task:{task_id}:{day}"


def task_and_date_of(cause: str) -> tuple[int, datetime.date] | None:
    """None for a cause that is no task, such as a file or a deadlock."""
    if not cause.startswith("task:"):
        return None
    _kind, task_id, day = cause.split(":")
    return int(task_id), datetime.date.fromisoformat(day)


class Attention(models.Model):
    """A row is deleted when it is closed. It outlives the execution that it tells of.

    A task has one row for each piece of work that failed, one for each stuck execution, one for
    each date that was late, is at risk or has a miss, and one for its pause.
    """

    class Kind(models.TextChoices):
        FAILING = "failing", _("Failing")
        LOST = "lost", _("Lost")
        #: It is still queued, after a wait that was too long or in a deadlock.
        STUCK = "stuck", _("Stuck")
        LATE = "late", _("Late")
        AT_RISK = "at_risk", _("At risk")
        MISSED = "missed", _("Missed")
        PAUSED = "paused", _("Paused")
        #: A failure whose work is still not done, though later work of its date has succeeded.
        RECOVERED = "recovered", _("Recovered")

    OPEN_FAILURES = (Kind.FAILING, Kind.LOST)
    FAILURES = (*OPEN_FAILURES, Kind.RECOVERED)

    #: Made here, so that a report can refer to a row that is stored in bulk.
    id = models.BigIntegerField(primary_key=True, default=new_attention_id)
    #: No constraint: version 0.1.0 does not know this table, and must still be able to tidy up.
    task = models.ForeignKey(
        Task, models.CASCADE, related_name="attention", db_constraint=False, db_index=False
    )
    #: The business date. A pause has none.
    date = models.DateField(null=True)
    kind = models.CharField(max_length=10, choices=Kind)
    #: Follows from the kind. 0 is the most pressing.
    rank = models.PositiveSmallIntegerField(default=0)
    #: When the row was opened, and when the latest thing that it tells of happened.
    since = models.DateTimeField()
    at = models.DateTimeField()
    #: It stands for `count` failures, of a date that had too many for a row each.
    is_overflow = models.BooleanField(default=False)
    count = models.BigIntegerField(default=1)
    detail = models.TextField(blank=True)
    detail_codes = models.JSONField(null=True)
    #: For work that only waited in vain, or is late for what holds it up: the `cause` of that.
    #: A risk always has one, which may be its own task and date.
    cause = models.TextField(blank=True)

    # The rest is copied from the latest execution, if there is one.
    execution_id = models.BigIntegerField(null=True)
    work_key = models.TextField(blank=True)
    due_at = models.DateTimeField(null=True)
    target = models.CharField(max_length=200, blank=True)
    lineage = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["task", "date"], name="attention_of_task"),
            models.Index(fields=["task", "rank", "-at"], name="most_pressing"),
            models.Index(fields=["execution_id", "kind"], name="attention_of_execution"),
        ]

    @property
    def coded_detail(self) -> Detail:
        return storage.decode(self.detail, self.detail_codes, self.task_id)
