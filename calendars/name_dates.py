"""Finds dates in a file's name, by a `strftime` pattern that may match anywhere in it."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

_WIDTHS = {"Y": 4, "G": 4, "j": 3, "u": 1, "w": 1, "f": 6} | dict.fromkeys("ymdHIMSUVW", 2)
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_WORDS = {
    "B": _MONTHS.split(),
    "b": [name[:3] for name in _MONTHS.split()],
    "A": _WEEKDAYS.split(),
    "a": [name[:3] for name in _WEEKDAYS.split()],
    "p": ["am", "pm"],
    "%": ["%"],
}
#: Holds anywhere but between two digits.
_EDGE = r"(?:(?<!\d)|(?!\d))"
#: A time of day that follows a date directly, as in 20270104093000.
_TIME = r"(?:[01]\d|2[0-3])[0-5]\d(?:[0-5]\d(?:\d{3}){0,2})?(?!\d)"


def dates_in(name: str, pattern: str, first: date, last: date) -> list[date]:
    """The different dates from `first` to `last` that the name holds, in order.

    Part of a longer number is no date, unless the rest is a time of day and there is no other date.
    """
    for expression in _expressions(pattern):
        texts = {match[1] for match in expression.finditer(name)}
        days = {day for text in texts if (day := _parse(text, pattern)) and first <= day <= last}
        if days:
            return sorted(days)
    return []


def _parse(text: str, pattern: str) -> date | None:
    with suppress(ValueError):
        return datetime.strptime(text, pattern).date()  # noqa: DTZ007
    return None


@lru_cache(maxsize=256)
def _expressions(pattern: str) -> list[re.Pattern[str]]:
    """They only look ahead, so that matches which overlap are all found."""
    parts = re.findall(r"%.|.", pattern, re.DOTALL)
    is_number = [False, *(part[1:] in _WIDTHS or part.isdigit() for part in parts), False]
    body = "".join(
        _expression_of(part, stands_alone=not (is_number[place] or is_number[place + 2]))
        for place, part in enumerate(parts)
    )
    flags = re.ASCII | re.IGNORECASE
    return [re.compile(f"{_EDGE}(?=({body}){end})", flags) for end in (_EDGE, _TIME)]


def _expression_of(part: str, stands_alone: bool) -> str:
    code = part[1:]
    if not code:
        return re.escape(part)
    if code in ("m", "d") and stands_alone:
        return r"\d\d?"
    if code in _WIDTHS:
        return rf"\d{{{_WIDTHS[code]}}}"
    # What is left is a zone or an offset, which `strptime` checks.
    return f"(?:{'|'.join(_WORDS[code])})" if code in _WORDS else r"(?:[a-z]{1,4}|[-+]\d{4})"
