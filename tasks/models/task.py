"""A task: the definition of something to run."""

from __future__ import annotations

from datetime import date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models.functions import Lower
from django.utils.translation import gettext_lazy as _

from calendars.business_days import BusinessDays
from servers.fields import EncryptedDictField
from tasks.models.json_lists import ListHolds
from tasks.models.project import Actor, Permission, Project, is_administrator

#: The one type that is no action: its work is the engine's workflow.
GROUP = "group"
NO_TIMEOUT = 0


class TaskQuerySet(models.QuerySet["Task"]):
    def visible_to(self, user: Actor, permission: str = Permission.VIEW) -> TaskQuerySet:
        if is_administrator(user):
            return self.all()
        return self.filter(project__in=Project.objects.visible_to(user, permission))

    def tagged(self, tag: str) -> TaskQuerySet:
        """All of them, if the tag is empty."""
        return self.filter(ListHolds("tags", tag)) if tag else self

    def tag_names(self) -> list[str]:
        lists = self.exclude(tags=[]).values_list("tags", flat=True)
        return sorted({tag for tags in lists for tag in tags}, key=lambda tag: (tag.lower(), tag))


class UndeletedManager(models.Manager["Task"]):
    def get_queryset(self) -> models.QuerySet[Task]:
        return super().get_queryset().filter(deleted_at=None)


TaskManager = UndeletedManager.from_queryset(TaskQuerySet)


