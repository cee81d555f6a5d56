"""Launching, pausing and activating a task, and how it stands."""

from collections.abc import Sequence
from datetime import date, datetime

from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone
from ninja import Field, Router, Schema

from calendars.recurrences import parse_start
from calendars.zones import parse_date, parse_moment
from scheduler_site import operations
from scheduler_site.api.bodies import Input, Variables, errors_under
from scheduler_site.api.errors import REFUSALS, problems_of
from scheduler_site.api.executions import ACTED_ANEW, IdempotencyKey, acted_anew
from scheduler_site.api.receipts import ActionIn
from scheduler_site.api.tasks import visible_task
from scheduler_site.definitions.parsing.errors import DefinitionError
from scheduler_site.operations.acting import checked_note
from scheduler_site.operations.executions import InvalidDate
from tasks.engine.queries import coming_skips, holds_of
from tasks.models import DateSkip, Execution, Hold, Task
from tasks.outlook.upcoming import next_runs
from tasks.timetables import coming

router = Router(tags=["tasks"])

_MOMENT = "ISO 8601. Without an offset, in the task's time zone."
_BOUND = f"{_MOMENT} A bare date means the start of that business date."


class DecisionOut(Schema):
    business_date: date | None = Field(description="Null for a hold of all dates.")
    by: str
    at: datetime
    note: str


class StateOut(Schema):
    name: str
    active: bool
    paused: bool
    pause_reason: str | None
    paused_until: datetime | None
    skips_next: bool
    held: bool = Field(description="On all dates, or on some.")
    holds: list[DecisionOut]
    skipped_dates: list[DecisionOut] = Field(description="From yesterday's business date on.")
    next_due_at: datetime | None = Field(description="Even if a pause or skip_next will skip it.")
    next_run_at: datetime | None = Field(description="The next due time that neither will skip.")
    last_status: str | None
    last_execution: int | None
    succeeded_at: datetime | None
    failure_streak: int


class Launch(Variables, ActionIn):
    date: str | None = Field(
        default=None, description="The business date to run for, such as 2027-01-31."
    )


class Pause(Input):
    reason: str = Field(default="", max_length=500)
    until: str | None = Field(default=None, description=_MOMENT)


class Backfill(ActionIn):
    start: str = Field(description=_BOUND)
    end: str = Field(description=_BOUND)
    dry_run: bool = Field(default=False, description="Only list the due times.")
    missing: bool = Field(default=False, description="Only those known not to have succeeded.")


class BackfillOut(Schema):
    due_times: list[datetime]
    executions: list[int]
    succeeded: int = Field(description="How many due times of the range had succeeded before.")
    unknown: int = Field(description="Of how many that is not known.")


@router.get("tasks/{name}/state", response={200: StateOut, **REFUSALS})
def get_state(request: HttpRequest, name: str) -> object:
    task, now = visible_task(request, name), timezone.now()
    paused = task.is_paused(now)
    due_times = (due.at for due in coming(task, now))
    return {
        "name": task.name,
        "active": task.active,
        "paused": paused,
        "pause_reason": task.pause_reason if paused else None,
        "paused_until": task.paused_until if paused else None,
        "skips_next": bool(task.skip_next_by),
        "held": task.has_holds,
        "holds": _decisions(holds_of(task)),
        "skipped_dates": _decisions(coming_skips(task, now)),
        "next_due_at": next(due_times, None) if task.active else None,
        "next_run_at": next_runs([task]).get(task.pk),
        "last_status": task.state.last_status or None,
        "last_execution": task.state.last_execution_id,
        "succeeded_at": task.state.succeeded_at,
        "failure_streak": task.state.failure_streak,
    }


@router.post("tasks/{name}/run", response=ACTED_ANEW)
def run(
    request: HttpRequest, name: str, body: Launch | None = None, key: IdempotencyKey = ""
) -> object:
    task, body = visible_task(request, name), body or Launch()
    with errors_under("date"):
        day = None if body.date is None else parse_date(body.date)
    user, note, values = request.user, checked_note(body.note), body.parameters

    def launch() -> Execution:
        return operations.launch(user, task, values, request_key=key or None, date=day, note=note)

    try:
        receipt = operations.launch_with_receipt(user, task, launch, body.dry_run)
    except ValidationError as error:
        under = () if isinstance(error, InvalidDate) else ("parameters",)
        raise DefinitionError(problems_of(error, *under)) from error
    return acted_anew(request, receipt)


@router.post("tasks/{name}/activate", response={200: StateOut, **REFUSALS})
def activate(request: HttpRequest, name: str) -> object:
    operations.set_active(request.user, [visible_task(request, name)], True)
    return get_state(request, name)


@router.post("tasks/{name}/deactivate", response={200: StateOut, **REFUSALS})
def deactivate(request: HttpRequest, name: str) -> object:
    operations.set_active(request.user, [visible_task(request, name)], False)
    return get_state(request, name)


@router.post("tasks/{name}/pause", response={200: StateOut, **REFUSALS})
def pause(request: HttpRequest, name: str, body: Pause | None = None) -> object:
    task, body = visible_task(request, name), body or Pause()
    until = _moment("until", body.until, task) if body.until else None
    operations.pause(request.user, [task], body.reason, until)
    return get_state(request, name)


@router.post("tasks/{name}/unpause", response={200: StateOut, **REFUSALS})
def unpause(request: HttpRequest, name: str) -> object:
    operations.unpause(request.user, [visible_task(request, name)])
    return get_state(request, name)


@router.post("tasks/{name}/skip_next", response={200: StateOut, **REFUSALS})
def skip_next(request: HttpRequest, name: str) -> object:
    operations.skip_next(request.user, visible_task(request, name))
    return get_state(request, name)


@router.post("tasks/{name}/backfill", response={200: BackfillOut, **REFUSALS})
def backfill(request: HttpRequest, name: str, body: Backfill) -> object:
    """Queue one execution for each past due time from `start` to `end`."""
    task = visible_task(request, name)
    start, end = _bound("start", body.start, task), _bound("end", body.end, task)
    survey = operations.backfill_survey(request.user, task, start, end)
    counts = {"succeeded": survey.succeeded, "unknown": survey.unknown}
    if body.dry_run:
        due_times = survey.missing if body.missing else survey.due_times
        return counts | {"due_times": due_times, "executions": []}
    executions = operations.backfill(request.user, task, start, end, body.missing, body.note)
    return counts | {
        "due_times": [execution.due_at for execution in executions],
        "executions": [execution.pk for execution in executions],
    }


def _decisions(rows: Sequence[Hold | DateSkip]) -> list[dict[str, object]]:
    return [{"business_date": it.date, "by": it.by, "at": it.at, "note": it.note} for it in rows]


def _bound(field: str, text: str, task: Task) -> datetime:
    with errors_under(field):
        return parse_start(text, *task.business_days)


def _moment(field: str, text: str, task: Task) -> datetime:
    with errors_under(field):
        return parse_moment(text, task.zone)
