"""What an outside job reports, and the secret by which it is known."""

from __future__ import annotations

import hashlib
import uuid
from datetime import timedelta

from django.db import models
from django.db.models import Q

from servers.fields import EncryptedTextField
from tasks.models.task import Task

#: The `blocked_by` of an execution that waits for nothing but its ping.
PING = "ping"
#: A repeat is recognised for this long.
PINGS_KEPT = timedelta(days=7)


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


class PingKey(models.Model):
    """An outside job's key. It is no part of the definition, so no export or copy holds it."""

    #: No constraint: version 0.1.0 does not know this table, and must still be able to tidy up.
    task = models.OneToOneField(
        Task, models.CASCADE, primary_key=True, related_name="ping_key", db_constraint=False
    )
    key = EncryptedTextField()
    #: What a ping is looked up by.
    digest = models.CharField(max_length=64, unique=True)

    @classmethod
    def new(cls, task_id: int) -> PingKey:
        # Some clients of Healthchecks accept nothing but a UUID.
        key = str(uuid.uuid4())
        return cls(task_id=task_id, key=key, digest=digest_of(key))


class Ping(models.Model):
    class Kind(models.TextChoices):
        START = "start"
        SUCCESS = "success"
        FAIL = "fail"
        LOG = "log"

    task = models.ForeignKey(
        Task, models.CASCADE, related_name="pings", db_constraint=False, db_index=False
    )
    at = models.DateTimeField()
    kind = models.CharField(max_length=10, choices=Kind)
    exit_code = models.PositiveSmallIntegerField(null=True)
    #: The job's own name for one of its runs.
    rid = models.CharField(max_length=100, blank=True)
    #: Emptied once it is the execution's output.
    body = models.TextField(blank=True)
    #: Tells a repeated log from the next one of the same run.
    body_digest = models.CharField(max_length=64, blank=True)

    #: The due time that it reports on. Empty if it stands for none.
    due_at = models.DateTimeField(null=True)
    #: An id, not a foreign key: the execution may be pruned. Empty until there is one.
    execution_id = models.BigIntegerField(null=True)
    #: It waits for its due time to be planned, or for its execution to pass the gates.
    is_pending = models.BooleanField(default=True)

    class Meta:
        indexes = [
            models.Index(fields=["task", "at"], name="pings_of_task"),
            models.Index(fields=["task", "rid"], name="pings_of_run"),
            models.Index(fields=["execution_id"], name="pings_of_execution"),
            models.Index(fields=["task"], condition=Q(is_pending=True), name="pending_pings"),
        ]

    @property
    def is_result(self) -> bool:
        return self.kind in (self.Kind.SUCCESS, self.Kind.FAIL)
