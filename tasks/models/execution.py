"""An execution: one run of a task, or the record that due times did not run."""

from __future__ import annotations

import hashlib
from datetime import date, datetime
from functools import cached_property

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from servers.fields import EncryptedDictField
from tasks.details import Detail, Sentence, storage
from tasks.models.ping import PING
from tasks.models.project import Actor, Permission, Project, is_administrator
from tasks.models.status import (
    FAILURES,
    LIVE,
    SUCCESSES,
    TRANSITIONS,
    Phase,
    Purpose,
    Reason,
    Status,
    Trigger,
    Variant,
)
from tasks.models.task import Task

#: Outside jobs may wait for their pings in thousands, and no claim should have to pass over them.
_CLAIMABLE = Q(status="queued", admitted=True) & ~Q(blocked_by=PING)


class ExecutionQuerySet(models.QuerySet["Execution"]):
    def visible_to(self, user: Actor, permission: str = Permission.VIEW) -> ExecutionQuerySet:
        if is_administrator(user):
            return self.all()
        return self.filter(task__project__in=Project.objects.visible_to(user, permission))

    def live(self) -> ExecutionQuerySet:
        """Queued, running or waiting. Filtering by `finished_at` uses a small, partial index."""
        return self.filter(finished_at=None)

    def claimable(self) -> ExecutionQuerySet:
        """The executions that wait for a slot, or for the clock. They have a partial index."""
        return self.filter(_CLAIMABLE)

    def light(self) -> ExecutionQuerySet:
        """Without the columns that can be large or must be decrypted."""
        large = ("result", "steps", "resume_plan", "outputs", "taken_outputs")
        return self.defer(*large, "given", "secret_values")

    def without_items(self) -> ExecutionQuerySet:
        """Items of a `for_each` are executions of its task, but count only through their parent."""
        return self.filter(item=None)


