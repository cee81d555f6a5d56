"""systemd's lengths of time. Its `M` is a month of 30.44 days, and its year has 365.25."""

import re
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.durations import MAX_LENGTH
from scheduler_site.definitions.parsing.fields import MAX_SECONDS

_UNITS = {
    spelling: Decimal(seconds)
    for seconds, spellings in {
        "0.000001": "us usec \u00b5s \u03bcs",
        "0.001": "ms msec",
        "1": "s sec second seconds",
        "60": "m min minute minutes",
        "3600": "h hr hour hours",
        "86400": "d day days",
        "604800": "w week weeks",
        "2629800": "M month months",
        "31557600": "y year years",
    }.items()
    for spelling in spellings.split()
}
_TERM = re.compile(r"([0-9]++(?:\.[0-9]++)?|\.[0-9]++)\s*+([^\W\d]*+)\s*+")


def parse_time_span(text: str) -> Decimal:
    """In seconds. `infinity` gives 0, which means the same for a time limit."""
    if text == "infinity":
        return Decimal(0)
    terms = _TERM.findall(text) if len(text) <= MAX_LENGTH else []
    if not terms or _TERM.sub("", text) or any(unit and unit not in _UNITS for _n, unit in terms):
        raise ValidationError(_("It is no time span such as “1h 30min”."))
    seconds = sum((Decimal(count) * _UNITS[unit or "s"] for count, unit in terms), Decimal(0))
    if seconds > MAX_SECONDS:
        raise ValidationError(_("It is longer than ten years."))
    return seconds
