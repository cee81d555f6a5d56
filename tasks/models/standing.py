"""The day's record: how each due time, file or worker of a task stands on a business date."""

from datetime import timedelta

from django.db import models

from tasks.models.status import SUCCESSES, Reason, Status
from tasks.models.task import Task

RECORD_KEPT = timedelta(days=400)


class Standing(models.Model):
    """How one piece of a task's work last ended. It outlives the execution that it tells of.

    A row with a `last_due_at` is a span: it stands for several due times that ended alike, and any
    row for a single due time within it takes precedence.
    """

    class Outcome(models.TextChoices):
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        #: Skipped as `not_needed`, which counts as a success.
        NOT_NEEDED = "not_needed"
        #: A handler that had no failure to handle. What follows it is not needed either.
        BRANCH_NOT_TAKEN = "branch_not_taken"
        #: Stopped, or skipped for any other reason.
        NOT_RUN = "not_run"

    #: No constraint: version 0.1.0 does not know this table, and must still be able to tidy up.
    task = models.ForeignKey(
        Task, models.CASCADE, related_name="standings", db_constraint=False, db_index=False
    )
    date = models.DateField()
    #: `Execution.work_key`, or for a span a key of its own.
    key = models.TextField()
    due_at = models.DateTimeField()
    last_due_at = models.DateTimeField(null=True)
    count = models.BigIntegerField(default=1)
    outcome = models.CharField(max_length=20, choices=Outcome)

    # The rest is copied from the execution, or for a span from its latest one.
    execution_id = models.BigIntegerField()
    variant = models.CharField(max_length=20, blank=True)
    target = models.CharField(max_length=200, blank=True)
    purpose = models.CharField(max_length=10, blank=True)
    status = models.CharField(max_length=10, choices=Status)
    reason = models.CharField(max_length=12, choices=Reason, blank=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField()
    outputs = models.JSONField(null=True)
    #: Equal to `execution_id` while a workflow has been asked to run this step again, and has yet
    #: to reach it. The next ending changes `execution_id`, so nothing need clear this.
    outdated_id = models.BigIntegerField(null=True)
    #: For a Resume that did not succeed, once it is pruned: the steps that its plan kept.
    kept_plan = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint("task", "date", "key", name="one_standing")]
        indexes = [models.Index(fields=["date"], name="standings_by_date")]

    @property
    def is_outdated(self) -> bool:
        return self.outdated_id == self.execution_id

    @property
    def was_set_ok(self) -> bool:
        """Whether its success is someone's word, so that its times say nothing of a real run."""
        return self.outcome == self.Outcome.SUCCEEDED and self.status not in SUCCESSES

    @property
    def is_success(self) -> bool:
        return self.outcome not in (self.Outcome.FAILED, self.Outcome.NOT_RUN)
