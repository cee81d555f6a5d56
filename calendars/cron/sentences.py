"""A cron expression in words."""

import re
from functools import lru_cache

from cron_descriptor import ExpressionDescriptor, FormatError, Options
from django.utils.translation import gettext as _

from calendars.cron import fields
from calendars.cron.expressions import Cron

_TIME_FIELDS = (fields.SECOND, fields.MINUTE, fields.HOUR)


def describe_cron(cron: Cron) -> str:
    try:
        return _sentence(cron)
    except FormatError:
        # It has no words for a few valid terms, such as `L-2W`.
        times = _descriptor(*_times(cron), "*", "*", "*", "*").get_description()
        days = " ".join(cron.fields[3:]).removesuffix(" *")
        return _("%(times)s, on the days that match “%(days)s”") % {"times": times, "days": days}


def _sentence(cron: Cron) -> str:
    times = _times(cron)
    day, month, year = cron.fields[3], _plain(cron.fields[4], fields.MONTH), cron.fields[6]
    weekday = _weekdays(cron.days.weekdays)
    if not re.search("[LW]", day):
        day = _plain(day, fields.DAY)
    if cron.days.either and weekday == "*":
        day = "*"
    if cron.days.either or "*" in (day, weekday):
        return _descriptor(*times, day, month, weekday, year).get_description()
    # Given both day fields it would say "or", as in unix.
    only = _descriptor("0", "0", "0", "*", "*", weekday, "*").get_day_of_week_description()
    sentence = _descriptor(*times, day, month, "*", year).get_description()
    return _("%(sentence)s, but %(only)s") % {"sentence": sentence, "only": only.lstrip(", ")}


def _times(cron: Cron) -> list[str]:
    return [_plain(*pair) for pair in zip(cron.fields, _TIME_FIELDS, strict=False)]


@lru_cache(maxsize=4096)
def _descriptor(*parts: str) -> ExpressionDescriptor:
    options = Options(use_24hour_time_format=True, locale_code="en_US")
    return ExpressionDescriptor(" ".join(parts), options)


def _plain(text: str, field: fields.Field) -> str:
    """Spell out what would be misdescribed: `23/4` is one hour, and `*/40` no even period."""
    values = fields.expand(text, field)
    if len(values) == field.cycle:
        return "*"
    if len(values) == 1:
        return str(values[0])
    if "/" not in text:
        # The times of `58-1` are :00, :01, :58 and :59 of one hour, and no span between them.
        wraps = field in _TIME_FIELDS[:2] and {0, 59} <= set(values) and "-" in text
        return ",".join(map(str, values)) if wraps and len(values) <= 12 else text
    step = re.fullmatch(r"[^,]*/([0-9]+)", text)
    if step and (len(values) > 6 or len(values) * int(step[1]) == field.cycle):
        return "*" + text if text.startswith("/") else text
    return ",".join(map(str, values))


def _weekdays(terms: tuple[str, ...]) -> str:
    """In one numbering, whatever the dialect."""
    if all(term.isdigit() for term in terms):
        if len(terms) == 7:
            return "*"
        if len(terms) > 2 and int(terms[-1]) - int(terms[0]) == len(terms) - 1:
            return f"{terms[0]}-{terms[-1]}"
    return ",".join(f"{term[1:]}L" if term.startswith("L") else term for term in terms)
