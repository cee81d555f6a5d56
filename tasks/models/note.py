"""What operators leave behind for a task's business date. Both tables outlive the executions."""

from django.db import models

from tasks.models.task import Task


class Note(models.Model):
    """A note for the next shift. It is kept as long as the day's record."""

    #: No constraint: version 0.1.0 does not know this table, and must still be able to tidy up.
    task = models.ForeignKey(
        Task, models.CASCADE, related_name="shift_notes", db_constraint=False, db_index=False
    )
    date = models.DateField()
    #: An id, not a foreign key: the execution may have been pruned.
    execution_id = models.BigIntegerField()
    by = models.CharField(max_length=200)
    at = models.DateTimeField()
    text = models.TextField()

    class Meta:
        ordering = ["pk"]
        indexes = [
            models.Index(fields=["task", "date"], name="notes_of_task"),
            models.Index(fields=["date"], name="notes_by_date"),
        ]


class Acknowledgement(models.Model):
    """A row of `Attention` that someone has closed, kept so that this can be undone."""

    #: The id of that row, by which held reports refer to it.
    id = models.BigIntegerField(primary_key=True)
    #: Rows that were acknowledged together share this number, and come back together.
    batch = models.BigIntegerField(db_index=True)
    #: No constraint, as above.
    task = models.ForeignKey(Task, models.CASCADE, related_name="+", db_constraint=False)
    execution_id = models.BigIntegerField(null=True, db_index=True)
    by = models.CharField(max_length=200)
    at = models.DateTimeField()
    #: The row's other fields, by name.
    fields = models.JSONField()
