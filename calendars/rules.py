"""A schedule's rule: checked, and brought into the one form that is stored and exported."""

from collections.abc import Callable, Mapping
from datetime import datetime, time
from difflib import get_close_matches
from typing import Any
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.business_days import BusinessDays
from calendars.clock import TICK
from calendars.cron.expressions import DIALECTS, parse_cron
from calendars.days import Days
from calendars.durations import parse_period
from calendars.patterns import SPANS
from calendars.recurrences import Rule, moment_of, window_of
from calendars.sentences import describe
from calendars.timetable import Timetable
from calendars.zones import (
    WEEKDAYS,
    parse_date,
    parse_time_of_day,
    parse_wall_or_moment,
    parse_weekdays,
)

__all__ = ["KINDS", "RULE_KEYS", "clean_rule", "describe", "flags", "kind_of"]

#: Each kind of rule, with the other keys that it takes.
KINDS = {
    "cron": ("dialect", "start", "end"),
    "every": ("start", "end"),
    "delay": ("start", "end"),
    "at": ("start", "end"),
    "times": ("weekdays", "day", "workday", "of", "start", "end"),
}
MAX_TIMES = 1440


def kind_of(rule: Rule) -> str:
    return next(kind for kind in KINDS if kind in rule)


def clean_rule(
    data: Mapping[str, Any], zone: ZoneInfo, now: datetime | None = None
) -> dict[str, Any]:
    """Empty values count as left out. A cron whose years are over by `now` is refused."""
    given = {key: value for key, value in data.items() if value not in (None, "", [])}
    kind = _check_keys(given)
    rule, errors = {}, {}
    for key in RULE_KEYS:
        try:
            if key in given:
                rule[key] = _CLEANERS[key](given[key])
        except ValidationError as error:
            errors[key] = error
    if errors:
        raise ValidationError(errors)
    now = now or timezone.now()
    if kind == "cron":
        _check_cron(rule, zone, now)
    if kind == "times":
        _check_days(rule)
    _check_window(rule, zone, now)
    return rule


def flags(
    rule: Rule,
    zone: ZoneInfo,
    now: datetime,
    days: Days | None = None,
    on_closed_day: str = "skip",
    day_starts: time = time.min,
) -> list[str]:
    """Why a valid rule will not run from `now` on. Pass `days` to apply the task's calendar."""
    if "at" in rule and moment_of(rule["at"], zone) < now:
        return [_("Its time, %s, has passed.") % rule["at"]]
    if window_of(rule, BusinessDays(zone, day_starts))[1] < now:
        return [_("Its end, %s, has passed.") % rule["end"]]
    timetable = Timetable(rule, zone, now, days, on_closed_day, day_starts)
    if not timetable.after(now - TICK):
        return [_("It has no due time left.")]
    if "delay" not in rule and not timetable.run_after(now - TICK):
        return [_("Every due time that it has left is on a closed day.")]
    return []


def _check_keys(given: Mapping[str, Any]) -> str:
    for key in given:
        if key not in RULE_KEYS:
            near = get_close_matches(str(key)[:50], RULE_KEYS, 1, 0)[0]
            raise ValidationError({key: _("A schedule has no such key. Did you mean “%s”?") % near})
    kinds = [kind for kind in KINDS if kind in given]
    if len(kinds) != 1:
        message = _("A schedule needs exactly one of: %s.") % ", ".join(KINDS)
        raise ValidationError({kinds[1] if kinds else "cron": message})
    for key in given:
        if key not in (*kinds, *KINDS[kinds[0]]):
            message = _("“%(key)s” does not go with “%(kind)s”.") % {"key": key, "kind": kinds[0]}
            raise ValidationError({key: message})
    return kinds[0]


def _check_cron(rule: Rule, zone: ZoneInfo, now: datetime) -> None:
    try:
        parse_cron(rule["cron"], rule.get("dialect", ""))
    except ValidationError as error:
        raise ValidationError({"cron": error}) from error
    unbounded = {key: rule[key] for key in ("cron", "dialect") if key in rule}
    if not Timetable(unbounded, zone, now).after(now):
        message = _("“%s” never fires: no coming date and time matches it.") % rule["cron"]
        raise ValidationError({"cron": message})


