"""The contract of a gate: one reason for which a queued execution may have to wait.

Each file in `gates/` holds one. A gate only answers questions. `admission` asks them, stores
`blocked_by`, and writes the timeline, and the pages word a wait by asking the same questions.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, ClassVar

from django import forms
from django.db.models import Q, QuerySet

from tasks.db import bulk
from tasks.details import Detail
from tasks.models import Execution, Reason, Task
from tasks.models.status import Phase

#: Puts the executions with these ids through all gates, most urgent first, and returns them. Each
#: is then either `admitted`, or has its `blocked_by`. One that was admitted, and has not been
#: claimed yet, must pass again.
Admit = Callable[[Collection[int]], list[Execution]]

#: The `blocked_by` of an execution that waits for nothing but a lock, or a share of a pool.
LOCKS, POOLS = FOR_SHARES = ("locks", "pools")


def unadmitted() -> QuerySet[Execution]:
    """The executions that have not passed the gates yet."""
    return Execution.objects.live().filter(admitted=False)


def note_held_up(waiters: Sequence[Execution]) -> None:
    """Mark the waiters and their workflows, so that they make no other date's due time skip."""
    new = [row for row in waiters if not row.was_held_up]
    for ids in bulk.batches({pk for row in new for pk in (row.pk, *row.ancestor_ids)}):
        Execution.objects.filter(pk__in=ids, was_held_up=None).update(was_held_up=True)


class Gate(ABC):
    """A gate that an execution passes once, before its first attempt.

    `admission` makes a new instance for each batch of executions that it decides on.
    """

    #: Stored in `blocked_by`. Unless `applies_to` is replaced, it is also the key of its setting.
    name: ClassVar[str]
    #: Gates are asked in rising order. A gate that hands nothing out has 0 or less, so that an
    #: execution which waits for it is in nobody's way.
    order: ClassVar[int] = 0
    #: The phase in which an execution ends if this gate skips it.
    skip_phase: ClassVar[Phase] = Phase.WAIT
    #: The form field of the gate's option, if `Task` has no column for it. The field must be
    #: optional, and clean to a value that JSON keeps as it is.
    field: ClassVar[forms.Field | None] = None

    def __init__(self, waiters: Sequence[Execution], now: datetime) -> None:
        """Read here, in few queries, what `blocker` needs to know about these executions."""
        self.now = now

    @abstractmethod
    def blocker(self, waiter: Execution) -> Detail | None:
        """What the execution waits for, as one sentence; None if it may pass."""

    def name_for(self, waiter: Execution) -> str:
        """The `blocked_by` of an execution that this gate has just blocked."""
        return self.name

    def skip_reason(self, waiter: Execution) -> Reason | None:
        """For a blocked execution that can never pass: it is skipped, with `blocker` as why."""
        return None

    def store(self, waiters: Sequence[Execution]) -> None:
        """Write what the gate keeps, once these executions are admitted or blocked."""
        return

    def take(self, waiter: Execution) -> None:
        """Note what a newly admitted execution holds, so that later waiters do not get it too."""
        return

    @classmethod
    def setting(cls, task: Task) -> Any:
        """The task's value of `field`; None if it has left that empty."""
        return (task.gates or {}).get(cls.name)

    @classmethod
    def applies_to(cls, execution: Execution) -> bool:
        """Whether to ask this gate. It must make no query, so that unused gates cost nothing."""
        return cls.setting(execution.task) is not None

    @classmethod
    def screen(cls, drafts: Sequence[Execution], now: datetime) -> Iterable[Execution]:
        """The drafts that this gate may block. The gate may also turn any draft into a skip."""
        return filter(cls.applies_to, drafts)

    @classmethod
    def after_endings(cls, ended: Sequence[Execution], admit: Admit) -> None:
        """Call `admit` for the executions that these endings may have released, and no others."""
        return

    @classmethod
    def joining_the_line(cls, ended: Sequence[Execution]) -> Iterable[int]:
        """Those that this gate now lets into the line for the pools and locks that were freed.

        They are asked together with what earlier gates release, so that priority decides.
        """
        return ()

    @classmethod
    def after_launches(cls, launched: Sequence[Execution], admit: Admit) -> None:
        """Call `admit` for the executions that these new ones may hold back again."""
        return

    @classmethod
    def after_edits(cls, task_ids: Collection[int], admit: Admit) -> None:
        """Call `admit` for other tasks' executions that an edit of these tasks may concern."""
        return

    @classmethod
    def copied_fields(cls, task: Task) -> dict[str, Any]:
        """The columns in which an execution keeps what it holds, safe from later edits."""
        return {}

    @classmethod
    def must_pass_again(cls, task: Task) -> Q | None:
        """After an edit of the task: which of its admitted, unstarted executions start over."""
        return None if cls.setting(task) is None else Q(task=task)


class TimedGate(Gate):
    """A gate that the clock opens and closes. The claim of each attempt checks it, in SQL."""

    @classmethod
    @abstractmethod
    def closed(cls, since: datetime, until: datetime) -> Q:
        """The executions for which this gate is closed at some moment of this span.

        Hand the times only to lookups, since the claim compiles the condition once.
        """
