"""Notes for the next shift, and acknowledging."""

from django.http import HttpRequest
from ninja import Field, Router

from scheduler_site import operations
from scheduler_site.api.executions import ACTED, acted, visible_execution
from scheduler_site.api.receipts import ActionIn

router = Router(tags=["actions"])


class NoteIn(ActionIn):
    text: str = Field(default="", description="Another name for `note`.")


class AcknowledgeIn(ActionIn):
    undo: bool = Field(default=False, description="Put it back on the dashboard.")


@router.post("executions/{id}/note", response=ACTED)
def note(request: HttpRequest, id: int, body: NoteIn | None = None) -> object:
    """Leave a note for the next shift."""
    execution, body = visible_execution(request, id), body or NoteIn()
    text = "\n".join(filter(None, [body.text, body.note]))
    return acted(request, operations.note(request.user, execution, text, body.dry_run), execution)


@router.post("executions/{id}/acknowledge", response=ACTED)
def acknowledge(request: HttpRequest, id: int, body: AcknowledgeIn | None = None) -> object:
    """Take it off the dashboard, and drop its escalations."""
    execution, body = visible_execution(request, id), body or AcknowledgeIn()
    act = operations.unacknowledge_execution if body.undo else operations.acknowledge_execution
    return acted(request, act(request.user, execution, body.note, body.dry_run), execution)
