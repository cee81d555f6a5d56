"""What an action has noted for the attempts after it: see dueline/ledger.py."""

from django.db import models

from tasks.models.execution import Execution
from tasks.models.task import Task


class LedgerEntry(models.Model):
    #: No constraints: version 0.1.0 does not know this table, and must still be able to tidy up.
    task = models.ForeignKey(
        Task, models.CASCADE, related_name="+", db_constraint=False, db_index=False
    )
    #: For `run_on: every`, the worker's name: each has work of its own.
    target = models.CharField(max_length=200, blank=True)
    key = models.CharField(max_length=100)
    #: The last to write it. Empty in a lasting entry once that has been pruned.
    execution = models.ForeignKey(
        Execution, models.CASCADE, null=True, related_name="+", db_constraint=False
    )
    is_lasting = models.BooleanField(default=False)
    facts = models.JSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["task", "target", "key"], name="one_entry_a_key")
        ]
