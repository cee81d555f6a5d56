"""A rule in words."""

from django.contrib.humanize.templatetags.humanize import ordinal
from django.utils.dates import WEEKDAYS as WEEKDAY_NAMES
from django.utils.text import get_text_list
from django.utils.translation import gettext as _

from calendars.cron.expressions import parse_cron
from calendars.durations import parse_period
from calendars.recurrences import Rule
from calendars.zones import WEEKDAYS


def describe(rule: Rule) -> str:
    parts = [_recurring(rule)]
    if "start" in rule:
        parts.append(_("from %s") % rule["start"])
    if "end" in rule:
        parts.append(_("until %s") % rule["end"])
    return ", ".join(parts)


def _recurring(rule: Rule) -> str:
    if "cron" in rule:
        from calendars.cron.sentences import describe_cron

        return describe_cron(parse_cron(rule["cron"], rule.get("dialect", "")))
    if "every" in rule:
        return _("Every %s") % parse_period(rule["every"]).in_words().removeprefix("1 ")
    if "delay" in rule:
        return _("%s after the previous execution ends") % parse_period(rule["delay"]).in_words()
    if "at" in rule:
        return _("Once, at %s") % str(rule["at"])
    times = get_text_list(rule["times"], _("and"))
    return _("At %(times)s %(days)s") % {"times": times, "days": _days(rule)}


def _days(rule: Rule) -> str:
    if "of" in rule:
        spans = {"week": _("week"), "month": _("month"), "quarter": _("quarter"), "year": _("year")}
        sentence = (
            _("on the %(nth)s workday of each %(span)s")
            if "workday" in rule
            else _("on the %(nth)s day of each %(span)s")
        )
        return sentence % {
            "nth": _nth(rule.get("workday") or rule["day"]),
            "span": spans[rule["of"]],
        }
    numbers = [WEEKDAYS.index(name) for name in rule.get("weekdays", WEEKDAYS)]
    names = [WEEKDAY_NAMES[number] for number in numbers]
    if len(names) == 7:
        return _("every day")
    if len(names) > 2 and numbers[-1] - numbers[0] == len(names) - 1:
        return _("from %(first)s to %(last)s") % {"first": names[0], "last": names[-1]}
    return _("on %s") % get_text_list([*names], _("and"))


def _nth(number: int) -> str:
    if number == -1:
        return _("last")
    return f"{ordinal(number)}" if number > 0 else _("%s to last") % ordinal(-number)
