"""How one entry of `waits_for` stands for one execution."""

from dataclasses import dataclass, field
from datetime import date
from enum import IntEnum

from tasks.details import Detail


class State(IntEnum):
    """From best to worst: an `any` stands as its best entry does, and a waiter as its worst."""

    MET = 0
    #: It will be met if nothing goes wrong.
    PENDING = 1
    #: It will not be met unless someone puts something right.
    BLOCKED = 2
    #: It can no longer be met, so the waiter is skipped as `dependency`.
    NEVER = 3
    #: There is no failure to handle, so the waiter is skipped as `not_needed`.
    NOT_NEEDED = 4


@dataclass(frozen=True)
class Verdict:
    state: State
    #: Why it is not met, with a `cause`; or for one that is met, a note for the timeline.
    detail: Detail = field(default_factory=Detail)
    #: What the awaited task has set, if the wait is met.
    outputs: dict[str, str] | None = None
    #: The live execution that it waits for, if there is one.
    execution_id: int | None = None
    #: The id and date of the awaited task, if it could have been launched by now and is not.
    unlaunched: tuple[int, date] | None = None
    #: Nothing that happens outside the waiter's workflow can change it.
    is_settled_inside: bool = False