class Execution(models.Model):
    # How it came about.
    task = models.ForeignKey(Task, models.CASCADE, related_name="executions", db_index=False)
    #: Says what was launched, so that the database refuses to launch it twice.
    launch_key = models.CharField(max_length=200, unique=True)
    trigger = models.CharField(max_length=10, choices=Trigger)
    launched_by = models.CharField(max_length=200, blank=True)
    #: Ids, not foreign keys: history outlives these rows.
    schedule_id = models.BigIntegerField(null=True)
    server_id = models.BigIntegerField(null=True)
    worker_id = models.BigIntegerField(null=True)
    resumed_from_id = models.BigIntegerField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(_("due"))
    #: The due time on a closed day that was moved to `due_at`.
    moved_from = models.DateTimeField(null=True)
    #: Empty only in a row that a worker of version 0.1.0 has just written: read `date`.
    business_date = models.DateField(_("business date"), null=True)
    #: Steps inherit both. Run again and Resume keep the variant.
    variant = models.CharField(max_length=20, null=True)  # noqa: DJ001
    purpose = models.CharField(max_length=10, choices=Purpose, null=True)  # noqa: DJ001
    file = models.TextField(blank=True)
    #: The file that met its wait, or that of a workflow above it. Unlike `file`, it has no part in
    #: saying which work this is.
    found_file = models.TextField(null=True)  # noqa: DJ001
    #: Text for its variables, by name, from the launch or from the parent.
    given = EncryptedDictField(default=dict)

    # Where it stands.
    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.QUEUED)
    reason = models.CharField(max_length=12, choices=Reason, blank=True)
    phase = models.CharField(max_length=15, choices=Phase, blank=True)
    #: Both are written through `coded_detail`.
    detail = models.TextField(blank=True)
    detail_codes = models.JSONField(null=True)
    #: A skip stands for `skip_count` due times from `due_at` to `last_due_at`; for more than
    #: that if `skip_count_is_partial`.
    last_due_at = models.DateTimeField(null=True)
    skip_count = models.BigIntegerField(default=0)
    skip_count_is_partial = models.BooleanField(default=False)
    late = models.BooleanField(default=False)
    stopped_by = models.CharField(max_length=200, blank=True)
    #: Who has said that it counts as a success, whatever its status, and when.
    set_ok_by = models.CharField(max_length=200, null=True)  # noqa: DJ001
    set_ok_at = models.DateTimeField(null=True)

    # What the queue goes by.
    #: Whether the execution has passed the gates, and so holds its task's turn and its locks. It
    #: keeps them through retries, while waiting, and while lost.
    admitted = models.BooleanField(default=False)
    admitted_at = models.DateTimeField(null=True)
    #: While the execution is queued: the name of the gate that holds it back, and since when.
    blocked_by = models.CharField(max_length=30, null=True)  # noqa: DJ001
    blocked_since = models.DateTimeField(null=True)
    #: Whether it, or a step below it, has been held up by its waits or by a pool.
    was_held_up = models.BooleanField(null=True)
    #: It goes past its waits, its task's holds and its pre-conditions. The timeline says why.
    is_forced = models.BooleanField(null=True)
    #: While its waits hold it back: when it times out or, without `wait_until`, raises `failed`.
    wait_ends_at = models.DateTimeField(null=True)
    #: 0 is the most urgent.
    rank = models.PositiveSmallIntegerField(default=1)
    #: Which workers may take it and when; empty if any may, at once.
    route = models.TextField(blank=True)
    #: For `run_on: every`, the name of the worker that this execution is for.
    target = models.CharField(max_length=200, blank=True)
    #: One name a line.
    locks = models.TextField(blank=True)
    #: Its task's `uses` as JSON. It is text, so that SQL can group equal demands.
    uses = models.TextField(null=True)  # noqa: DJ001
    not_before = models.DateTimeField(null=True)
    late_at = models.DateTimeField(null=True)
    #: When a group or an outside job times out, or a lost execution frees its turn and its locks.
    expires_at = models.DateTimeField(null=True)

    # A copy of the latest Attempt, so that lists need no join. `started_at` is the first one's.
    attempt = models.PositiveIntegerField(default=0)
    #: How many attempts were lost, and so do not count as retries.
    lost_attempts = models.PositiveSmallIntegerField(default=0)
    worker_name = models.CharField(_("worker"), max_length=200, blank=True)
    started_at = models.DateTimeField(_("started"), null=True)
    attempt_started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(_("ended"), null=True)
    exit_code = models.IntegerField(null=True)
    result = models.TextField(blank=True)
    result_format = models.CharField(max_length=4, default="text")
    output_bytes = models.BigIntegerField(default=0)
    #: The outputs that it set, by name.
    outputs = models.JSONField(null=True)
    #: The outputs that it reads, as they were when it was admitted, by a parameter's TASK.OUTPUT.
    taken_outputs = models.JSONField(null=True)
    #: An earlier attempt met `only_if`. That attempt may have changed what the conditions look at.
    is_needed = models.BooleanField(null=True)
    revision = models.PositiveIntegerField(default=1)
    run_as = models.CharField(max_length=150, blank=True)
    #: The server as it was reached, such as `batch@db1.example.com:22`.
    server_address = models.TextField(blank=True)
    #: The values that it ran with, as text, secrets masked.
    parameters = models.JSONField(default=dict)
    secret_values = EncryptedDictField(default=dict)
    #: Where the secrets that were carried over are defined; see lifecycle/carried_secrets.py.
    secret_sources = models.JSONField(null=True)

    # Its place in a workflow. Workflows are deleted whole, so these need no cascade.
    parent = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    #: Empty for a root itself.
    root = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    #: The ids of its ancestors, root first, each followed by a slash.
    lineage = models.TextField(blank=True)
    #: Which of the parent's `steps` it is, and in which of the parent's attempts. A step of an
    #: earlier attempt has no index if an edit has taken it out since. A step that was launched
    #: anew in its live workflow has the attempt 0: see lifecycle/relaunching.py.
    step = models.PositiveIntegerField(null=True)
    parent_attempt = models.PositiveIntegerField(null=True)
    #: Set if it is an item of its parent's `for_each`: the value, the line or the server's name.
    item = models.TextField(null=True)  # noqa: DJ001
    #: Its members and dependencies as its attempt began: [{"task": id, "name": …, "kind": …}].
    #: A link into another project also has "made_by". Items are members, and also have "item".
    steps = models.JSONField(default=list)
    #: How the execution's own work ended (for a group, its members), regardless of dependencies.
    own_status = models.CharField(max_length=10, choices=Status, blank=True)
    #: The path to the first step below it that failed, or that was needed and did not run.
    failed_step = models.TextField(blank=True)
    #: What an earlier try has already done; see tasks.engine.lifecycle.resumption.
    resume_plan = models.JSONField(default=dict)
    #: For a Resume, a Run again or a backfill: whose work it does; see lifecycle/repairs.py.
    origin_id = models.BigIntegerField(null=True)
    origin_path = models.JSONField(null=True)

    #: True for an object that was rebuilt from a `PrunedLaunch`, and has no row.
    is_pruned = False
    #: Set by the claim, on the objects that it returns: the new attempt's `handle`.
    handle = ""

    objects = ExecutionQuerySet.as_manager()

    class Meta:
        verbose_name = _("execution")
        verbose_name_plural = _("executions")
        constraints = [
            models.CheckConstraint(
                condition=Q(status__in=LIVE, finished_at=None)
                | (~Q(status__in=LIVE) & Q(finished_at__isnull=False)),
                name="live_until_finished",
            )
        ]
        indexes = [
            models.Index(fields=["task", "-id"], name="history_of_task"),
            models.Index(fields=["task", "id"], condition=Q(finished_at=None), name="live"),
            models.Index(fields=["task"], condition=Q(admitted=True), name="admitted"),
            models.Index(fields=["rank", "id"], condition=_CLAIMABLE, name="claimable"),
            models.Index(
                fields=["expires_at"],
                condition=Q(admitted=True, expires_at__isnull=False),
                name="expiring",
            ),
            models.Index(
                fields=["parent", "parent_attempt", "step"],
                condition=Q(parent__isnull=False),
                name="steps_of_parent",
            ),
            models.Index(
                fields=["parent", "parent_attempt", "finished_at", "step"],
                condition=Q(parent__isnull=False, finished_at=None),
                name="live_steps",
            ),
            models.Index(fields=["root"], condition=Q(root__isnull=False), name="steps_of_root"),
            models.Index(
                fields=["late_at"],
                condition=Q(late_at__isnull=False, finished_at=None),
                name="late",
            ),
            models.Index(
                fields=["wait_ends_at"], condition=Q(wait_ends_at__isnull=False), name="wait_ends"
            ),
            models.Index(
                fields=["origin_id"], condition=Q(origin_id__isnull=False), name="repairs"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.task.name} #{self.pk}"

    def change_status(self, status: str, at: datetime | None = None) -> None:
        """Change the object, not yet its row. A final status needs `at`, the time of the end."""
        if status != self.status and status not in TRANSITIONS.get(self.status, ()):
            raise ValueError(f"Execution {self.pk} cannot go from {self.status} to {status}.")
        self.status, self.blocked_by, self.blocked_since = status, None, None
        if status not in LIVE:
            self.finished_at, self.admitted, self.wait_ends_at = at, False, None

    @property
    def coded_detail(self) -> Detail:
        return storage.decode(self.detail, self.detail_codes, self.task_id)

    @coded_detail.setter
    def coded_detail(self, detail: Detail) -> None:
        self.detail, self.detail_codes = storage.encode(detail)

    @property
    def failure(self) -> Sentence | None:
        """`failed_step` with the ids of its tasks, and why that step's work was not done."""
        return storage.failure_in(self.coded_detail, self.failed_step) if self.failed_step else None

    @cached_property
    def unsaved_history(self) -> list[models.Model]:
        """Ended attempts and events, which tasks.engine.queue.journal stores in bulk."""
        return []

    @property
    def is_live(self) -> bool:
        return self.status in LIVE

    @property
    def is_running_outside(self) -> bool:
        """An outside job has reported its start. No worker has it."""
        return self.status == Status.RUNNING and self.worker_id is None

    @property
    def has_failed(self) -> bool:
        """It failed, or it ended as it did because a step's work was not done."""
        if self.set_ok_by:
            return False
        return self.status in FAILURES or (not self.is_live and bool(self.failed_step))

    @property
    def has_succeeded(self) -> bool:
        return bool(self.set_ok_by) or (self.status in SUCCESSES and not self.has_failed)

    @property
    def is_not_needed(self) -> bool:
        return self.status == Status.SKIPPED and self.reason == Reason.NOT_NEEDED

    @property
    def date(self) -> date:
        """Its business date."""
        return self.business_date or self.task.business_days.date_of(self.due_at)

    @property
    def is_for_past_date(self) -> bool:
        """Whether it makes up for a date that was over when it was launched."""
        return bool(self.purpose) and self.date < self.task.business_days.date_of(self.created_at)

    @property
    def work_key(self) -> str:
        """Executions of one task and date that share this key are tries at the same work."""
        if self.variant == Variant.CHECK:
            return Variant.CHECK
        if self.file:
            path = hashlib.sha256(self.file.encode(errors="replace")).hexdigest()[:24]
            return f"{Variant.FILE} {path} {self.target}"
        return f"{self.variant or ''} {self.due_at.timestamp():.6f} {self.target}"

    @property
    def seconds(self) -> float | None:
        """How long it took, or has taken so far."""
        if self.started_at is None:
            return None
        return max(((self.finished_at or timezone.now()) - self.started_at).total_seconds(), 0)

    @property
    def launch(self) -> str:
        """Its launch key, less the worker's name that `run_on: every` appends."""
        return self.launch_key.partition("@")[0]

    @property
    def ancestor_ids(self) -> list[int]:
        return [int(part) for part in self.lineage.split("/")[:-1]]

    @property
    def lineage_of_steps(self) -> str:
        """The `lineage` of its own steps, with which that of every step below them begins."""
        return f"{self.lineage}{self.pk}/"


def is_below(execution: Execution) -> Q:
    """Selects its steps and items, at any depth. `root` is there because it has an index."""
    return Q(root=execution.root_id or execution.pk, lineage__startswith=execution.lineage_of_steps)
