"""Approving and rejecting, and making sure that only what was approved runs."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from calendars.zones import format_moment
from tasks.actions.maintain import APPROVED_SQL
from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.db.prepared import prepared
from tasks.details import Detail, Wording
from tasks.engine.controls import edits
from tasks.engine.controls.notes import NOTED, write_in_timeline
from tasks.engine.lifecycle import propagation, transitions
from tasks.engine.lifecycle.attention.board import Kind, close
from tasks.engine.queue import journal
from tasks.engine.queue.gates.approval import ask, why_waiting
from tasks.engine.queue.proposals import Work, proposals_of
from tasks.errors import Refused
from tasks.models import Approval, Attention, Execution, Status
from tasks.models.approval import APPROVAL, ApprovalRule
from tasks.models.task import GROUP
from tasks.runtime.spec import RunSpec
from tasks.wakeup import wake_workers

State = Approval.State

APPROVED = Wording("approved", gettext_noop("Approved by {by}, as revision {revision}."))
REJECTED = Wording("rejected", gettext_noop("Rejected by {by}."))

_NOT_APPROVED = (
    "What it runs is not what was approved, so nothing was run. Resume its parent to ask again."
)


def approve(
    execution: Execution, by: str, note: str = "", fingerprint: str = ""
) -> tuple[Approval, bool]:
    """Returns the approval, and whether it is new. `fingerprint` is of what the approver saw."""
    with engine_transaction():
        now = timezone.now()
        row, request = _request(execution, State.APPROVED, now)
        if request.state == State.APPROVED:
            return request, False
        request.fingerprint = proposals_of([row.pk], now)[row.pk].fingerprint
        if fingerprint and fingerprint != request.fingerprint:
            raise Refused(
                _("What it runs has changed since you looked, so nothing was approved. Look again.")
            )
        _decide(request, State.APPROVED, by, now)
        write_in_timeline([row], APPROVED(by=by, revision=row.task.revision), by, note, now)
        stuck = Attention.objects.filter(task=row.task_id, kind=Kind.STUCK, execution_id=row.pk)
        close(stuck, "It was approved.")
        if row.admitted:
            Execution.objects.filter(pk=row.pk).update(blocked_by=None, blocked_since=None)
            wake_workers()
        else:
            transitions.reconsider([row.pk], now)
        return request, True


def reject(execution: Execution, by: str, note: str = "") -> tuple[Approval, bool]:
    with engine_transaction():
        now = timezone.now()
        row, request = _request(execution, State.REJECTED, now)
        if request.state == State.REJECTED:
            return request, False
        _decide(request, State.REJECTED, by, now)
        why = Detail.of(REJECTED(by=by), NOTED(by=by, text=note) if note else "")
        transitions.reject(row, by, why, now)
        return request, True


def review() -> None:
    """After an edit of anything that tasks use: void the approvals that it has outdated.

    That tells the approvers at once. An edit that does not call this is caught by `check_claimed`.
    """
    now = timezone.now()
    requests = Approval.objects.filter(execution__in=Execution.objects.live().values("pk"))
    queued = requests.filter(execution__status=Status.QUEUED).select_related("execution__task")
    for some in bulk.batches(list(queued.defer("execution__result", "execution__steps"))):
        unneeded = [each.pk for each in some if not ApprovalRule.of(each.execution.task)]
        Approval.objects.filter(pk__in=unneeded, state=State.PENDING).delete()
        for each in some:
            if each.state == State.PENDING and each.runs_out_at not in (None, each.overdue_at):
                Approval.objects.filter(pk=each.pk).update(overdue_at=each.runs_out_at)
        given = [each for each in some if each.state == State.APPROVED and each.pk not in unneeded]
        proposals = proposals_of([each.pk for each in given], now)
        _ask_again([e.pk for e in given if e.fingerprint != proposals[e.pk].fingerprint], now)


def check_claimed(claimed: Sequence[Execution]) -> dict[int, RunSpec]:
    """By id, the spec that each may run. One that is left out is back in the queue.

    The spec is the one that was just compared with the approval, so no later edit can get into it.
    """
    with engine_transaction():
        now = timezone.now()
        ids = [row.pk for row in claimed]
        rows = propagation.locked().filter(pk__in=ids, status=Status.RUNNING)
        attempts = {(row.pk, row.attempt) for row in claimed}
        running = [row for row in rows if (row.pk, row.attempt) in attempts]
        proposals = proposals_of(ids, now)
        covering = {row.pk: row.pk if row.item is None else row.parent_id for row in running}
        given = Approval.objects.filter(pk__in=covering.values(), state=State.APPROVED)
        approved = dict(given.values_list("pk", "fingerprint"))
        specs, outdated = {}, []
        for row in running:
            proposal, fingerprint = proposals[row.pk], approved.get(covering[row.pk] or 0, "")
            if row.item is not None:
                is_covered = proposal.has_same_work_as(fingerprint) or not ApprovalRule.of(row.task)
                refusal = "" if is_covered else _NOT_APPROVED
                specs[row.pk] = replace(_spec_of(proposal.works[0]), refusal=refusal)
            elif proposal.fingerprint == fingerprint:
                specs[row.pk] = _spec_of(proposal.works[0])
            else:
                outdated.append(row)
        if outdated:
            transitions.unclaim(outdated, now)
            _ask_again([row.pk for row in outdated if ApprovalRule.of(row.task)], now)
            edits.follow_in_queue({row.task_id: row.task for row in outdated}, now)
        return specs


def check_members(claimed: Sequence[Execution]) -> dict[int, RunSpec]:
    """By id, the spec of each that runs by the approval of a group around it.

    The group has started and cannot ask again, so after an edit the spec holds a refusal.
    """
    steps = [row for row in claimed if row.lineage and "own" not in row.resume_plan]
    ancestors = {pk for row in steps for pk in row.ancestor_ids}
    if not (given := {pk: f for ids in bulk.batches(ancestors) for pk, f in _of_groups(ids)}):
        return {}
    with engine_transaction():
        proposals = proposals_of(given, timezone.now())
    specs: dict[int, RunSpec] = {}
    for group_id, proposal in proposals.items():
        if not ApprovalRule.of(proposal.works[0].task):
            continue
        refusal = "" if proposal.has_same_work_as(given[group_id]) else _NOT_APPROVED
        works = {work.task.pk: work for work in proposal.works}
        for row in steps:
            is_member = group_id in row.ancestor_ids and row.task_id in works
            if is_member and (refusal or row.pk not in specs):
                specs[row.pk] = replace(_spec_of(works[row.task_id]), refusal=refusal)
    return specs


@prepared
def _of_groups(ids: Collection[int]) -> QuerySet[Approval, tuple[int, str]]:
    of_groups = Approval.objects.filter(execution__in=ids, execution__task__type=GROUP)
    return of_groups.values_list("execution", "fingerprint")


def _spec_of(work: Work) -> RunSpec:
    """The action reads its SQL as it starts, and so is told which text it must find."""
    if not work.maintain:
        return work.spec
    config = {**work.spec.task.config, APPROVED_SQL: work.sql}
    return replace(work.spec, task=replace(work.spec.task, config=config))


def _ask_again(ids: Collection[int], now: datetime) -> None:
    rows = list(propagation.locked().filter(pk__in=ids, status=Status.QUEUED))
    awaited = set(Approval.objects.awaited().filter(pk__in=ids).values_list("pk", flat=True))
    ask([row for row in rows if row.pk not in awaited], now)
    retries = [row for row in rows if row.attempt]
    for row in retries:
        row.blocked_by, row.blocked_since = APPROVAL, now
        journal.note_event(row, why_waiting(row), now)
    bulk.update(retries, ["blocked_by", "blocked_since"])
    journal.save(retries)
    transitions.reconsider([row.pk for row in rows if not row.attempt], now)


def _request(execution: Execution, decision: str, now: datetime) -> tuple[Execution, Approval]:
    """The execution and its request, which is either open or was decided this way already."""
    row = propagation.locked().filter(pk=execution.pk).first()
    if row is None:
        raise Refused(_("Execution %d is no longer stored.") % execution.pk)
    request = Approval.objects.filter(pk=row.pk).first()
    if request and request.state == decision:
        return row, request
    words = {"id": row.pk, "status": row.status}
    if request and request.decided_at:
        words |= {"by": request.decided_by, "at": format_moment(request.decided_at, row.task.zone)}
        if request.state == State.REJECTED:
            raise Refused(_("%(by)s rejected execution %(id)d at %(at)s.") % words)
        raise Refused(_("%(by)s approved execution %(id)d at %(at)s. It is %(status)s.") % words)
    if not row.is_live:
        raise Refused(_("Execution %(id)d has ended as %(status)s.") % words)
    if request is None:
        is_to_come = row.status == Status.QUEUED and not row.admitted and row.item is None
        raise Refused(
            _("Execution %(id)d can be decided on only when its other waits are over.") % words
            if is_to_come
            else _("Execution %(id)d does not wait for approval.") % words
        )
    # No worker may have been up to end it on time.
    if request.has_run_out(now):
        raise Refused(_("The time to decide on execution %(id)d has run out.") % words)
    return row, request


def _decide(request: Approval, state: str, by: str, now: datetime) -> None:
    request.state, request.decided_by, request.decided_at = state, by, now
    request.overdue_at = None
    request.save()
