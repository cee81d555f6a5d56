"""The expressions of `OnCalendar=`, as systemd.time(7) describes them."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.cron.expressions import MAX_LENGTH
from calendars.zones import parse_zone
from scheduler_site.definitions.importers.matching_times import MatchingTimes
from scheduler_site.definitions.parsing.shapes import quoted

_SHORTHANDS = {
    "minutely": "*:*",
    "hourly": "*:0",
    "daily": "0:0",
    "weekly": "Mon",
    "monthly": "*-1",
    "quarterly": "1,4,7,10-1",
    **dict.fromkeys(["semiannually", "semi-annually", "biannually", "bi-annually"], "1,7-1"),
    **dict.fromkeys(["yearly", "annually", "anually"], "1-1"),
}
_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKDAYS = {name[:length]: number for number, name in enumerate(_NAMES) for length in (3, None)}
_LIST = r"\*|[0-9][0-9.,/]*+"
_EVENT = re.compile(
    r"(?:(?P<weekdays>[a-z][a-z.,-]*+)(?: ++|$))?"
    rf"(?:(?:(?P<year>{_LIST})-)?(?P<month>{_LIST})(?P<mark>[-~])(?P<day>{_LIST})(?: ++|$))?"
    rf"(?:(?P<hour>{_LIST}):(?P<minute>{_LIST})(?::(?P<second>{_LIST}))?)?"
)
_TERM = re.compile(r"([0-9]+)(?:\.\.([0-9]+))?(?:/([0-9]+))?")
_FRACTION = re.compile(r"(?<=[0-9])\.([0-9]+)")
_FIRST_YEAR, _LAST_YEAR = 1970, 2199
#: A day that is counted from the month's end must exist in every month.
_SHORTEST_MONTH = 28


class CalendarEvent(NamedTuple):
    times: MatchingTimes
    #: None for the zone of systemd's host.
    zone: ZoneInfo | None


def parse_calendar_event(text: str) -> CalendarEvent:
    if len(text) > MAX_LENGTH:
        raise ValidationError(_("It has over %d characters.") % MAX_LENGTH)
    start, _space, last_word = text.rpartition(" ")
    zone = None
    if start and last_word[:1].isalpha():
        text, zone = start, parse_zone(last_word)
    text = _SHORTHANDS.get(text.lower(), text).lower()
    if stamp := re.fullmatch(r"@([0-9]{1,10})", text):
        moment = datetime.fromtimestamp(int(stamp[1]), UTC)
        text, zone = f"{moment:%Y-%m-%d %H:%M:%S}", ZoneInfo("UTC")
    if not text or not (match := _EVENT.fullmatch(text)):
        raise ValidationError(_("It is not of the form “Mon..Fri *-*-* 06:30:00”."))
    times = MatchingTimes(
        seconds=_values(_whole_seconds(match["second"] or "0"), 0, 59),
        minutes=_values(match["minute"] or "0", 0, 59),
        hours=_values(match["hour"] or "0", 0, 23),
        days=_days(match["day"] or "*", from_the_end=match["mark"] == "~"),
        months=_values(match["month"] or "*", 1, 12),
        weekdays=_weekdays(match["weekdays"] or "mon..sun"),
    )
    if match["year"] not in (None, "*"):
        years = re.sub(r"(?<![0-9/])[0-9]+", _with_century, match["year"])
        times = replace(times, years=_values(years, _FIRST_YEAR, _LAST_YEAR))
    return CalendarEvent(times, zone)


def _with_century(match: re.Match[str]) -> str:
    year = int(match[0])
    return str(year + (2000 if year < 70 else 1900 if year < 100 else 0))


def _whole_seconds(text: str) -> str:
    if any(int(fraction) for fraction in _FRACTION.findall(text)):
        raise ValidationError(_("Dueline's schedules have no fractions of a second."))
    return _FRACTION.sub("", text)


def _days(text: str, from_the_end: bool) -> tuple[int, ...]:
    if text == "*" or not from_the_end:
        return _values(text, 1, 31)
    return tuple(-day for day in reversed(_values(text, 1, _SHORTEST_MONTH, counts_down=True)))


def _values(text: str, low: int, high: int, counts_down: bool = False) -> tuple[int, ...]:
    if text == "*":
        return tuple(range(low, high + 1))
    found: set[int] = set()
    for term in text.split(","):
        if not (values := _values_of(term, low, high, counts_down)):
            raise ValidationError(
                _("%(term)s is no value, range or repetition within %(low)d..%(high)d.")
                % {"term": quoted(term), "low": low, "high": high}
            )
        found.update(values)
    return tuple(sorted(found))


def _values_of(term: str, low: int, high: int, counts_down: bool) -> range | None:
    match = _TERM.fullmatch(term)
    if not match or not (step := int(match[3] or 1)):
        return None
    first = int(match[1])
    if not low <= first <= high:
        return None
    if match[2] or not match[3]:
        values = range(first, int(match[2] or first) + 1, step)
        return values if values and values[-1] <= high else None
    values = range(first, low - 1, -step) if counts_down else range(first, high + 1, step)
    # systemd refuses a repetition that never comes.
    return values if len(values) > 1 else None


def _weekdays(text: str) -> tuple[int, ...]:
    found: set[int] = set()
    for term in text.removesuffix(",").split(","):
        ends = [_WEEKDAYS.get(name, -1) for name in re.split(r"\.\.|-", term)]
        if -1 in ends or len(ends) > 2 or ends[0] > ends[-1]:
            raise ValidationError(_("%s is no weekday, or range within Mon..Sun.") % quoted(term))
        found.update(range(ends[0], ends[-1] + 1))
    return tuple(sorted(found))
