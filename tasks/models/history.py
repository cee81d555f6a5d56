"""What an execution leaves behind as it goes: its attempts, their output, and its events."""

from django.db import models

from servers.fields import EncryptedTextField
from tasks.details import Detail, Sentence, storage
from tasks.models.execution import Execution
from tasks.models.status import Phase, Status


class Attempt(models.Model):
    """One try at an execution's own work. The claim inserts it, and the result completes it.

    A worker of version 0.1.0 does neither, so read attempts through `queries.attempts_of`.
    """

    class Place(models.TextChoices):
        """Where the work is. The first two are committed before it starts."""

        SERVER = "server"
        #: It ends with its worker, although work of its kind usually does not.
        WORKER = "worker"
        #: The attempt was lost with its host, whose keeper may yet have the result.
        KEEPER = "keeper"

    execution = models.ForeignKey(
        Execution, models.CASCADE, related_name="attempts", db_index=False
    )
    number = models.PositiveIntegerField()
    #: Its owner. Empty in the row that a worker of version 0.1.0 inserts before a retry.
    worker_id = models.BigIntegerField(null=True)
    #: Of the worker that claimed it, even after an adoption.
    worker_name = models.CharField(max_length=200, blank=True)
    #: The token of its work, and the marker in the environment of its processes. It begins with the
    #: token of the worker that claimed it, whose keeper has local work.
    handle = models.TextField(null=True)  # noqa: DJ001
    #: Empty for work in a keeper, which notes the start itself, and once the attempt has a result.
    place = models.CharField(max_length=10, choices=Place, null=True)  # noqa: DJ001
    #: For work on a server: what it began with. See tasks/runtime/memo.py.
    memo = EncryptedTextField(null=True)  # type: ignore[misc]
    #: When its present owner took it over from a worker that was gone.
    adopted_at = models.DateTimeField(null=True)
    #: Where in its work's own output `output_offset` is. It is stored with the chunks.
    bookmark = models.JSONField(null=True)
    started_at = models.DateTimeField(null=True)
    #: When it times out. Empty if it has no timeout.
    deadline_at = models.DateTimeField(null=True)
    #: In bytes: how far its output has been stored.
    output_offset = models.BigIntegerField(null=True)

    #: `running` until it ends. A group's attempt ends with its members.
    status = models.CharField(max_length=10, choices=Status)
    phase = models.CharField(max_length=15, choices=Phase, blank=True)
    #: While it runs: why its server is out of reach, if it is.
    detail = models.TextField(blank=True)
    detail_codes = models.JSONField(null=True)
    exit_code = models.IntegerField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["number"]
        constraints = [
            # With the owner, so that version 0.1.0 can insert its row beside that of the claim.
            models.UniqueConstraint(
                fields=["execution", "number", "worker_id"], name="one_attempt_a_claim"
            )
        ]
        indexes = [
            models.Index(
                fields=["worker_id"], condition=models.Q(place="keeper"), name="result_awaited"
            )
        ]

    @property
    def coded_detail(self) -> Detail:
        return storage.decode(self.detail, self.detail_codes, self.execution.task_id)


class ExecutionEvent(models.Model):
    """Something that happened to an execution, other than its launch, its attempts and its end.

    The execution and its attempts record those three, so an ordinary run has no event. An event is
    never changed.
    """

    #: No constraint: version 0.1.0 does not know this table, and must still be able to prune.
    execution = models.ForeignKey(
        Execution, models.CASCADE, related_name="events", db_constraint=False
    )
    at = models.DateTimeField()
    code = models.CharField(max_length=50)
    values = models.JSONField(default=dict)

    class Meta:
        ordering = ["pk"]

    @property
    def coded_detail(self) -> Detail:
        return Detail((Sentence(self.code, self.values),))


class OutputChunk(models.Model):
    """A piece of an attempt's output. A gap between pieces is output that was not kept."""

    execution = models.ForeignKey(Execution, models.CASCADE, related_name="chunks", db_index=False)
    attempt = models.PositiveIntegerField()
    #: In bytes of UTF-8, from the start of the attempt's output.
    start = models.BigIntegerField()
    end = models.BigIntegerField()
    text = models.TextField()
    #: The offsets at which `text` switches between stdout and stderr. It begins as stdout.
    switches = models.JSONField(default=list)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["execution", "attempt", "start"], name="one_chunk")
        ]