def _check_days(rule: Rule) -> None:
    chosen = [key for key in ("weekdays", "day", "workday") if key in rule]
    if len(chosen) > 1:
        raise ValidationError({chosen[1]: _("Give only one of weekdays, day and workday.")})
    counted = chosen[0] if chosen and chosen[0] != "weekdays" else None
    if counted and "of" not in rule:
        raise ValidationError({"of": _("Say what it counts in: %s.") % ", ".join(SPANS)})
    if "of" in rule and not counted:
        raise ValidationError({"of": _("“of” needs a “day” or a “workday”.")})
    if counted and abs(rule[counted]) > SPANS[rule["of"]]:
        message = _("A %(span)s has at most %(most)d days, so this never fires.")
        raise ValidationError({counted: message % {"span": rule["of"], "most": SPANS[rule["of"]]}})


def _check_window(rule: Rule, zone: ZoneInfo, now: datetime) -> None:
    first, last = window_of(rule, BusinessDays(zone))
    start, end = first if "start" in rule else None, last if "end" in rule else None
    if start and end and end < start:
        raise ValidationError({"end": _("The end is before the start.")})
    if "at" in rule:
        at = moment_of(rule["at"], zone)
        if not (start or at) <= at <= (end or at):
            raise ValidationError({"at": _("It is outside the start and end, so it never fires.")})
    # Workday rules are not checked here, since their calendar can change. `flags` warns about them
    # instead.
    elif start and end and "workday" not in rule and not Timetable(rule, zone, start).until(end):
        raise ValidationError({"end": _("No due time lies between the start and the end.")})


def _one_of(choices: Mapping[str, object]) -> Callable[[object], str]:
    def clean(value: object) -> str:
        if (text := str(value).strip().lower()) not in choices:
            raise ValidationError(_("Choose one of: %s.") % ", ".join(choices))
        return text

    return clean


def _times(value: object) -> list[str]:
    items = value if isinstance(value, list | tuple) else str(value).replace(";", ",").split(",")
    if len(items) > MAX_TIMES:
        raise ValidationError(_("A schedule can have at most %d times of day.") % MAX_TIMES)
    times = sorted({parse_time_of_day(item) for item in items if str(item).strip()})
    if not times:
        raise ValidationError(_("Give at least one time of day."))
    return [at.isoformat(_precision(at)) for at in times]


def _weekdays(value: object) -> list[str]:
    if not (numbers := parse_weekdays(value)):
        raise ValidationError(_("Give at least one day of the week."))
    return [WEEKDAYS[number] for number in numbers]


def _nth(value: object) -> int:
    text = str(value).strip().lower()
    try:
        number = {"first": 1, "last": -1}.get(text) or int(text)
    except ValueError:
        number = 0
    if not number:
        raise ValidationError(_("Give a number: 1 is the first, and -1 the last."))
    return number


def _moment(value: object) -> str:
    moment = parse_wall_or_moment(value)
    return moment.isoformat(" ", _precision(moment.time()))


def _date_or_moment(value: object) -> str:
    return _moment(value) if ":" in str(value) else parse_date(value).isoformat()


def _start(value: object) -> str:
    parse_wall_or_moment(value)
    return _date_or_moment(value)


def _precision(at: time) -> str:
    return "seconds" if at.second else "minutes"


_CLEANERS: dict[str, Callable[[Any], Any]] = {
    "cron": lambda value: " ".join(str(value).split()),
    "dialect": _one_of(DIALECTS),
    "every": lambda value: str(parse_period(str(value))),
    "delay": lambda value: str(parse_period(str(value))),
    "at": _moment,
    "times": _times,
    "weekdays": _weekdays,
    "day": _nth,
    "workday": _nth,
    "of": _one_of(SPANS),
    "start": _start,
    "end": _date_or_moment,
}
RULE_KEYS = tuple(_CLEANERS)
