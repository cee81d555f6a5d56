"""`run_calendar` and `exclude_calendar`, with the dates that `autocal_asc` exports."""

import re
from datetime import date, timedelta
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.models import MAX_DATES
from calendars.zones import parse_date
from scheduler_site.definitions.importers.frame.names import UniqueNames
from scheduler_site.definitions.importers.jil.estate import Estate
from scheduler_site.definitions.importers.jil.statements import Attribute, Statement
from scheduler_site.definitions.parsing.files import MAX_VALUES
from scheduler_site.definitions.parsing.shapes import quoted

_ROW = re.compile(
    r"(?:(?P<m>\d\d?)/(?P<d>\d\d?)/(?P<y>\d{4})|(?P<iso>\d{4}-\d\d-\d\d))"
    r"(?:\s+(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::00)?)?",
    re.ASCII,
)


class Dates(NamedTuple):
    #: In order.
    days: list[date]
    #: The times of day of its rows. They count for a job that has none of its own.
    times: set[str]


class Calendars:
    def __init__(self, estate: Estate) -> None:
        self._imported = estate.imported
        self._statements = estate.defined["calendar"]
        self._dates = {name: self._read(each) for name, each in self._statements.items()}
        self._names: dict[tuple[str, str], str] = {}
        self._taken = UniqueNames()
        self._closed_days = 0

    def dates_of(self, attribute: Attribute | None) -> Dates | None:
        return self._dates.get(attribute.value) if attribute else None

    def name_for(self, run: Attribute | None, exclude: Attribute | None) -> str:
        """A calendar that is open on the days of `run`, whose dates are known, less `exclude`.

        It is open outside the span of `run` too, so a schedule needs a start and an end.
        """
        key = (run.value if run else "", exclude.value if exclude else "")
        if key not in self._names and (named := run or exclude):
            # One list may pick days for some jobs and remove them for others, in any import.
            wanted = " ".join(filter(None, ["only", key[0], key[1] and "less", key[1]]))
            name = self._names[key] = self._taken.take(wanted if run else key[1])
            closed = self._closed(self.dates_of(run), self.dates_of(exclude))
            self._closed_days += len(closed)
            if self._closed_days > MAX_VALUES:
                raise named.place.refusal(_("The calendars close too many days. Import in parts."))
            # Without `dates`, a stored calendar of this name keeps its own.
            entry = {"name": name, "description": self._description(named.value), "dates": closed}
            self._imported.calendars[name] = {key: each for key, each in entry.items() if each}
        return self._names.get(key, "")

    def add_unused(self) -> None:
        used = {name for key in self._names for name in key}
        for name, dates in self._dates.items():
            if dates and name not in used:
                head = self._statements[name].head
                text = _("No schedule here names %s, so its dates are taken as holidays.")
                self._imported.note(head.place, text % quoted(self.name_for(None, head)))

    def _description(self, name: str) -> str:
        given = self._statements[name].attributes if name in self._statements else ()
        return " ".join(each.value for each in given if each.key == "description")

    @staticmethod
    def _closed(run: Dates | None, exclude: Dates | None) -> list[str]:
        closed = set(exclude.days if exclude else ())
        if run:
            first, last = run.days[0], run.days[-1]
            span = {first + timedelta(count) for count in range((last - first).days + 1)}
            closed = span - (set(run.days) - closed)
        return [day.isoformat() for day in sorted(closed)]

    def _read(self, statement: Statement) -> Dates | None:
        days, times = set[date](), set[str]()
        for row in (each for each in statement.attributes if each.key != "description"):
            found = None if row.key else _ROW.fullmatch(row.value)
            day = _day(found) if found else None
            if not found or not day:
                text = _(
                    "The calendar %s is not imported: this is no date like 12/31/2027. "
                    "Export it with the month first."
                )
                self._imported.note(row.place, text % quoted(statement.head.value))
                return None
            days.add(day)
            times.add(f"{int(found['hour'] or 0):02}:{found['minute'] or '00'}")
        if not days or (max(days) - min(days)).days >= MAX_DATES:
            text = _("The calendar %s is not imported: it has no dates, or they span centuries.")
            self._imported.note(statement.head.place, text % quoted(statement.head.value))
            return None
        return Dates(sorted(days), times)


def _day(row: re.Match[str]) -> date | None:
    try:
        return parse_date(row["iso"] or f"{row['y']}-{row['m']:0>2}-{row['d']:0>2}")
    except ValidationError:
        return None
