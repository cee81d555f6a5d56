"""Executions, their output, and stopping or resuming them."""

from datetime import date, datetime
from typing import Annotated, Literal

from django.http import Http404, HttpRequest
from django.utils.translation import gettext as _
from ninja import Field, Header, Query, Router, Schema
from ninja import Status as Answer

from calendars.zones import parse_date
from scheduler_site import operations
from scheduler_site.api.bodies import Variables, errors_under
from scheduler_site.api.errors import REFUSALS
from scheduler_site.api.paging import MAX_NUMBER, Page, Paging
from scheduler_site.api.receipts import ActionIn, ReceiptOut, receipt_fields
from scheduler_site.history import history_rows, on_date
from tasks import access, output
from tasks.models import Execution, Permission, Status, Task
from tasks.models.execution import ExecutionQuerySet

router = Router(tags=["executions"])

#: About how much output one answer holds.
LOG_PAGE_BYTES = 1_000_000
#: In characters of JSON. A list gives null for longer outputs, so that its pages stay small.
MAX_LISTED_OUTPUTS = 10_000

IdempotencyKey = Annotated[
    str,
    Header(
        alias="Idempotency-Key",
        max_length=1000,
        description="Sent again for the same task, it gives the same execution.",
    ),
]


class ExecutionOut(Schema):
    id: int
    task: str
    status: Status
    reason: str | None
    detail: str
    succeeded: bool = Field(
        description="It ended `ok` or `warning` with no failed step, or was set to OK."
    )
    set_ok_by: str | None = Field(description="Who has said that it counts as a success.")
    trigger: str
    launched_by: str | None
    due_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    attempt: int
    exit_code: int | None
    result: str | None = Field(description="Null in lists, and without the right to view output.")
    worker: str | None
    parent: int | None
    parameters: dict[str, str]
    phase: str | None
    file: str | None
    failed_step: str | None
    skip_count: int = Field(description="How many due times a skip stands for.")
    skip_count_is_partial: bool = Field(description="It stands for more than were counted.")
    last_due_at: datetime | None = Field(description="The last of those due times.")
    business_date: date
    item: str | None = Field(description="Set if it is an item of its parent's `for_each`.")
    blocked_by: str | None = Field(
        description="What holds it back: `hold`, `waits`, `approval`, `overlap`, `locks`, `pools` "
        "or `maintenance`."
    )
    waits_for: str | None = Field(description="While it is queued or out of touch: why.")
    outputs: dict[str, str] | None = Field(
        description="Null without the right to view output, and in lists if they are long."
    )


class ActedOut(ExecutionOut, ReceiptOut):
    """An execution as it is after an action, and the action's receipt."""


#: The responses of a route that answers with `acted`, and of one that answers with `acted_anew`.
ACTED = {200: ActedOut, **REFUSALS}
ACTED_ANEW = {201: ActedOut, 200: ReceiptOut, **REFUSALS}


class ExecutionFilter(Paging):
    task: str | None = None
    tag: str | None = None
    status: Status | None = None
    parent: int | None = Field(
        default=None,
        ge=0,
        le=MAX_NUMBER,
        description="The steps of a workflow, or the items of a `for_each`.",
    )
    business_date: str | None = Field(default=None, description="Such as 2027-01-31.")


class LogPosition(Schema):
    attempt: int | None = Field(
        default=None, ge=0, le=2**31 - 1, description="By default the latest."
    )
    after: int = Field(
        default=0, ge=0, le=MAX_NUMBER, description="An earlier answer's `position`."
    )


class Piece(Schema):
    stream: Literal["stdout", "stderr", "gap"]
    text: str


class LogOut(Schema):
    text: str
    pieces: list[Piece] = Field(description="The same text, by stream.")
    attempt: int
    position: int
    more: bool = Field(description="More is stored already: ask again with `after`.")
    live: bool = Field(description="The execution has not ended, so more may come.")


class Resumption(Variables, ActionIn):
    done: dict[int, str] = Field(
        default={}, description="Steps fixed by hand: a note by execution id."
    )
    step: str | None = Field(
        default=None, alias="from", description="A step's name: it and all after it run again."
    )


