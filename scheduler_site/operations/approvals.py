"""Approving and rejecting an execution, and what its approver is shown."""

from dataclasses import dataclass, field, replace
from typing import Any

from django.core.exceptions import PermissionDenied
from django.utils import timezone
from django.utils.translation import gettext as _

from reports.facts import command_of
from scheduler_site.definitions.task.export import task_definition
from scheduler_site.operations import approval_rights
from scheduler_site.operations.acting import Act, acting
from scheduler_site.operations.receipts import Receipt
from tasks import access, approvers
from tasks.db.lock import engine_transaction
from tasks.engine import queries
from tasks.engine.controls import approvals, rivals
from tasks.errors import Refused
from tasks.models import Approval, Execution, Permission, Task
from tasks.models.approval import ApprovalRule
from tasks.models.project import Actor
from tasks.models.task import GROUP
from tasks.second_person import Bars


@dataclass(frozen=True)
class ShownWork:
    task: str
    revision: int
    command: str
    sql: str
    servers: list[str]
    #: The keys of its definition that say what it runs, without secrets.
    definition: dict[str, Any]


@dataclass(frozen=True)
class Request:
    """An execution's request for approval, as one user may see it."""

    approval: Approval
    approvers: list[str]
    #: Whether it can be answered now.
    is_open: bool
    is_approver: bool
    #: Why this user may not approve it. Empty if they may.
    refusal: str
    #: Why none of its approvers may. Empty if one of them may.
    impasse: str
    #: The rest is filled only for an approver, and only while the request is open.
    works: list[ShownWork] = field(default_factory=list)
    hidden_steps: int = 0
    values: dict[str, str] = field(default_factory=dict)
    problem: str = ""
    fingerprint: str = ""


def approve(
    user: Actor, execution: Execution, note: str = "", dry_run: bool = False, fingerprint: str = ""
) -> Receipt:
    with acting(user, "approve", execution.task, note, dry_run, permission=Permission.VIEW) as act:
        task = _guarded_task(execution)
        approval_rights.require_to_approve(user, task, execution)
        approval, is_new = approvals.approve(execution, act.by, act.note, fingerprint)
        if is_new:
            act.remark(rivals.earlier_success(execution))
            return act.did(_("Approved %s.") % execution, execution, revision=task.revision)
        return _repeated(act, _("%s is approved.") % execution, approval, execution)


def reject(user: Actor, execution: Execution, note: str = "", dry_run: bool = False) -> Receipt:
    with acting(user, "reject", execution.task, note, dry_run, permission=Permission.VIEW) as act:
        approval_rights.require_approver(user, _guarded_task(execution))
        approval, is_new = approvals.reject(execution, act.by, act.note)
        if is_new:
            return act.did(_("Rejected %s.") % execution, execution)
        return _repeated(act, _("%s is rejected.") % execution, approval, execution)


def approval_request(user: Actor, execution: Execution) -> Request | None:
    """None if the execution has not asked for approval."""
    access.require(user, Permission.VIEW, execution.task.project_id)
    # Under the lock, so that what is shown and its fingerprint are of the same moment.
    with engine_transaction():
        stored = Approval.objects.select_related("execution__task").filter(pk=execution.pk)
        if (approval := stored.first()) is None:
            return None
        task, now = approval.execution.task, timezone.now()
        rule = ApprovalRule.of(task)
        is_open = approval.state == Approval.State.PENDING and approval.execution.is_live
        request = Request(
            approval,
            list(rule.by) if rule else [],
            is_open and not approval.has_run_out(now),
            approvers.is_named(user, task),
            _why_not(user, task, execution),
            Bars(task).why_nobody_can_approve(execution) if is_open else "",
        )
        if not (request.is_open and request.is_approver):
            return request
        proposal = queries.proposals_of([execution.pk], now)[execution.pk]
        visible = set(access.projects_where(user, Permission.VIEW).values_list("pk", flat=True))
        readable = access.projects_where(user, Permission.VIEW_COMMANDS)
        # Naming an approver shows them this project's commands, and not those of another.
        shown = {task.project_id, *readable.values_list("pk", flat=True)} & visible
        works = [_shown(work) for work in proposal.works if work.task.project_id in shown]
    return replace(
        request,
        works=works,
        hidden_steps=len(proposal.works) - len(works),
        values=dict(proposal.values),
        problem=proposal.problem,
        fingerprint=proposal.fingerprint,
    )


def _shown(work: queries.Work) -> ShownWork:
    task, definition = work.task, approvers.work_in(task_definition(work.task))
    # Its values are shown as they are resolved, and the task that an output is of may be hidden.
    for key in ("parameters", "schedules", GROUP):
        definition.pop(key, None)
    command = command_of(task, longest=None)
    return ShownWork(task.name, task.revision, command, work.sql, list(work.servers), definition)


def _why_not(user: Actor, task: Task, execution: Execution) -> str:
    try:
        approval_rights.require_to_approve(user, task, execution)
    except PermissionDenied as refusal:
        return str(refusal)
    return ""


def _guarded_task(execution: Execution) -> Task:
    task = Task.with_deleted.get(pk=execution.task_id)
    if not ApprovalRule.of(task):
        raise Refused(_("%s needs no approval.") % task.name)
    return task


def _repeated(act: Act, message: str, approval: Approval, execution: Execution) -> Receipt:
    assert approval.decided_at
    return act.repeated(message, approval.decided_by, approval.decided_at, execution)
