"""An outside job's execution is never claimed: it passes the other gates, and waits for a ping."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext_noop as _

from calendars.zones import format_moment
from tasks.actions.external import EXTERNAL, grace_of, is_external
from tasks.db import bulk
from tasks.details import Detail, Wording
from tasks.engine.queue.gate import TimedGate
from tasks.models import Execution, Task
from tasks.models.ping import PING

AWAITS_PING = Wording("awaits_ping", _("Waits for a ping until {time}."))


def needs_ping(execution: Execution) -> bool:
    """An outside job that is done or skipped is claimed as usual, to launch its dependencies."""
    return is_external(execution.task.type) and "own" not in execution.resume_plan


def expected_since(execution: Execution) -> datetime:
    """When its grace began. The time that a gate held it back does not count."""
    could_be_held = execution.was_held_up or execution.task.has_needs or execution.locks
    if execution.schedule_id and not (execution.purpose or could_be_held or execution.uses):
        return execution.due_at
    return execution.admitted_at or execution.created_at


def grace_ends_at(execution: Execution) -> datetime:
    return expected_since(execution) + timedelta(seconds=grace_of(execution.task.config))


class Pings(TimedGate):
    name = PING
    #: After a hold, which says more.
    order = 1

    def __init__(self, waiters: Sequence[Execution], now: datetime) -> None:
        stored = Execution.objects.select_related("task").defer("result", "steps", "given")
        rows = stored.in_bulk([row.pk for row in waiters])
        self._rows = {pk: row for pk, row in rows.items() if needs_ping(row)}

    def blocker(self, waiter: Execution) -> Detail | None:
        if row := self._rows.get(waiter.pk):
            return AWAITS_PING(time=format_moment(grace_ends_at(row), row.task.zone))
        return None

    def store(self, waiters: Sequence[Execution]) -> None:
        blocked = [self._rows[row.pk] for row in waiters if row.blocked_by == PING]
        for row in blocked:
            row.expires_at = grace_ends_at(row)
        bulk.update(blocked, ["expires_at"])

    @classmethod
    def applies_to(cls, execution: Execution) -> bool:
        return is_external(execution.task.type)

    @classmethod
    def closed(cls, since: datetime, until: datetime) -> Q:
        """`needs_ping`, in SQL. No task has an empty type."""
        task_type = EXTERNAL if is_external(EXTERNAL) else ""
        is_outside = Exists(Task.with_deleted.filter(pk=OuterRef("task_id"), type=task_type))
        return Q(is_outside) & ~Q(resume_plan__has_key="own")
