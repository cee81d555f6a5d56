"""The `weekday` pre-condition."""

from typing import Any

from django import forms
from django.utils.dates import WEEKDAYS
from django.utils.translation import gettext_lazy as _

from calendars.zones import parse_weekdays
from dueline import Condition, Context
from dueline.action import Settings

_NAMES = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class WeekdaysField(forms.Field):
    """Cleans to names, which read the same in an export as they were typed."""

    def to_python(self, value: Any) -> list[str]:
        return [_NAMES[day] for day in parse_weekdays(value)] if value else []

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(str, value)) if isinstance(value, list) else value


class WeekdayForm(forms.Form):
    days = WeekdaysField(label=_("Days"), help_text=_("Such as mon-fri, or sat, sun."))


class Weekday(Condition):
    label = _("Weekday")
    description = _("The due time falls on one of these days, in the task's time zone.")
    form = WeekdayForm

    def check(self, settings: Settings, context: Context) -> str | None:
        day = context.due_at.weekday()
        if day in parse_weekdays(settings["days"]):
            return None
        return f"It was due on a {WEEKDAYS[day]}, and runs only on {_listed(settings)}."

    def summary(self, settings: Settings) -> str:
        return _("Only on %s") % _listed(settings)


def _listed(settings: Settings) -> str:
    return ", ".join(str(WEEKDAYS[day]) for day in parse_weekdays(settings["days"]))
