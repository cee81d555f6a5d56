"""Service levels by month."""

from datetime import date, datetime

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from scheduler_site import service_levels
from scheduler_site.api.bodies import errors_under
from scheduler_site.api.errors import REFUSALS
from tasks.outlook.service_levels.month import parse_month
from tasks.outlook.service_levels.results import Result

router = Router(tags=["days"])


class LevelFilter(Schema):
    project: str | None = None
    tag: str | None = None


class DateResultOut(Schema):
    date: date
    result: Result
    ended_at: datetime | None
    deadline: datetime | None
    margin_seconds: int | None


class ServiceLevelOut(Schema):
    task: str
    project: str
    due: int = Field(description="The dates that are met, late or failed.")
    met: int
    late: int
    failed: int
    open: int
    unknown: int
    typical_end: str | None = Field(description="The median time of day of its successes.")
    typical_end_days: int | None = Field(description="How many days after the business date.")
    deadline: str | None = Field(description="As it is defined now.")
    time_zone: str
    typical_margin_seconds: int | None = Field(description="Negative if past the deadline.")
    least_margin_seconds: int | None
    trend_seconds: int | None = Field(description="Negative if the margin is shrinking.")
    dates: list[DateResultOut]


class MonthOut(Schema):
    month: str
    tasks: list[ServiceLevelOut]


@router.get("sla/{month}", response={200: MonthOut, **REFUSALS})
def get_service_levels(request: HttpRequest, month: str, query: Query[LevelFilter]) -> object:
    """Each task's business dates of a month, such as 2026-11."""
    with errors_under("month"):
        first = parse_month(month)
    levels = service_levels.levels_for(request.user, first, query.project, query.tag)
    return service_levels.as_json(levels, first)
