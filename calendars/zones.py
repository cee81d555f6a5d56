"""Parses zones, dates, times and weekdays from text. Values already parsed are accepted too."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from difflib import get_close_matches
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars import dates
from calendars.clock import midnight, wall_time

__all__ = [
    "WEEKDAYS",
    "format_moment",
    "parse_date",
    "parse_moment",
    "parse_time_of_day",
    "parse_wall_or_moment",
    "parse_weekdays",
    "parse_zone",
    "wall_time",
]

FIRST_YEAR, LAST_YEAR = 1900, 2999
#: The weekdays as definition files spell them.
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

_WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_TIME_OF_DAY = re.compile(r"(\d\d?)(?::(\d\d)(?::(\d\d))?)? ?(?:([ap])\.?m\.?)?")
_DATE_AND_TIME = re.compile(r"(.+?)(?:T|,? +)(\d\d?:\d\d.*)")
_LONGEST_TEXT = 100


def parse_zone(text: object) -> ZoneInfo:
    typed = str(text).strip()[:_LONGEST_TEXT]
    key = typed.lower().replace(" ", "_")
    names = _zone_names()
    if key in names:
        return ZoneInfo(names[key])
    raise ValidationError(
        _("“%(typed)s” is not a time zone. Use a name such as %(name)s.")
        % {"typed": typed, "name": _nearest_zone(key)}
    )


@lru_cache(maxsize=256)
def _nearest_zone(key: str) -> str:
    """Searching anew for each of an import's many jobs would take minutes."""
    names = _zone_names()
    near = [name for name in names if name.endswith(f"/{key}")] or get_close_matches(key, names, 1)
    return names[near[0]] if near else "Europe/Madrid"


@cache
def _zone_names() -> dict[str, str]:
    # "localtime" would mean another zone on each worker's host.
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime"})}


def parse_date(text: object) -> date:
    if isinstance(text, date) and not isinstance(text, datetime):
        return text
    typed = str(text).strip()[:_LONGEST_TEXT]
    found = set() if ":" in typed else set(dates.readings(typed).values())
    if len(found) > 1:
        raise ValidationError(_("“%s” could be day or month first. Write YYYY-MM-DD.") % typed)
    if not found:
        raise ValidationError(_("“%s” is not a date. Write it like 2027-01-31.") % typed)
    return found.pop()


def parse_time_of_day(text: object) -> time:
    typed = str(text).strip()[:_LONGEST_TEXT]
    match = _TIME_OF_DAY.fullmatch(typed.lower())
    if match and (match[2] or match[4]):
        hour, minute, second = (int(part or 0) for part in match.groups()[:3])
        with suppress(ValueError):
            if not match[4]:
                return time(hour, minute, second)
            if 1 <= hour <= 12:
                return time(hour % 12 + (12 if match[4] == "p" else 0), minute, second)
    raise ValidationError(_("“%s” is not a time of day. Write it like 06:30 or 18:00.") % typed)


def parse_moment(text: object, zone: ZoneInfo) -> datetime:
    """Parse to UTC. Text without an offset is wall time in `zone`; a date is its day's start."""
    value = parse_wall_or_moment(text)
    return value.astimezone(UTC) if value.tzinfo else wall_time(value, zone)


def parse_wall_or_moment(text: object) -> datetime:
    """Parse a datetime, which is naive unless the text has an offset."""
    typed = str(text).strip()[:_LONGEST_TEXT]
    try:
        value = datetime.fromisoformat(typed)
    except ValueError:
        if match := _DATE_AND_TIME.fullmatch(typed):
            value = datetime.combine(parse_date(match[1]), parse_time_of_day(match[2]))
        else:
            value = midnight(parse_date(typed))
    if not FIRST_YEAR <= value.year <= LAST_YEAR:
        raise ValidationError(
            _("The year of “%(typed)s” must be from %(first)d to %(last)d.")
            % {"typed": typed, "first": FIRST_YEAR, "last": LAST_YEAR}
        )
    return value


def parse_weekdays(text: object) -> list[int]:
    """Monday is 0. Takes names and ranges such as `mon-fri`, and its own result.

    A number in text is refused, since cron's dialects disagree on what it means.
    """
    found: set[int] = set()
    for item in text if isinstance(text, list | tuple | set | frozenset) else [text]:
        if type(item) is int and 0 <= item <= 6:
            found.add(item)
            continue
        spaced = " ".join(str(item).lower().split())
        for term in re.findall(r"[^ ,;]+", re.sub(r" ?[-\u2013] ?| to ", "-", spaced)):
            start, dash, end = term.partition("-")
            first, last = _weekday(start), _weekday(end if dash else start)
            found.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return sorted(found)


def _weekday(typed: str) -> int:
    for number, name in enumerate(_WEEKDAY_NAMES):
        if len(typed) >= 2 and name.startswith(typed):
            return number
    raise ValidationError(
        _("“%s” is not a day of the week. Use names, such as mon, sat or mon-fri.")
        % typed[:_LONGEST_TEXT]
    )


def format_moment(moment: datetime | None, zone: tzinfo | None) -> str:
    """A moment as messages, mails and the terminal show it; "" for None."""
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}" if moment else ""
