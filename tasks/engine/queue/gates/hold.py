"""A hold: no attempt of the task starts, on one business date or on any, until it is released.

It is asked before the waits, so that a held execution is neither skipped nor timed out by them.
"""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext_noop as _

from calendars.zones import format_moment
from tasks.details import Detail, Wording
from tasks.engine.days.decisions import Decisions
from tasks.engine.queue.gate import Gate, TimedGate, note_held_up
from tasks.engine.queue.gates.skip import SkippedDates
from tasks.models import Execution, Hold, Task
from tasks.models.attention import cause_of

HOLD = "hold"

# One sentence each, since only one is hidden from those who may not view the task.
HELD = Wording("held", _("Held by {by} since {time}."))
HELD_WITH_NOTE = Wording("held_with_note", _("Held by {by} since {time}: {note}"))


def why_held(hold: Hold, task: Task, **values: str) -> Detail:
    values |= {"by": hold.by, "time": format_moment(hold.at, task.zone)}
    return HELD_WITH_NOTE(note=hold.note, **values) if hold.note else HELD(**values)


class Holds(Gate):
    """Before its first attempt, a held execution has no turn, lock or share of a pool."""

    name = HOLD
    order = -30

    def __init__(self, waiters: Sequence[Execution], now: datetime) -> None:
        self._decisions = Decisions((row.task, row.business_date) for row in waiters)
        may_be_skipped = list(filter(SkippedDates.applies_to, waiters))
        self._skips = SkippedDates(may_be_skipped, now, self._decisions)

    def blocker(self, waiter: Execution) -> Detail | None:
        hold = self._decisions.hold(waiter.task_id, waiter.business_date)
        if hold is None or waiter.is_forced or self._will_be_skipped(waiter):
            return None
        return why_held(hold, waiter.task, cause=cause_of(waiter.task_id, waiter.business_date))

    def _will_be_skipped(self, waiter: Execution) -> bool:
        """A skipped date runs nothing that a hold would have to keep back."""
        is_asked = SkippedDates.applies_to(waiter) and not waiter.admitted
        return is_asked and self._skips.blocker(waiter) is not None

    def store(self, waiters: Sequence[Execution]) -> None:
        note_held_up([row for row in waiters if row.blocked_by == HOLD])

    @classmethod
    def applies_to(cls, execution: Execution) -> bool:
        return execution.task.has_holds

    @classmethod
    def must_pass_again(cls, task: Task) -> Q | None:
        return Q(task=task) if task.has_holds else None


class HeldRetries(Holds, TimedGate):
    """A retry is admitted already, so the claim holds it back. It keeps what it has taken."""

    @classmethod
    def closed(cls, since: datetime, until: datetime) -> Q:
        """`hold_on`, in SQL."""
        same = {"task": OuterRef("task_id"), "date": OuterRef("business_date")}
        in_force = Hold.objects.filter(task=OuterRef("task_id"), is_lifted=False)
        of_its_date = Exists(in_force.filter(date=same["date"]))
        of_all_dates = Exists(in_force.filter(date=None)) & ~Exists(Hold.objects.filter(**same))
        return Q(is_forced=None) & (of_its_date | of_all_dates)
