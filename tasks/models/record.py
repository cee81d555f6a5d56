"""What is remembered about a task beyond its stored executions."""

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models import F, Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from servers.fields import EncryptedDictField
from tasks.details import Detail, storage
from tasks.models.status import Status
from tasks.models.task import Task

#: The states whose summary of attention was last written by version 0.1.0.
WRITTEN_BY_OLD_VERSION = (
    Q(attention_at__isnull=False, summarized_at__isnull=True)
    | Q(attention_at__isnull=True, summarized_at__isnull=False)
    | Q(attention_at__lt=F("summarized_at"))
    | Q(attention_at__gt=F("summarized_at"))
)


class TaskState(models.Model):
    """Kept by the engine, so that lists need not search the history."""

    class Attention(models.TextChoices):
        FAILING = "failing", _("Failing")
        LOST = "lost", _("Lost")
        LATE = "late", _("Late")
        AT_RISK = "at_risk", _("At risk")
        MISSED = "missed", _("Missed")
        PAUSED = "paused", _("Paused")
        RECOVERED = "recovered", _("Recovered")

    task = models.OneToOneField(Task, models.CASCADE, primary_key=True, related_name="state")
    last_status = models.CharField(max_length=10, choices=Status, blank=True)
    last_ended_at = models.DateTimeField(null=True)
    #: Ids, not foreign keys: the executions may have been pruned.
    last_execution_id = models.BigIntegerField(null=True)
    attention_execution_id = models.BigIntegerField(null=True)
    #: When it last succeeded with no failed step.
    succeeded_at = models.DateTimeField(null=True)
    failure_streak = models.PositiveIntegerField(default=0)
    #: A summary: the task's most pressing row of `Attention`, or empty if it has none.
    attention = models.CharField(max_length=10, choices=Attention, blank=True)
    attention_at = models.DateTimeField(null=True)
    attention_detail = models.TextField(blank=True)
    attention_codes = models.JSONField(null=True)
    #: A copy of `attention_at`, which version 0.1.0 does not keep up.
    summarized_at = models.DateTimeField(null=True)
    #: The last date for which `late` was raised, until the task succeeds for that date.
    late_date = models.DateField(null=True)
    #: When to arm the next deadline of a task that starts when ready. A new task is looked at once.
    arms_at = models.DateTimeField(null=True, default=timezone.now)
    #: A deadline that version 0.1.0 has armed.
    deadline_at = models.DateTimeField(null=True)
    #: Over the stored successes, as of the last pruning.
    average_seconds = models.FloatField(null=True)
    #: Its latest durations and files' times; see tasks/engine/lifecycle/samples.py.
    samples = models.JSONField(null=True)
    needs_pruning = models.BooleanField(default=False)
    #: The latest due time whose record was pruned.
    pruned_until = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["attention_at"], condition=~models.Q(attention=""), name="needs_attention"
            ),
            models.Index(
                fields=["deadline_at"],
                condition=models.Q(deadline_at__isnull=False),
                name="coming_deadlines",
            ),
            models.Index(
                fields=["task"], condition=models.Q(needs_pruning=True), name="needs_pruning"
            ),
            models.Index(fields=["task"], condition=WRITTEN_BY_OLD_VERSION, name="old_summaries"),
            models.Index(fields=["arms_at"], condition=Q(arms_at__isnull=False), name="to_arm"),
        ]

    @property
    def coded_attention(self) -> Detail:
        return storage.decode(self.attention_detail, self.attention_codes, self.task_id)


class Tally(models.Model):
    """A task's executions that ended with one status on one day, in the default time zone."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="tallies", db_index=False)
    day = models.DateField()
    status = models.CharField(max_length=10, choices=Status)
    count = models.BigIntegerField(default=0)
    seconds = models.FloatField(default=0)
    longest_seconds = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task", "day", "status"], name="one_tally")]
        indexes = [models.Index(fields=["day", "status", "count"], name="tallies_by_day")]


class PrunedLaunch(models.Model):
    """What remains of a pruned execution; see tasks.engine.lifecycle.pruned_launches."""

    launch = models.CharField(max_length=200, db_index=True)
    execution_id = models.BigIntegerField()
    pruned_at = models.DateTimeField()
    given = EncryptedDictField(default=dict)
    #: Some of the execution's fields, by name.
    ending = models.JSONField(encoder=DjangoJSONEncoder)
    origin_id = models.BigIntegerField(null=True, db_index=True)
    origin_path = models.JSONField(default=list)
    #: What it had done, as tasks.engine.lifecycle.resumption describes it.
    plan = models.JSONField(default=dict)


class Revision(models.Model):
    task = models.ForeignKey(Task, models.CASCADE, related_name="revisions", db_index=False)
    number = models.PositiveIntegerField()
    #: The task as `export` gives it, so without secrets.
    definition = models.JSONField()
    author = models.CharField(max_length=200, blank=True)
    #: Whether its author changed what the task runs. Empty if an earlier version stored it.
    changes_work = models.BooleanField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint("task", "number", name="one_revision_a_number")]


class InactivePeriod(models.Model):
    task = models.ForeignKey(Task, models.CASCADE, related_name="inactive_periods")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField(null=True)
