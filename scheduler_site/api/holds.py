"""Hold and release, skip and its undoing, and force."""

from datetime import date

from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Field, Router

from calendars.zones import parse_date
from scheduler_site import operations
from scheduler_site.api.bodies import errors_under
from scheduler_site.api.errors import REFUSALS
from scheduler_site.api.executions import ACTED, acted, visible_execution
from scheduler_site.api.receipts import ActionIn, ReceiptOut, receipt_fields
from scheduler_site.api.tasks import visible_task

router = Router(tags=["actions"])

_RECEIPT = {200: ReceiptOut, **REFUSALS}


class DatedIn(ActionIn):
    date: str | None = Field(default=None, description="A business date, such as 2027-01-31.")


@router.post("tasks/{name}/hold", response=_RECEIPT)
def hold(request: HttpRequest, name: str, body: DatedIn | None = None) -> object:
    """Make its executions wait, on one business date or on all."""
    task, body = visible_task(request, name), body or DatedIn()
    return receipt_fields(operations.hold(request.user, task, _date(body), body.note, body.dry_run))


@router.post("tasks/{name}/release", response=_RECEIPT)
def release(request: HttpRequest, name: str, body: DatedIn | None = None) -> object:
    """Release one business date or, without `date`, end all of its holds."""
    task, body = visible_task(request, name), body or DatedIn()
    receipt = operations.release(request.user, task, _date(body), body.note, body.dry_run)
    return receipt_fields(receipt)


@router.post("tasks/{name}/skip", response=_RECEIPT)
def skip(request: HttpRequest, name: str, body: DatedIn | None = None) -> object:
    """Declare it not needed on `date`, which is required."""
    task, body = visible_task(request, name), body or DatedIn()
    receipt = operations.skip(request.user, task, _needed_date(body), body.note, body.dry_run)
    return receipt_fields(receipt)


@router.post("tasks/{name}/unskip", response=_RECEIPT)
def unskip(request: HttpRequest, name: str, body: DatedIn | None = None) -> object:
    """Take back the skip of `date`, which is required."""
    task, body = visible_task(request, name), body or DatedIn()
    receipt = operations.unskip(request.user, task, _needed_date(body), body.note, body.dry_run)
    return receipt_fields(receipt)


@router.post("executions/{id}/force", response=ACTED)
def force(request: HttpRequest, id: int, body: ActionIn | None = None) -> object:
    """Take a queued execution past its waits, its hold and its pre-conditions."""
    execution, body = visible_execution(request, id), body or ActionIn()
    receipt = operations.force(request.user, execution, body.note, body.dry_run)
    return acted(request, receipt, execution)


def _date(body: DatedIn) -> date | None:
    with errors_under("date"):
        return None if body.date is None else parse_date(body.date)


def _needed_date(body: DatedIn) -> date:
    if (day := _date(body)) is None:
        raise ValidationError({"date": _("Give the business date, such as 2027-01-31.")})
    return day
