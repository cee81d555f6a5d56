"""The `day` condition: the business date is one that a `times` schedule would choose."""

from datetime import date
from typing import Any, cast
from zoneinfo import ZoneInfo

from django import forms
from django.core.exceptions import ValidationError
from django.utils.dates import WEEKDAYS as WEEKDAY_NAMES
from django.utils.translation import gettext_lazy as _

from calendars.days import Days
from calendars.patterns import SPANS, on_nth_day
from calendars.rules import clean_rule, describe
from calendars.zones import parse_date, parse_weekdays
from dueline import Condition, Context
from dueline.action import Settings
from tasks.conditions.weekday import WeekdaysField

_NTH = _("1 is the first, and -1 the last.")


class _DateField(forms.CharField):
    def to_python(self, value: Any) -> str:
        return parse_date(value).isoformat() if value else ""


class DayForm(forms.Form):
    weekdays = WeekdaysField(label=_("Weekdays"), required=False, help_text=_("Such as mon-fri."))
    day = forms.CharField(label=_("Or day"), required=False, help_text=_NTH)
    workday = forms.CharField(label=_("Or workday"), required=False, help_text=_NTH)
    of = forms.ChoiceField(
        label=_("Of each"), required=False, choices=[("", ""), *((span, span) for span in SPANS)]
    )
    start = _DateField(label=_("First date"), required=False)
    end = _DateField(label=_("Last date"), required=False)
    open = forms.BooleanField(label=_("Only if its calendar is open"), required=False)

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        if not any(self.cleaned_data.values()):
            raise ValidationError(_("Give weekdays, a day, a workday or “open”."))
        is_open = self.cleaned_data.pop("open")
        rule = clean_rule({"times": "00:00", **self.cleaned_data}, ZoneInfo("UTC"))
        del rule["times"]
        return rule | ({"open": True} if is_open else {})


class Day(Condition):
    label = _("Business date")
    description = _("The business date is one of these days, such as the month's last workday.")
    form = DayForm
    needs_calendar = True

    def check(self, settings: Settings, context: Context) -> str | None:
        day = context.business_date
        if _is_chosen(day, settings, cast(Days | None, context.calendar) or Days()):
            return None
        named = f"{WEEKDAY_NAMES[day.weekday()]} {day}"
        return f"Its business date is {named}, and it runs only {_in_words(settings)}."

    def summary(self, settings: Settings) -> str:
        return _("Only %s") % _in_words(settings)


def _in_words(rule: Settings) -> str:
    """A schedule's sentence, from after its time of day."""
    days = {key: value for key, value in rule.items() if key != "open"}
    words = describe({"times": ["00:00"], **days}).partition("00:00 ")[2]
    if not rule.get("open"):
        return words
    return f"{words}, if its calendar is open" if days else "on the open days of its calendar"


def _is_chosen(day: date, rule: Settings, calendar: Days) -> bool:
    text = day.isoformat()
    if not rule.get("start", text) <= text <= rule.get("end", text):
        return False
    if rule.get("open") and calendar.closed_for(day):
        return False
    if "workday" in rule:
        return day.day in on_nth_day(rule["workday"], rule["of"], calendar, day.year, day.month)
    if "day" in rule:
        return day.day in on_nth_day(rule["day"], rule["of"], None, day.year, day.month)
    return "weekdays" not in rule or day.weekday() in parse_weekdays(rule["weekdays"])
