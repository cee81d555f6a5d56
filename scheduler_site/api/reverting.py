"""Going back to an earlier definition."""

from django.http import HttpRequest
from ninja import Field, Router

from scheduler_site import operations
from scheduler_site.api.errors import REFUSALS
from scheduler_site.api.receipts import ActionIn, ReceiptOut, receipt_fields
from scheduler_site.api.tasks import visible_task

router = Router(tags=["actions"])


class RevertIn(ActionIn):
    to: int = Field(description="The number of the revision.")


class RevertOut(ReceiptOut):
    diff: list[str] = Field(description="From today's definition to the new one, line by line.")
    notes: list[str]


@router.post("tasks/{name}/revert", response={200: RevertOut, **REFUSALS})
def revert(request: HttpRequest, name: str, body: RevertIn) -> object:
    """Save an earlier definition as a new revision."""
    task = visible_task(request, name)
    receipt = operations.revert(request.user, task, body.to, body.note, body.dry_run)
    diff = [line for _tone, line in receipt.diff]
    return receipt_fields(receipt) | {"diff": diff, "notes": receipt.notes}
