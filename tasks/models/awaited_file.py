"""The files that queued executions wait for. These rows exist only while some execution does.

Waiters share a file's row, and files share a folder's, so that one listing serves them all. No
relation to an older table has a constraint, since version 0.1.0 must still be able to delete there.
"""

from django.db import models

from servers.fields import EncryptedDictField, EncryptedTextField
from tasks.models.execution import Execution


class AwaitedFolder(models.Model):
    #: A digest of the server, the path and the route.
    key = models.CharField(max_length=32, unique=True)
    #: Empty for a folder on the worker's host.
    server = models.ForeignKey(
        "servers.Server", models.CASCADE, null=True, db_constraint=False, related_name="+"
    )
    #: Empty if the waiters' paths cannot be worked out. A check then only tries that again.
    path = EncryptedTextField(blank=True)
    #: The secret parameters in the path, to be masked in `problem`.
    secrets = EncryptedDictField(default=dict)
    #: Which workers may check it: those that may run its waiters.
    route = models.TextField(blank=True)

    #: When the latest waiter came. Checks grow rarer from then on.
    joined_at = models.DateTimeField()
    next_check_at = models.DateTimeField(db_index=True)
    #: Set while a worker checks, so that no other does. A check is stored only if this is
    #: unchanged.
    claimed_at = models.DateTimeField(null=True)
    claimed_by = models.ForeignKey(
        "tasks.Worker", models.SET_NULL, null=True, db_constraint=False, related_name="+"
    )
    checked_at = models.DateTimeField(null=True)
    is_missing = models.BooleanField(default=False)
    #: Why the last check failed, if it did.
    problem = models.TextField(blank=True)
    #: The id of the last `FileNeed` whose path a check has worked out again.
    reviewed_up_to = models.BigIntegerField(default=0)


class AwaitedFile(models.Model):
    #: A digest of the folder's key, the project, the pattern and `settle`.
    key = models.CharField(max_length=32, unique=True)
    folder = models.ForeignKey(AwaitedFolder, models.CASCADE, related_name="files")
    #: The waiters' project, whose grants each check asks about.
    project_id = models.BigIntegerField()
    #: A glob for whole names. It is in `secret_pattern` instead if a secret is part of it.
    pattern = models.TextField(blank=True)
    secret_pattern = EncryptedTextField(blank=True)
    settle = models.PositiveIntegerField()
    #: The matches that have not settled: {digest of the name: [size, modified, unchanged since]}.
    #: Empty if the last listing had no match.
    unsettled = models.JSONField(null=True)


class FileNeed(models.Model):
    """One execution's wait for one file."""

    execution = models.ForeignKey(
        Execution, models.CASCADE, related_name="+", db_constraint=False, db_index=False
    )
    #: A digest of what is awaited: the server, the path and `settle`. It outlives an edit.
    key = models.CharField(max_length=32)
    #: Empty once the wait is met, which it then stays.
    file = models.ForeignKey(AwaitedFile, models.CASCADE, null=True, related_name="needs")
    #: Whether the path can change without an edit of the task, as it does with a property.
    may_move = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint("execution", "key", name="one_need_a_file")]
