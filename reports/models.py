"""A report, the messages that it puts in the outbox, and users' inboxes."""

from __future__ import annotations

import datetime

from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from servers.fields import EncryptedTextField
from servers.models import Server
from tasks.models import Execution, Project, Task
from tasks.models.project import Actor, is_administrator


class Event(models.TextChoices):
    """What can send a report: a final status, or another event."""

    OK = "ok", _("OK")
    WARNING = "warning", _("Warning")
    ERROR = "error", _("Error")
    TIMEOUT = "timeout", _("Timeout")
    LOST = "lost", _("Lost")
    STOPPED = "stopped", _("Stopped")
    SKIPPED = "skipped", _("Skipped")
    FAILED = "failed", _("Work not done")
    LATE = "late", _("Late")
    AT_RISK = "at_risk", _("At risk")
    RECOVERED = "recovered", _("Recovered")
    MISSED = "missed", _("Missed")
    OUTPUT = "output", _("Printed something")
    APPROVAL = "approval", _("Awaits approval")


#: The events that need attention, and so can be put right or acknowledged while a report waits.
ESCALATING = (
    *(Event.FAILED, Event.ERROR, Event.TIMEOUT, Event.LOST),
    *(Event.LATE, Event.AT_RISK, Event.MISSED),
)
#: The events at which no attempt has ended, so that there are no files to attach.
WITHOUT_FILES = (Event.SKIPPED, Event.MISSED, Event.LATE, Event.AT_RISK, Event.APPROVAL)


class Report(models.Model):
    """Whom to tell of which events. A project's reports apply to its tasks that have none."""

    class Type(models.TextChoices):
        EMAIL = "email", _("Email")
        BROADCAST = "broadcast", _("Broadcast")
        MAINTAIN = "maintain", _("Maintain")
        NOTIFY = "notify", _("Chat or webhook")

    task = models.ForeignKey(Task, models.CASCADE, null=True, related_name="reports")
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="default_reports")
    position = models.PositiveIntegerField(default=0)
    type = models.CharField(_("type"), max_length=10, choices=Type)
    when = models.JSONField(_("when"), default=list)
    from_failure = models.PositiveIntegerField(default=1)
    #: Seconds for which a failure, a lateness or a miss may be put right or acknowledged unheard.
    after = models.PositiveIntegerField(null=True)
    title = models.TextField(_("title"), blank=True)
    message = models.TextField(_("message"), blank=True)
    server = models.ForeignKey(Server, models.PROTECT, null=True, related_name="reports")
    to = models.JSONField(_("addresses"), default=list)
    users = models.ManyToManyField(User, related_name="+")
    attach_result = models.BooleanField(default=False)
    #: Patterns of files on the task's host.
    attach = models.JSONField(null=True)
    maintain = models.CharField(_("maintain"), max_length=200, blank=True)
    url = EncryptedTextField(_("URL"), blank=True)

    class Meta:
        ordering = ["position"]
        verbose_name = _("report")
        verbose_name_plural = _("reports")
        constraints = [
            models.CheckConstraint(
                condition=Q(task__isnull=True, project__isnull=False)
                | Q(task__isnull=False, project__isnull=True),
                name="report_of_task_or_project",
            )
        ]

    def __str__(self) -> str:
        events = ", ".join(str(Event(event).label) for event in self.when)
        return f"{self.get_type_display()}: {events}"

    def holds(self, event: str) -> bool:
        return bool(self.after) and event in ESCALATING


class MessageQuerySet(models.QuerySet["Message"]):
    def visible_to(self, user: Actor) -> MessageQuerySet:
        if is_administrator(user):
            return self.all()
        return self.filter(task__project__in=Project.objects.visible_to(user))

    def unsent(self) -> MessageQuerySet:
        """Without the held messages, which nobody has tried to send."""
        return self.filter(state__in=Message.UNSENT, held_until=None)

    def held(self) -> MessageQuerySet:
        return self.filter(state=Message.State.PENDING, held_until__isnull=False)

    def undelivered(self) -> MessageQuerySet:
        """The messages that need attention: a try has failed, whether or not more will follow.

        A message that was acknowledged during its retries is listed again if its last try fails.
        """
        seen = Q(state=Message.State.PENDING, acknowledged_at__isnull=False)
        return self.unsent().exclude(error="").exclude(seen)


