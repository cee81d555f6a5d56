"""Parameter values: from the text that is typed and stored to their types, and back."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, Protocol
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.days import MAX_MOVE, Days
from calendars.zones import parse_date, parse_moment
from dueline.signatures import BOOLEANS, as_text
from tasks.db.prepared import prepared
from tasks.masking import MASK, storable
from tasks.models import Parameter, Task

__all__ = [
    "MASK",
    "PARAMETER_NAME",
    "RESERVED_PREFIX",
    "as_text",
    "check_required",
    "check_variables",
    "parse",
]

#: A name that a shell accepts for a variable.
PARAMETER_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*\Z")
RESERVED_PREFIX = "DUELINE_"
#: Linux refuses an environment variable of over 128 KB.
MAX_VALUE_BYTES = 100_000
#: Workdays are counted one by one.
MAX_WORKDAYS_COUNTED = 1000

_RELATIVE = re.compile(r"(due|business)(?:\s*([+-])\s*(\d{1,6})\s*([a-z]+))?", re.IGNORECASE)
_WORKDAYS = ("wd", "workday", "workdays")
_STEPS: dict[str, Any] = {
    unit: step
    for units, step in [
        ("s second seconds", timedelta(seconds=1)),
        ("m minute minutes", timedelta(minutes=1)),
        ("h hour hours", timedelta(hours=1)),
        ("d day days", relativedelta(days=1)),
        ("w week weeks", relativedelta(weeks=1)),
        ("mo month months", relativedelta(months=1)),
        ("y year years", relativedelta(years=1)),
    ]
    for unit in units.split()
}


class Typed(Protocol):
    """What `parse` needs of a parameter, which may be a row or a plain value."""

    @property
    def type(self) -> str: ...

    @property
    def choices(self) -> Sequence[str]: ...


def parse(
    parameter: Typed,
    text: str,
    due_at: datetime,
    business_date: date | None = None,
    calendar: Days | None = None,
    *,
    max_bytes: int = MAX_VALUE_BYTES,
) -> Any:
    """`due-1d` counts from `due_at`, in the task's zone, and `business-1d` from `business_date`.

    `wd` counts the workdays of `calendar`. Leave these two out only to check a text.
    """
    if text != storable(text):
        raise ValidationError(_("A value cannot hold a NUL or an invalid character."))
    if len(text.encode()) > max_bytes:
        raise ValidationError(_("A value can be at most %d KB long.") % (max_bytes // 1000))
    if parameter.type in (Parameter.Type.TEXT, Parameter.Type.SECRET):
        return text
    if not (text := text.strip()):
        return None
    try:
        return _typed(parameter, text, due_at, business_date or due_at.date(), calendar)
    except (ValueError, KeyError, OverflowError):
        raise ValidationError(
            _("“%(text)s” is not %(expected)s.")
            % {"text": text[:100], "expected": _expected(parameter)}
        ) from None


def counts_workdays(text: str) -> bool:
    """Whether `parse` needs the calendar to read this text as a date."""
    match = _RELATIVE.fullmatch(text.strip())
    return bool(match and (match[4] or "").lower() in _WORKDAYS)


def check_variables(task: Task, given: Mapping[str, str]) -> None:
    parameters = {parameter.name: parameter for parameter in task.parameters.all()}
    now = timezone.localtime(timezone=task.zone)
    problems = {}
    for name, text in given.items():
        parameter = parameters.get(name)
        if parameter is None or parameter.source != Parameter.Source.VARIABLE:
            problems[name] = _("%(name)s is not a variable of %(task)s, so it cannot be set.") % {
                "name": name,
                "task": task.name,
            }
            continue
        try:
            parse(parameter, text, now)
        except ValidationError as error:
            problems[name] = f"{name}: {' '.join(error.messages)}"
    if problems:
        raise ValidationError(problems)


def check_required(task: Task, given: Mapping[str, str]) -> None:
    """Refuse a launch that would leave a required variable blank."""
    problems = {
        each.name: _("%(task)s needs a value for %(name)s.")
        % {"task": task.name, "name": each.name}
        for each in _required(task.pk)
        # Each item of a `for_each` sets the variable that holds it.
        if each.name != task.item_name and not given.get(each.name, each.text).strip()
    }
    if problems:
        raise ValidationError(problems)


@prepared
def _required(task_id: int) -> QuerySet[Parameter]:
    return Parameter.objects.filter(task=task_id, required=True)


def _typed(
    parameter: Typed, text: str, due_at: datetime, business_date: date, calendar: Days | None
) -> Any:
    match parameter.type:
        case Parameter.Type.INTEGER if re.fullmatch(r"[+-]?[0-9]+", text):
            return int(text)
        case Parameter.Type.DECIMAL if re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)", text):
            return Decimal(text)
        case Parameter.Type.BOOLEAN:
            return BOOLEANS[text.lower()]
        case Parameter.Type.CHOICE if text in parameter.choices:
            return text
        case Parameter.Type.DATE:
            counted = _counted(text, {"due": due_at, "business": business_date}, calendar)
            return counted.date() if isinstance(counted, datetime) else counted or parse_date(text)
        case Parameter.Type.DATETIME:
            zone = ZoneInfo(str(due_at.tzinfo))
            counted = _counted(text, {"due": due_at}, calendar)
            return counted or parse_moment(text, zone).astimezone(zone)
    raise ValueError(text)


def _counted(text: str, origins: Mapping[str, date], calendar: Days | None) -> date | None:
    if not (match := _RELATIVE.fullmatch(text)):
        return None
    word, sign, count, unit = match.groups()
    origin = origins[word.lower()]
    if not sign:
        return origin
    if unit.lower() in _WORKDAYS:
        return _workdays_from(origin, int(sign + count), calendar or Days())
    step = _STEPS[unit.lower()] * int(sign + count)
    if isinstance(step, relativedelta):
        return origin + step
    if not isinstance(origin, datetime):
        raise ValueError("A business date has no time of day to count hours from.")
    # Hours are real time, also across a clock change.
    return datetime.fromtimestamp(origin.timestamp() + step.total_seconds(), origin.tzinfo)


def _workdays_from(origin: date, count: int, calendar: Days) -> date:
    if abs(count) > MAX_WORKDAYS_COUNTED:
        raise ValidationError(_("At most %d workdays can be counted.") % MAX_WORKDAYS_COUNTED)
    step = timedelta(days=1 if count > 0 else -1)
    first = day = origin.date() if isinstance(origin, datetime) else origin
    for _number in range(abs(count)):
        others = (day + step * distance for distance in range(1, MAX_MOVE + 1))
        if not (found := next(filter(calendar.is_workday, others), None)):
            raise ValidationError(_("The calendar has no workday within a year of %s.") % day)
        day = found
    return origin + (day - first)


def _expected(parameter: Typed) -> str:
    match parameter.type:
        case Parameter.Type.INTEGER:
            return _("a whole number")
        case Parameter.Type.DECIMAL:
            return _("a number such as 12.5")
        case Parameter.Type.BOOLEAN:
            return _("yes or no")
        case Parameter.Type.CHOICE:
            return _("one of %s") % ", ".join(parameter.choices)
        case Parameter.Type.DATE:
            return _("a date such as 2027-01-31, due-1d, business or business-1wd")
    return _("a date such as 2027-01-31, due or due-1d")