class Task(models.Model):
    """Durations are in seconds. An empty `timeout`, `keep` or `run_as` is the system's."""

    class Log(models.TextChoices):
        FULL = "full", _("Status and output")
        STATUS = "status", _("Status only")
        FAILURES = "failures", _("Failures only")

    class Overlap(models.TextChoices):
        SKIP = "skip", _("Skip the new due time")
        QUEUE = "queue", _("Queue it")
        ALLOW = "allow", _("Run both")

    class Priority(models.TextChoices):
        HIGH = "high", _("High")
        NORMAL = "normal", _("Normal")
        LOW = "low", _("Low")

    class RunOn(models.TextChoices):
        ONE = "one", _("One worker")
        EVERY = "every", _("Every worker")

    class OnClosedDay(models.TextChoices):
        SKIP = "skip", _("Skip it")
        NEXT = "next", _("Move it to the next open day")
        PREVIOUS = "previous", _("Move it to the previous open day")

    class Missed(models.TextChoices):
        SKIP = "skip", _("Skip them")
        LATEST = "latest", _("Run the latest")
        ALL = "all", _("Run all, in order")

    class Launch(models.TextChoices):
        MANUAL = "manual", _("Manual")
        SCHEDULED = "scheduled", _("Scheduled")
        FILE = "file", _("File")

    name = models.CharField(_("name"), max_length=200)
    description = models.TextField(_("description"), blank=True)
    tags = models.JSONField(_("tags"), default=list, db_default=[], blank=True)
    project = models.ForeignKey(
        Project, models.PROTECT, related_name="tasks", verbose_name=_("project")
    )
    active = models.BooleanField(_("active"), default=True)
    #: Rises with each change of the definition, its secrets included.
    revision = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(auto_now_add=True)
    #: A deleted task stays, hidden and inactive, until no workflow refers to it.
    deleted_at = models.DateTimeField(null=True, blank=True)

    type = models.CharField(_("type"), max_length=100)
    #: The cleaned data of the type's form. A group has `mode` and `continue_on_error`.
    config = models.JSONField(default=dict, blank=True, encoder=DjangoJSONEncoder)
    config_secrets = EncryptedDictField(default=dict, blank=True)
    server = models.ForeignKey(
        "servers.Server", models.PROTECT, null=True, blank=True, related_name="tasks"
    )
    #: Lists of {condition's name: the cleaned data of its form}.
    preconditions = models.JSONField(default=list, blank=True, encoder=DjangoJSONEncoder)
    postconditions = models.JSONField(default=list, blank=True, encoder=DjangoJSONEncoder)
    only_if = models.JSONField(default=list, db_default=[], blank=True, encoder=DjangoJSONEncoder)
    #: The names of the outputs that a success must set.
    outputs = models.JSONField(_("outputs"), default=list, db_default=[], blank=True)
    #: The variable that holds an item of its `FanOut`. Empty if, and only if, it has none.
    item_name = models.CharField(max_length=100, default="", db_default="", blank=True)

    #: Whether it has a `Wait`, or a parameter that reads an output. It saves other tasks a query.
    has_needs = models.BooleanField(default=False, db_default=False)
    #: Either a time of day or seconds from the due time, or neither.
    wait_until_time = models.TimeField(null=True, blank=True)
    wait_until_seconds = models.PositiveIntegerField(null=True, blank=True)
    start_when_ready = models.BooleanField(_("start when ready"), default=False, db_default=False)

    timeout = models.PositiveIntegerField(_("timeout"), null=True, blank=True)
    keep = models.PositiveIntegerField(_("executions kept"), null=True, blank=True)
    log = models.CharField(_("log"), max_length=10, choices=Log, default=Log.FULL)
    overlap = models.CharField(_("overlap"), max_length=10, choices=Overlap, default=Overlap.SKIP)
    locks = models.JSONField(_("locks"), default=list, blank=True)
    #: By a pool's name: a number, or "all".
    uses = models.JSONField(_("uses"), default=dict, db_default={}, blank=True)
    #: The settings of the gates that have no column of their own, by the gate's name.
    gates = models.JSONField(null=True, blank=True, encoder=DjangoJSONEncoder)
    priority = models.CharField(
        _("priority"), max_length=10, choices=Priority, default=Priority.NORMAL
    )
    retries = models.PositiveIntegerField(_("retries"), default=0)
    retry_delay = models.PositiveIntegerField(_("delay between retries"), default=60)
    repeatable = models.BooleanField(_("repeatable"), default=False)
    run_as = models.CharField(_("run as"), max_length=150, blank=True)
    workers = models.JSONField(_("workers"), default=list, blank=True)
    run_on = models.CharField(_("run on"), max_length=10, choices=RunOn, default=RunOn.ONE)
    start_delay = models.PositiveIntegerField(_("start delay"), default=0)
    #: How long its own work is taken to last, until it has a history.
    expected = models.PositiveIntegerField(_("expected duration"), null=True, blank=True)
    late_after = models.PositiveIntegerField(_("late after"), null=True, blank=True)
    deadline = models.TimeField(_("deadline"), null=True, blank=True)
    pause_after = models.PositiveIntegerField(_("pause after"), null=True, blank=True)

    #: Follows from the schedules and the watch; stored for lists to sort and filter by.
    launch = models.CharField(_("launch"), max_length=10, choices=Launch, default=Launch.MANUAL)
    time_zone = models.CharField(_("time zone"), max_length=64, blank=True)
    day_starts = models.TimeField(_("day starts"), null=True, blank=True)
    #: A copy of its project's `day_starts`, so that dating an execution takes no join.
    project_day_starts = models.TimeField(null=True, blank=True)
    calendar = models.ForeignKey(
        "calendars.Calendar", models.SET_NULL, null=True, blank=True, related_name="tasks"
    )
    on_closed_day = models.CharField(
        _("on a closed day"), max_length=10, choices=OnClosedDay, default=OnClosedDay.SKIP
    )
    #: Left empty, these two depend on the kind of each schedule.
    missed = models.CharField(_("missed due times"), max_length=10, choices=Missed, blank=True)
    start_within = models.PositiveIntegerField(_("start within"), null=True, blank=True)

    dependencies_on_warning = models.BooleanField(_("launch after a warning"), default=False)
    dependencies_on_error = models.BooleanField(_("launch after a failure"), default=False)
    warn_on_dependency_error = models.BooleanField(_("warn if one fails"), default=True)

    paused_at = models.DateTimeField(null=True, blank=True)
    paused_until = models.DateTimeField(null=True, blank=True)
    pause_reason = models.CharField(max_length=500, blank=True)
    #: Who asked for the next due time to be skipped.
    skip_next_by = models.CharField(max_length=200, blank=True)
    #: Whether a `Hold` is in force, and the date of its last `DateSkip`. Both save others a query.
    has_holds = models.BooleanField(default=False, db_default=False)
    last_skipped_date = models.DateField(null=True, blank=True)
    #: Whether a report of its own has `attach`. It saves other tasks a query.
    attaches_files = models.BooleanField(default=False, db_default=False)

    objects = TaskManager()
    with_deleted = models.Manager["Task"]()

    class Meta:
        verbose_name = _("task")
        verbose_name_plural = _("tasks")
        constraints = [
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(deleted_at=None), name="task_name_is_unique"
            )
        ]
        indexes = [
            models.Index(
                Lower("name"), "id", condition=models.Q(deleted_at=None), name="tasks_by_name"
            ),
            models.Index(
                fields=["deleted_at"],
                condition=models.Q(deleted_at__isnull=False),
                name="deleted_tasks",
            ),
            models.Index(
                fields=["paused_at"],
                condition=models.Q(paused_at__isnull=False),
                name="paused_tasks",
            ),
            models.Index(
                fields=["deadline"],
                condition=models.Q(deadline__isnull=False),
                name="tasks_with_deadlines",
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone or settings.TIME_ZONE)

    @property
    def business_days(self) -> BusinessDays:
        starts = self.project_day_starts if self.day_starts is None else self.day_starts
        return BusinessDays(self.zone, starts or time.min)

    @property
    def runs_on_server(self) -> bool:
        """A maintain whose server is a database still runs on a worker."""
        return self.server is not None and not self.server.is_database

    @property
    def is_group(self) -> bool:
        return self.type == GROUP

    @property
    def action_settings(self) -> dict[str, Any]:
        return {**self.config, **self.config_secrets}

    def is_paused(self, moment: datetime) -> bool:
        return self.paused_at is not None and (
            self.paused_until is None or moment < self.paused_until
        )

    def may_be_skipped(self, day: date) -> bool:
        return self.last_skipped_date is not None and day <= self.last_skipped_date

    def was_paused(self, moment: datetime) -> bool:
        return self.paused_at is not None and self.paused_at <= moment and self.is_paused(moment)