class Message(models.Model):
    """One report of one event. It copies the report, so that an edit loses nothing unsent."""

    class State(models.TextChoices):
        PENDING = "pending", _("Pending")
        SENT = "sent", _("Sent")
        FAILED = "failed", _("Failed")
        ACKNOWLEDGED = "acknowledged", _("Acknowledged")

    UNSENT = (State.PENDING, State.FAILED)

    task = models.ForeignKey(Task, models.CASCADE, related_name="outbox", verbose_name=_("task"))
    #: Empty for a deadline that is at risk, or that passed with nothing launched.
    execution = models.ForeignKey(Execution, models.CASCADE, null=True, related_name="outbox")
    event = models.CharField(_("event"), max_length=10, choices=Event)
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    #: How things stood at the event: the fields of reports.facts.Facts.
    facts = models.JSONField(default=dict)
    #: The codes of the fact `detail`. Not among the facts, where version 0.1.0 would refuse them.
    detail_codes = models.JSONField(null=True)
    business_date = models.DateField(null=True)
    #: The values of reports.repeats.Topics.
    topics = models.JSONField(null=True)
    #: The row of attention that tells of the same event, for as long as that is open.
    attention_id = models.BigIntegerField(null=True)
    #: For a report with `after`. It is emptied when the message is let go, but not when dropped.
    held_until = models.DateTimeField(null=True)

    type = models.CharField(_("type"), max_length=10, choices=Report.Type)
    #: The title and the message with their placeholders still in them.
    title = models.TextField(blank=True)
    text = models.TextField(blank=True)
    server = models.ForeignKey(Server, models.SET_NULL, null=True, related_name="+")
    to = models.JSONField(default=list)
    user_ids = models.JSONField(default=list)
    attach_result = models.BooleanField(default=False)
    #: Only in the message of an ending.
    attach = models.JSONField(null=True)
    maintain = models.CharField(max_length=200, blank=True)
    url = EncryptedTextField(blank=True)
    #: Where the message goes, without secrets. It waits only behind messages to the same place.
    destination = models.CharField(_("destination"), max_length=220)

    state = models.CharField(_("state"), max_length=12, choices=State, default=State.PENDING)
    tries = models.PositiveIntegerField(_("tries"), default=0)
    #: By the database's clock. During a try, the end of its lease.
    next_try_at = models.DateTimeField(_("next try"), db_default=Now())
    #: Random for each try, and empty between them.
    claim = models.CharField(max_length=32, blank=True)
    #: Addresses whose mail the server accepted.
    delivered_to = models.JSONField(default=list)
    #: Addresses that are not tried again unless someone asks, each with the reason.
    given_up = models.JSONField(default=dict)
    error = models.TextField(_("error"), blank=True)
    sent_at = models.DateTimeField(_("sent"), null=True)
    #: When someone took the message off the dashboard although it was still being retried.
    acknowledged_at = models.DateTimeField(null=True)

    objects = MessageQuerySet.as_manager()

    class Meta:
        verbose_name = _("outbox message")
        verbose_name_plural = _("outbox")
        indexes = [
            models.Index(fields=["state", "next_try_at"], name="outbox_by_state"),
            models.Index(
                fields=["state", "held_until"], condition=Q(held_until__isnull=False), name="held"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.get_type_display()}: {self.destination}"

    @property
    def date(self) -> datetime.date:
        """Its business date, which a message of version 0.1.0 does not store."""
        if self.execution:
            return self.execution.date
        return self.business_date or self.task.business_days.date_of(self.created_at)


class Attachment(models.Model):
    """A `tasks.runtime.attachments.CollectedFile`, while a mail may need it."""

    #: With no constraint, or a worker of version 0.1.0 could not prune the execution.
    execution = models.ForeignKey(Execution, models.CASCADE, related_name="+", db_constraint=False)
    attempt = models.PositiveIntegerField()
    patterns = models.JSONField()
    path = models.TextField(blank=True)
    note = models.TextField(blank=True)
    content = models.BinaryField(null=True)


class Notice(models.Model):
    """A recipient has been told of a topic; see reports.repeats. It outlives the message."""

    cause = models.CharField(max_length=100, db_index=True)
    topic = models.CharField(max_length=150)
    recipient = models.TextField()
    told_at = models.DateTimeField(default=timezone.now, db_index=True)


class InboxItem(models.Model):
    """A broadcast as one user got it. It is the user's, and outlives the execution."""

    user = models.ForeignKey(User, models.CASCADE, related_name="inbox")
    task = models.ForeignKey(Task, models.CASCADE, related_name="+")
    #: An id, not a foreign key: the execution may have been pruned.
    execution_id = models.BigIntegerField(null=True)
    event = models.CharField(_("event"), max_length=10, choices=Event)
    title = models.TextField(_("title"))
    text = models.TextField(_("message"), blank=True)
    created_at = models.DateTimeField(_("received"), default=timezone.now)
    read_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]
        verbose_name = _("inbox message")
        verbose_name_plural = _("inbox")

    def __str__(self) -> str:
        return self.title
