"""Notes for the next shift."""

from django.http import HttpRequest
from ninja import Field, Router

from scheduler_site import operations
from scheduler_site.api.executions import ACTED, acted, visible_execution
from scheduler_site.api.receipts import ActionIn

router = Router(tags=["actions"])


class NoteIn(ActionIn):
    text: str = Field(default="", description="Another name for `note`.")


@router.post("executions/{id}/note", response=ACTED)
def note(request: HttpRequest, id: int, body: NoteIn | None = None) -> object:
    """Leave a note for the next shift."""
    execution, body = visible_execution(request, id), body or NoteIn()
    text = "\n".join(filter(None, [body.text, body.note]))
    return acted(request, operations.note(request.user, execution, text, body.dry_run), execution)
