"""`approval`: an execution waits until a second person has approved what it would run.

This gate is asked after the waits and a hold, so that the approver sees the final values, and
before the gates that hand something out. `controls/approvals.py` checks again before each attempt.
"""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext_noop as _

from tasks.db import bulk
from tasks.details import Detail, Wording
from tasks.engine.queue import journal
from tasks.engine.queue.gate import Gate, TimedGate, note_held_up
from tasks.engine.queue.proposals import proposals_of
from tasks.engine.waits import limits
from tasks.models import Approval, Execution
from tasks.models.approval import APPROVAL, ApprovalRule
from tasks.models.attention import cause_of
from tasks.signals import approval_asked

AWAITS_APPROVAL = Wording("awaits_approval", _("Waits for approval by {names}."))
VOIDED = Wording("approval_voided", _("The approval by {by} is void: what it runs has changed."))

_REQUEST = ("state", "asked_at", "overdue_at", "decided_by", "decided_at", "fingerprint")


def why_waiting(waiter: Execution) -> Detail:
    rule = ApprovalRule.of(waiter.task)
    cause = cause_of(waiter.task_id, waiter.date)
    return AWAITS_APPROVAL(names=" or ".join(rule.by if rule else ()), cause=cause)


def ask(waiters: Sequence[Execution], now: datetime) -> None:
    """Ask for the approval of these executions, which voids any that they have."""
    for some in bulk.batches(waiters):
        by_id = {row.pk: row for row in some}
        given = Approval.objects.filter(pk__in=by_id, state=Approval.State.APPROVED)
        for pk, by in given.values_list("pk", "decided_by"):
            journal.note_event(by_id[pk], VOIDED(by=by), now)
        journal.save(some)
        requests = [
            Approval(execution_id=row.pk, asked_at=now, overdue_at=_overdue_at(row, now))
            for row in some
        ]
        Approval.objects.bulk_create(
            requests, update_conflicts=True, unique_fields=["execution"], update_fields=_REQUEST
        )
        note_held_up(some)
        approval_asked.send(Execution, asked={row: why_waiting(row) for row in some})


def _overdue_at(waiter: Execution, now: datetime) -> datetime:
    rule = ApprovalRule.of(waiter.task)
    runs_out_at = rule.runs_out_at(now) if rule else None
    return runs_out_at or max(limits.alerts_at(waiter), now + limits.PATIENCE)


class Approvals(Gate):
    name = APPROVAL

    def __init__(self, waiters: Sequence[Execution], now: datetime) -> None:
        self._now = now
        stored = Execution.objects.select_related("task").defer("result", "steps")
        self._rows = stored.in_bulk([row.pk for row in waiters])
        self._requests = Approval.objects.in_bulk(self._rows)

    def blocker(self, waiter: Execution) -> Detail | None:
        row, request = self._rows[waiter.pk], self._requests.get(waiter.pk)
        # A Resume has carried its own work over, so it runs nothing that needs approving.
        if "own" in row.resume_plan:
            return None
        if not request or request.state != Approval.State.APPROVED:
            return why_waiting(row)
        is_unchanged = proposals_of([row.pk], self._now)[row.pk].fingerprint == request.fingerprint
        return None if is_unchanged else why_waiting(row)

    def store(self, waiters: Sequence[Execution]) -> None:
        pending = {pk for pk, row in self._requests.items() if row.state == Approval.State.PENDING}
        blocked = {row.pk for row in waiters if row.blocked_by == APPROVAL}
        # If another gate now blocks an execution, its approval is asked for anew afterwards.
        for ids in bulk.batches(pending - blocked):
            Approval.objects.filter(pk__in=ids).delete()
        ask([self._rows[pk] for pk in sorted(blocked - pending)], self._now)

    @classmethod
    def applies_to(cls, execution: Execution) -> bool:
        """The approval of a `for_each` covers its items."""
        return cls.setting(execution.task) is not None and execution.item is None


class ApprovalsOfRetries(TimedGate):
    """A retry is admitted already, so the claim holds it back. It keeps what it has taken."""

    name = APPROVAL

    def __init__(self, waiters: Sequence[Execution], now: datetime) -> None:
        awaited = Approval.objects.awaited().filter(pk__in=[row.pk for row in waiters])
        self._awaited = set(awaited.values_list("pk", flat=True))

    def blocker(self, waiter: Execution) -> Detail | None:
        return why_waiting(waiter) if waiter.pk in self._awaited else None

    @classmethod
    def closed(cls, since: datetime, until: datetime) -> Q:
        requests = Approval.objects.filter(execution=OuterRef("pk"), decided_at=None)
        return Q(attempt__gt=0) & Q(Exists(requests))
