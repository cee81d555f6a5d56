"""Approval by a second person."""

from datetime import date, datetime
from typing import Annotated, Any

from django.http import Http404, HttpRequest
from django.utils.translation import gettext as _
from ninja import Field, Router, Schema

from scheduler_site import operations
from scheduler_site.api.choices import in_place
from scheduler_site.api.errors import REFUSALS
from scheduler_site.api.executions import ACTED, acted, visible_execution
from scheduler_site.api.receipts import ActionIn
from tasks.models import Approval

router = Router(tags=["actions"])


class ApproveIn(ActionIn):
    fingerprint: str = Field(
        default="",
        description="From the `approval` that you read. If what it runs has changed since, "
        "nothing is approved.",
    )


class WorkOut(Schema):
    task: str
    revision: int
    command: str
    sql: str
    servers: list[str]
    definition: dict[str, Any] = Field(description="The keys that say what it runs.")


class ProposalOut(Schema):
    works: list[WorkOut] = Field(description="The task's own and, for a group, that of each step.")
    hidden_steps: int
    values: dict[str, str]
    problem: str = Field(description="Why the values will make it fail, if they will.")
    fingerprint: str


class ApprovalOut(Schema):
    state: Annotated[Approval.State, in_place(Approval.State)]
    open: bool = Field(description="It can be approved or rejected now.")
    approvers: list[str]
    refusal: str | None = Field(description="Why you may not approve it.")
    impasse: str | None = Field(description="Why nobody can approve it, if that is so.")
    business_date: date
    file: str | None
    asked_at: datetime
    runs_out_at: datetime | None
    decided_by: str | None
    decided_at: datetime | None
    runs: ProposalOut | None = Field(description="Only for an approver, while it is open.")


@router.get("executions/{id}/approval", response={200: ApprovalOut, **REFUSALS})
def get_approval(request: HttpRequest, id: int) -> object:
    """Where its approval stands and, for an approver, what it would run."""
    execution = visible_execution(request, id)
    if (asked := operations.approval_request(request.user, execution)) is None:
        raise Http404(_("This execution has not asked for approval."))
    approval = asked.approval
    return {
        "state": approval.state,
        "open": asked.is_open,
        "approvers": asked.approvers,
        "refusal": asked.refusal or None,
        "impasse": asked.impasse or None,
        "business_date": execution.date,
        "file": execution.file or None,
        "asked_at": approval.asked_at,
        "runs_out_at": approval.runs_out_at,
        "decided_by": approval.decided_by or None,
        "decided_at": approval.decided_at,
        "runs": asked if asked.fingerprint else None,
    }


@router.post("executions/{id}/approve", response=ACTED)
def approve(request: HttpRequest, id: int, body: ApproveIn | None = None) -> object:
    """Let it run. It takes an approver who neither launched it nor last changed what it runs."""
    execution, body = visible_execution(request, id), body or ApproveIn()
    receipt = operations.approve(request.user, execution, body.note, body.dry_run, body.fingerprint)
    return acted(request, receipt, execution)


@router.post("executions/{id}/reject", response=ACTED)
def reject(request: HttpRequest, id: int, body: ActionIn | None = None) -> object:
    """End it as `stopped`. It takes an approver."""
    execution, body = visible_execution(request, id), body or ActionIn()
    receipt = operations.reject(request.user, execution, body.note, body.dry_run)
    return acted(request, receipt, execution)
