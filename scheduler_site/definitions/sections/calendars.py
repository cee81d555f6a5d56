"""`calendars`, with their dates."""

from datetime import date

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.days import days_of
from calendars.editing import CalendarForm, save_calendar
from calendars.models import MAX_DATES, MAX_NAME_LENGTH, Calendar, saturday_and_sunday
from calendars.zones import parse_date, parse_weekdays
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import Definition, entries, mapping, name_at
from scheduler_site.definitions.sections.base import Row, Section, not_default, unless_given
from scheduler_site.definitions.task.lookup import LookupContext

_COLUMNS = tuple(CalendarForm.Meta.fields)
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class Calendars(Section[Calendar]):
    key, noun, model = "calendars", "calendar", Calendar
    keys = (*_COLUMNS, "dates", "open_dates")

    def load(self, instance: Calendar) -> Row[Calendar]:
        return Row(instance, {"dates": dict(instance.dates.values_list("date", "name"))})

    def definition(self, row: Row[Calendar]) -> Definition:
        definition = not_default(row.instance, _COLUMNS)
        if "weekend" in definition:
            definition["weekend"] = [_WEEKDAYS[day] for day in definition["weekend"]]
        for key, dates in [("dates", row.parts["dates"]), ("open_dates", row.instance.opened)]:
            if dates:
                definition[key] = [
                    {"date": day.isoformat(), **({"name": name} if name else {})}
                    for day, name in sorted(dates.items())
                ]
        return definition

    def may_compare(self, data: Definition, stored: Row[Calendar], names: LookupContext) -> bool:
        return True

    def outlasts_import(self, stored: Row[Calendar]) -> bool:
        """Not if it is a mere name, as an earlier import without the dates has left it."""
        return self.definition(stored).keys() != {"name"}

    def read(
        self, data: Definition, stored: Row[Calendar] | None, names: LookupContext, place: ErrorPath
    ) -> Row[Calendar] | None:
        dates, opened = _closed_and_open(data, stored, place)
        try:
            # Parsed here, because the form would keep a stored weekend that the file leaves out,
            # and would accept day numbers, which people count from different days.
            weekend = (
                parse_weekdays(data["weekend"]) if "weekend" in data else saturday_and_sunday()
            )
        except ValidationError as error:
            place.at("weekend").refuse_for(error)
            return None
        data = unless_given(data, "active", stored) | {"weekend": weekend}
        calendar = self.filled(CalendarForm, data, stored, place)
        if calendar is None:
            return None
        calendar.opened = opened
        names.calendars[calendar.name] = calendar
        names.calendar_days[calendar.name] = days_of(calendar, dates.items())
        return Row(calendar, {"dates": dates})

    def write(self, row: Row[Calendar], stored: Row[Calendar] | None) -> None:
        save_calendar(row.instance, row.parts["dates"].items())


def _closed_and_open(
    data: Definition, stored: Row[Calendar] | None, place: ErrorPath
) -> tuple[dict[date, str], dict[date, str]]:
    """A list that the entry omits keeps its stored days, except those that the other list names."""
    closed, opened = _dates(data, "dates", place), _dates(data, "open_dates", place)
    if both := closed.keys() & opened.keys():
        place.at("open_dates").refuse(
            _("%s is in “dates” too. A day is either closed or open.") % min(both)
        )
    if stored and "dates" not in data:
        closed = {day: name for day, name in stored.parts["dates"].items() if day not in opened}
    if stored and "open_dates" not in data:
        opened = {day: name for day, name in stored.instance.opened.items() if day not in closed}
    return closed, opened


def _dates(data: Definition, key: str, place: ErrorPath) -> dict[date, str]:
    dates: dict[date, str] = {}
    for entry, here in entries(data, key, place, MAX_DATES):
        given = mapping(
            {"date": entry} if isinstance(entry, str) else entry, ("date", "name"), here
        )
        if given is None:
            continue
        name = name_at(given, "name", here)
        if len(name) > MAX_NAME_LENGTH:
            here.at("name").refuse(_("Give at most %d characters.") % MAX_NAME_LENGTH)
        try:
            day = parse_date(name_at(given, "date", here))
        except ValidationError as error:
            here.at("date").refuse_for(error)
            continue
        if name and dates.get(day, "") not in ("", name):
            here.at("date").refuse(_("%s is listed already, under another name.") % day)
        dates[day] = name or dates.get(day, "")
    return dates
