"""Each task's service level over a month of business dates."""

import re
from calendar import monthrange
from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from statistics import median

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from tasks.models import Task
from tasks.outlook.service_levels.results import DateResult, Result, Results

FIRST_YEAR, LAST_YEAR = 1970, 2200
#: With fewer margins than this, their two halves say nothing of a trend.
_MARGINS_FOR_A_TREND = 4
_MONTH = re.compile(r"([0-9]{4})-([0-9]{1,2})")


def parse_month(text: str | None) -> date:
    """The first day of a month that is written like 2026-11. None is the present month."""
    if text is None:
        return timezone.localdate().replace(day=1)
    match = _MONTH.fullmatch(text.strip())
    if not match or not 1 <= int(match[2]) <= 12:
        raise ValidationError(_("“%s” is not a month. Write it like 2026-11.") % text[:40])
    if not FIRST_YEAR <= int(match[1]) <= LAST_YEAR:
        raise ValidationError(
            _("Give a year from %(first)d to %(last)d.") % {"first": FIRST_YEAR, "last": LAST_YEAR}
        )
    return date(int(match[1]), int(match[2]), 1)


def dates_of(month: date) -> list[date]:
    days = monthrange(month.year, month.month)[1]
    return [month.replace(day=day) for day in range(1, days + 1)]


@dataclass
class ServiceLevel:
    task: Task
    #: Oldest first, without those on which the task was not due.
    dates: list[DateResult]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(each.result.value for each in self.dates)

    @property
    def due(self) -> int:
        return dates_due(self.counts)

    @cached_property
    def margins(self) -> list[float]:
        return [margin for each in self.dates if (margin := each.margin) is not None]

    @property
    def typical_end(self) -> timedelta | None:
        """The median end on the task's wall clock, from the midnight that begins the date."""
        days = self.task.business_days
        ends = [days.seconds_into(each.date, each.ended_at) for each in self.dates if each.ended_at]
        if not ends:
            return None
        starts = timedelta(
            hours=days.starts.hour, minutes=days.starts.minute, seconds=days.starts.second
        )
        return starts + timedelta(seconds=round(median(ends)))

    @property
    def typical_margin(self) -> float | None:
        return median(self.margins) if self.margins else None

    @property
    def least_margin(self) -> float | None:
        return min(self.margins, default=None)

    @property
    def trend(self) -> float | None:
        """The median margin of the later half of the dates, less that of the earlier half."""
        if len(self.margins) < _MARGINS_FOR_A_TREND:
            return None
        half = len(self.margins) // 2
        return median(self.margins[-half:]) - median(self.margins[:half])


def dates_due(counts: Counter[str]) -> int:
    """Open and unknown dates are neither met nor missed, so they are counted apart."""
    return counts[Result.MET] + counts[Result.LATE] + counts[Result.FAILED]


def service_levels(tasks: QuerySet[Task], month: date, now: datetime) -> list[ServiceLevel]:
    """By name, without the tasks that had no date in the month."""
    listed = list(tasks.select_related("project").defer("config", "config_secrets", "description"))
    results = Results([task.pk for task in listed], dates_of(month), now).by_task
    return [
        ServiceLevel(task, sorted(results[task.pk].values()))
        for task in sorted(listed, key=lambda task: (task.name.lower(), task.pk))
        if results.get(task.pk)
    ]
