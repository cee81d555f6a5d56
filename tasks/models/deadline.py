"""By when work must be done: each date's deadline, and `late_after` for work not launched yet."""

from django.db import models

from tasks.models.task import Task


class Deadline(models.Model):
    """A task's deadline on one business date. Once judged, it is part of the day's record."""

    #: No constraint: version 0.1.0 does not know this table, and must still be able to tidy up.
    task = models.ForeignKey(
        Task, models.CASCADE, related_name="deadlines", db_constraint=False, db_index=False
    )
    date = models.DateField()
    #: The date's first due time, and the task whose schedule gave it: this one, or its workflow.
    #: Both are empty if the deadline counts from the start of the day.
    due_at = models.DateTimeField(null=True)
    scheduled_task_id = models.BigIntegerField(null=True)
    at = models.DateTimeField()
    #: Empty until the deadline has passed. A later success does not change it.
    is_met = models.BooleanField(null=True)
    #: The success that met it, or the first after it. The record keeps only a rerun's own time.
    succeeded_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint("task", "date", name="one_deadline_a_date")]
        indexes = [
            models.Index(fields=["at"], condition=models.Q(is_met=None), name="unjudged_deadlines"),
            models.Index(fields=["date"], name="deadlines_by_date"),
        ]


class ExpectedRun(models.Model):
    """A step, or a task that starts when ready, has `late_after` and is due.

    It may never get an execution that could be late. The row is deleted when it is judged.
    """

    task = models.ForeignKey(Task, models.CASCADE, related_name="+", db_constraint=False)
    date = models.DateField()
    due_at = models.DateTimeField()
    #: The task that was due then. If it is empty, any run of the date is the expected one.
    workflow_id = models.BigIntegerField(null=True)
    late_at = models.DateTimeField(db_index=True)
