"""That a deadline has been at risk, so that `at_risk` is raised once a date."""

from django.db import models

from tasks.models.task import Task


class Risk(models.Model):
    """Not a column of `Deadline`: a risk can be seen before the due time that arms that row."""

    #: No constraint: version 0.1.0 does not know this table, and must still be able to tidy up.
    task = models.ForeignKey(
        Task, models.CASCADE, related_name="+", db_constraint=False, db_index=False
    )
    date = models.DateField()
    #: When it was first seen.
    raised_at = models.DateTimeField()
    #: Whether the latest prediction still saw it. While that lasts, an acknowledgement holds.
    is_open = models.BooleanField(default=True)

    class Meta:
        constraints = [models.UniqueConstraint("date", "task", name="one_risk_a_date")]
        indexes = [
            models.Index(fields=["task"], condition=models.Q(is_open=True), name="open_risks")
        ]
