"""`calendars`, with their dates."""

from datetime import date

from calendars.editing import CalendarForm
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.models import Calendar, Holiday
from calendars.signals import calendar_changed
from calendars.zones import parse_date
from scheduler_site.definitions.errors import Place
from scheduler_site.definitions.names import Names
from scheduler_site.definitions.sections.base import Row, Section, not_default, unless_given
from scheduler_site.definitions.shapes import Definition, entries, mapping, name_at

MAX_DATES = 100_000
MAX_HOLIDAY_NAME = 200

_COLUMNS = ("name", "description", "active", "country", "region", "weekend", "close_weekends")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class Calendars(Section[Calendar]):
    key, noun, model = "calendars", "calendar", Calendar
    keys = (*_COLUMNS, "dates")

    def load(self, instance: Calendar) -> Row[Calendar]:
        return Row(instance, {"dates": dict(instance.dates.values_list("date", "name"))})

    def definition(self, row: Row[Calendar]) -> Definition:
        definition = not_default(row.instance, _COLUMNS)
        if "weekend" in definition:
            definition["weekend"] = [_WEEKDAYS[day] for day in definition["weekend"]]
        if row.parts["dates"]:
            definition["dates"] = [
                {"date": day.isoformat(), **({"name": name} if name else {})}
                for day, name in sorted(row.parts["dates"].items())
            ]
        return definition

    def read(
        self, data: Definition, stored: Row[Calendar] | None, names: Names, place: Place
    ) -> Row[Calendar] | None:
        dates = stored.parts["dates"] if stored and "dates" not in data else _dates(data, place)
        calendar = self.filled(CalendarForm, unless_given(data, "active", stored), stored, place)
        if calendar is None:
            return None
        names.calendars[calendar.name] = calendar
        return Row(calendar, {"dates": dates})

    def write(self, row: Row[Calendar], stored: Row[Calendar] | None) -> None:
        calendar, dates = row.instance, row.parts["dates"]
        calendar.save()
        if not stored or dates != stored.parts["dates"]:
            calendar.dates.all().delete()
            Holiday.objects.bulk_create(
                Holiday(calendar=calendar, date=day, name=name) for day, name in dates.items()
            )
        calendar_changed.send(Calendar, calendar_ids=[calendar.pk])


def _dates(data: Definition, place: Place) -> dict[date, str]:
    dates: dict[date, str] = {}
    for entry, here in entries(data, "dates", place, MAX_DATES):
        given = mapping(
            {"date": entry} if isinstance(entry, str) else entry, ("date", "name"), here
        )
        if given is None:
            continue
        name = name_at(given, "name", here)
        if len(name) > MAX_HOLIDAY_NAME:
            here.at("name").refuse(_("Give at most %d characters.") % MAX_HOLIDAY_NAME)
        try:
            day = parse_date(name_at(given, "date", here))
        except ValidationError as error:
            here.at("date").refuse_for(error)
            continue
        if name and dates.get(day, "") not in ("", name):
            here.at("date").refuse(_("%s is listed already, under another name.") % day)
        dates[day] = name or dates.get(day, "")
    return dates