@router.get("executions", response={200: Page[ExecutionOut], **REFUSALS})
def list_executions(request: HttpRequest, query: Query[ExecutionFilter]) -> object:
    """Newest first. The items of a `for_each` are listed only by their `parent`."""
    wanted = {"task__name": query.task, "status": query.status, "parent": query.parent}
    executions = _visible(request).filter(
        **{key: value for key, value in wanted.items() if value is not None}
    )
    if query.parent is None:
        executions = executions.without_items()
    if query.tag:
        executions = executions.filter(task__in=Task.objects.tagged(query.tag).values("pk"))
    if query.business_date is not None:
        with errors_under("business_date"):
            executions = executions.filter(on_date(parse_date(query.business_date)))
    return query.page(executions.order_by("-pk"), lambda page: _rows(request, page))


@router.get("executions/{id}", response={200: ExecutionOut, **REFUSALS})
def get_execution(request: HttpRequest, id: int) -> object:
    return _described(request, visible_execution(request, id))


@router.get("executions/{id}/log", response={200: LogOut, **REFUSALS})
def get_log(request: HttpRequest, id: int, query: Query[LogPosition]) -> object:
    execution = visible_execution(request, id)
    access.require(request.user, Permission.VIEW_OUTPUT, execution.task.project_id)
    attempt = query.attempt or execution.attempt
    if attempt > execution.attempt:
        raise Http404(_("This execution has had no attempt %d.") % attempt)
    page = output.read(execution, attempt, query.after, LOG_PAGE_BYTES)
    return {
        "text": page.text,
        "pieces": page.pieces,
        "attempt": attempt,
        "position": page.position,
        "more": bool(output.read(execution, attempt, page.position, 1).pieces),
        "live": execution.is_live,
    }


@router.post("executions/{id}/stop", response=ACTED)
def stop(request: HttpRequest, id: int, body: ActionIn | None = None) -> object:
    """Answers at once; a running execution is `stopped` when its processes are gone."""
    execution, body = visible_execution(request, id), body or ActionIn()
    receipt = operations.stop_with_receipt(request.user, execution, body.note, body.dry_run)
    return acted(request, receipt, execution)


@router.post("executions/{id}/resume", response=ACTED_ANEW)
def resume(request: HttpRequest, id: int, body: Resumption | None = None) -> object:
    """Start a new execution that runs what a failed workflow left undone."""
    user, failed, asked = request.user, visible_execution(request, id), body or Resumption()

    def launch() -> Execution:
        return operations.resume(user, failed, asked.parameters, asked.done, asked.note)

    if asked.step is None:
        receipt = operations.launch_with_receipt(user, failed.task, launch, asked.dry_run)
    else:
        details = (asked.parameters, asked.done, asked.note, asked.dry_run)
        receipt = operations.resume_from(user, failed, asked.step, *details)
    return acted_anew(request, receipt)


def acted(request: HttpRequest, receipt: operations.Receipt, named: Execution) -> object:
    """The receipt with its execution, or if the user may view none, with the one in the URL."""
    execution = _as_stored(request, receipt.execution) or _as_stored(request, named) or named
    return _described(request, execution) | receipt_fields(receipt)


def acted_anew(request: HttpRequest, receipt: operations.Receipt) -> object:
    """For an action that launches. A dry run has no execution to show, and answers 200."""
    if receipt.is_dry_run or receipt.execution is None:
        return Answer(200, receipt_fields(receipt))
    execution = _as_stored(request, receipt.execution) or receipt.execution
    return Answer(201, _described(request, execution) | receipt_fields(receipt))


def _as_stored(request: HttpRequest, execution: Execution | None) -> Execution | None:
    if execution is None or execution.is_pruned:
        return execution
    return _visible(request).filter(pk=execution.pk).first()


def _described(request: HttpRequest, execution: Execution) -> dict[str, object]:
    may_read = access.may(request.user, Permission.VIEW_OUTPUT, execution.task.project_id)
    return _rows(request, [execution], in_full=may_read)[0]


def _visible(request: HttpRequest) -> ExecutionQuerySet:
    executions = Execution.objects.visible_to(request.user).light()
    return executions.select_related("task").defer("task__config", "task__config_secrets")


def visible_execution(request: HttpRequest, execution_id: int) -> Execution:
    execution = _visible(request).filter(pk=execution_id).first()
    if execution is None:
        raise Http404(_("There is no such execution."))
    return execution


def _rows(
    request: HttpRequest, executions: list[Execution], in_full: bool = False
) -> list[dict[str, object]]:
    for execution in [] if in_full else executions:
        # This also spares the query for it.
        execution.result = ""
    return history_rows(executions, request.user, None if in_full else MAX_LISTED_OUTPUTS)
