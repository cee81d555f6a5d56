"""What a task waits for, and which queued executions an ending concerns."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from tasks.models.execution import Execution
from tasks.models.task import Task

MAX_WAITS = 500


class Wait(models.Model):
    """One task or file in a task's `waits_for`."""

    class Ends(models.TextChoices):
        SUCCESS = "success", _("Succeeded")
        FAILURE = "failure", _("Failed")
        ANY = "any", _("Ended in any way")

    class Date(models.TextChoices):
        SAME = "same", _("The same date")
        PREVIOUS = "previous", _("Its previous date")

    class IfNotDue(models.TextChoices):
        SKIP = "skip", _("Skip this task")
        GO = "go", _("Go on without it")

    task = models.ForeignKey(Task, models.CASCADE, related_name="waits")
    #: The entry's place in `waits_for`. The rows of an `any` share it, and one of them is enough.
    entry = models.PositiveIntegerField()

    #: Empty for a file. A deleted task stays while one waits for it, and keeps its waiters queued.
    #: No constraint: version 0.1.0 does not know this table, and must still be able to tidy up.
    awaited = models.ForeignKey(
        Task, models.DO_NOTHING, null=True, db_constraint=False, related_name="waiters"
    )
    ends = models.CharField(_("until it has"), max_length=10, choices=Ends, default=Ends.SUCCESS)
    date = models.CharField(_("for"), max_length=10, choices=Date, default=Date.SAME)
    if_not_due = models.CharField(
        _("if it is not due"), max_length=10, choices=IfNotDue, default=IfNotDue.SKIP
    )
    #: For a file task: how many of its files must have succeeded.
    count = models.PositiveIntegerField(_("files"), default=1)

    #: A path with placeholders, whose last part may be a glob.
    file = models.CharField(_("file"), max_length=1000, blank=True)
    #: Empty for a file on the worker's host.
    server = models.ForeignKey(
        "servers.Server", models.PROTECT, null=True, blank=True, related_name="waits"
    )
    #: In seconds.
    settle = models.PositiveIntegerField(_("settle"), default=10)

    class Meta:
        ordering = ["entry", "pk"]

    @property
    def file_key(self) -> str:
        """Names a wait for a file among its task's. Unlike the row's id, it outlives an edit."""
        return f"{self.server_id or ''}:{self.file}"


class Need(models.Model):
    """A queued execution is judged again whenever this task is launched or ends for this date."""

    execution = models.ForeignKey(
        Execution, models.CASCADE, related_name="needs", db_constraint=False
    )
    task_id = models.BigIntegerField()
    date = models.DateField()
    #: If set, only executions under this root count, so that other runs cost the waiter nothing.
    root_id = models.BigIntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["task_id", "date"], name="who_needs")]
