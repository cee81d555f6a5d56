"""Setting an execution to OK, and running a task again for a date."""

from django.http import HttpRequest
from ninja import Field, Router

from calendars.zones import parse_date
from scheduler_site import operations
from scheduler_site.api.bodies import errors_under
from scheduler_site.api.executions import ACTED, ACTED_ANEW, acted, acted_anew, visible_execution
from scheduler_site.api.receipts import ActionIn
from scheduler_site.api.tasks import visible_task

router = Router(tags=["actions"])


class SetOkIn(ActionIn):
    outputs: dict[str, str] = Field(default={}, description="What it would have set, by name.")


class RerunIn(ActionIn):
    date: str = Field(default="", description="The business date, such as 2027-01-31. Required.")
    downstream: bool = Field(default=False, description="Also what waits for it on that date.")


@router.post("executions/{id}/set_ok", response=ACTED)
def set_ok(request: HttpRequest, id: int, body: SetOkIn | None = None) -> object:
    """Count a failed, stopped or lost execution as a success. It needs a `note`."""
    execution, body = visible_execution(request, id), body or SetOkIn()
    receipt = operations.set_ok(request.user, execution, body.note, body.outputs, body.dry_run)
    return acted(request, receipt, execution)


@router.post("tasks/{name}/rerun", response=ACTED_ANEW)
def rerun(request: HttpRequest, name: str, body: RerunIn | None = None) -> object:
    """Run it again for a date and, with `downstream`, what waits for it, in order."""
    task, body = visible_task(request, name), body or RerunIn()
    with errors_under("date"):
        day = parse_date(body.date)
    receipt = operations.rerun(request.user, task, day, body.downstream, body.note, body.dry_run)
    return acted_anew(request, receipt)
