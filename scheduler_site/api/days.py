"""One business date: what is done, what is expected, and whether its deadlines will be met."""

import datetime
from typing import Annotated

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from scheduler_site.api.choices import in_place
from scheduler_site.api.errors import REFUSALS
from tasks.outlook.day import DeadlineState, State, Tone, day_for

router = Router(tags=["days"])


class DayFilter(Schema):
    project: str = ""
    tag: str = ""
    what_if: list[str] = Field(
        default=[], description="Such as `extract=+40m` or `extract=fail`. It may be repeated."
    )


class DayTaskOut(Schema):
    task: str
    status: str | None = Field(description="Null for what is still to come.")
    blocked_by: str | None
    started_at: str | None
    finished_at: str | None
    expected_start: str | None
    expected_end: str | None
    deadline: str | None
    at_risk: bool
    critical: bool
    project: str
    state: Annotated[State, in_place(State)]
    reason: str | None
    execution: int | None
    due_at: str
    expected_status: str | None
    waits_for: str | None
    deadline_state: DeadlineState | None
    margin_seconds: float | None = Field(description="Negative for a miss.")
    because: str | None
    runs: int
    failed_runs: int


class DayOut(Schema):
    date: datetime.date
    verdict: str
    tone: Tone
    counts: dict[str, int]
    critical_path: list[str]
    assumptions: list[str]
    left_out: list[str]
    open_dates: list[datetime.date]
    what_if: list[str]
    would_break: list[str] = Field(description="The tasks whose deadlines the what-if breaks.")
    tasks: list[DayTaskOut]


@router.get("days/{date}", response={200: DayOut, **REFUSALS})
def get_day(request: HttpRequest, date: str, query: Query[DayFilter]) -> object:
    """`date` is like 2027-01-31, or `today` for the present business date."""
    try:
        return day_for(request.user, date, **query.dict()).as_json()
    except ValidationError as error:
        raise ValidationError({error.code or NON_FIELD_ERRORS: error.messages}) from None
