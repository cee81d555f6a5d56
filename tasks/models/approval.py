"""Approval by a second person: a task's rule, and where each of its executions stands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from tasks.models.execution import Execution
from tasks.models.task import Task

#: The key in a definition and in `Task.gates`, and the `blocked_by` of an execution that waits.
APPROVAL = "approval"


@dataclass(frozen=True)
class ApprovalRule:
    #: The names of the users and groups, as the definition shows them.
    by: Sequence[str]
    #: In seconds.
    within: int | None
    #: The ids by those names. The ids decide: whoever takes an approver's name later gains nothing.
    users: Mapping[str, int]
    groups: Mapping[str, int]

    @classmethod
    def of(cls, task: Task) -> ApprovalRule | None:
        stored = (task.gates or {}).get(APPROVAL)
        return cls(**stored) if stored else None

    def named_users(self) -> models.QuerySet[User]:
        """The active users that the rule names, or whose group it names."""
        members = User.objects.filter(groups__in=self.groups.values()).values("pk")
        is_named = Q(pk__in=self.users.values()) | Q(pk__in=members)
        return User.objects.filter(is_named, is_active=True)

    def is_weakened_by(self, new: ApprovalRule | None) -> bool:
        """Whether the new rule is none, has a further approver, or leaves more time."""
        if new is None or not set(new.by) <= set(self.by):
            return True
        return self.within is not None and (new.within is None or new.within > self.within)

    def runs_out_at(self, asked_at: datetime) -> datetime | None:
        return asked_at + timedelta(seconds=self.within) if self.within else None


class ApprovalQuerySet(models.QuerySet["Approval"]):
    def awaited(self) -> ApprovalQuerySet:
        """The requests that can be answered now. One whose execution was stopped stays pending."""
        return self.filter(state=Approval.State.PENDING, execution__finished_at=None)


class Approval(models.Model):
    """The latest request for an execution's approval. Its timeline tells of the earlier ones."""

    class State(models.TextChoices):
        PENDING = "pending", _("Awaits approval")
        APPROVED = "approved", _("Approved")
        REJECTED = "rejected", _("Rejected")

    #: No constraint: version 0.1.0 does not know this table, and must still be able to prune.
    execution = models.OneToOneField(
        Execution, models.CASCADE, primary_key=True, related_name="approval", db_constraint=False
    )
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    asked_at = models.DateTimeField()
    #: While it is pending: when it times out or, without `within`, raises `failed`.
    overdue_at = models.DateTimeField(null=True)
    decided_by = models.CharField(max_length=200, blank=True)
    decided_at = models.DateTimeField(null=True)
    #: Of what was approved; see tasks.engine.queue.proposals.
    fingerprint = models.CharField(max_length=100, blank=True)

    objects = ApprovalQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(
                fields=["overdue_at"],
                condition=Q(overdue_at__isnull=False),
                name="overdue_approvals",
            ),
            models.Index(
                fields=["asked_at"], condition=Q(state="pending"), name="pending_approvals"
            ),
        ]

    @property
    def runs_out_at(self) -> datetime | None:
        rule = ApprovalRule.of(self.execution.task)
        return rule.runs_out_at(self.asked_at) if rule else None

    def has_run_out(self, now: datetime) -> bool:
        return self.runs_out_at is not None and self.runs_out_at <= now
