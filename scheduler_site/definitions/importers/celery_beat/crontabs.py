"""The fields of a Celery crontab. Celery is optional, so its own parser may not be there."""

import re

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.cron.expressions import MAX_LENGTH
from calendars.cron.fields import MONTH, WEEKDAY_NAMES
from scheduler_site.definitions.importers.celery_beat.dumps import Row
from scheduler_site.definitions.importers.matching_times import MatchingTimes
from scheduler_site.definitions.parsing.shapes import quoted

#: Celery takes these in any field, by their first three letters.
_NAMES = {name: number for number, name in (*enumerate(MONTH.names, 1), *enumerate(WEEKDAY_NAMES))}
#: Unlike cron it has no `5/10`, and it takes spaces only around a number or after a range.
_TERM = re.compile(r"(?:\*|(\w+)-(\w+))(?:/([0-9]+))? *|( *[0-9]+ *|[A-Za-z]+ *)", re.ASCII)


def times_of(crontab: Row) -> MatchingTimes:
    sunday_first = _values(crontab, "day_of_week", range(7))
    return MatchingTimes(
        seconds=(0,),
        minutes=_values(crontab, "minute", range(60)),
        hours=_values(crontab, "hour", range(24)),
        days=_values(crontab, "day_of_month", range(1, 32)),
        months=_values(crontab, "month_of_year", range(1, 13)),
        weekdays=tuple(sorted((day - 1) % 7 for day in sunday_first)),
    )


def _values(crontab: Row, field: str, whole: range) -> tuple[int, ...]:
    text = crontab.text(field) if field in crontab.fields else "*"
    found: set[int] = set()
    try:
        if len(text) > MAX_LENGTH:
            raise ValueError
        for term in text.split(","):
            found.update(_values_of(term, whole))
    except ValueError:
        raise ValidationError(
            _("Its %(field)s, %(text)s, is no crontab field within %(low)d-%(high)d.")
            % {"field": field, "text": quoted(text), "low": whole[0], "high": whole[-1]}
        ) from None
    return tuple(sorted(found))


def _values_of(term: str, whole: range) -> list[int]:
    if not (match := _TERM.fullmatch(term)):
        raise ValueError
    start, end, step, single = match.groups()
    first = _position(start or single, whole) if start or single else 0
    last = _position(end or single, whole) if end or single else len(whole) - 1
    # A range that ends before it starts wraps around.
    values = whole[first : last + 1] if first <= last else [*whole[first:], *whole[: last + 1]]
    return list(values[:: int(step or 1)])


def _position(text: str, whole: range) -> int:
    name = text[:3].upper()
    return whole.index(_NAMES[name] if name in _NAMES else int(text))
