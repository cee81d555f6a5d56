"""Form fields for a date and time, and for a date."""

from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.conf import settings

from calendars.zones import parse_date, parse_moment
from scheduler_site.admin.parts.inputs import Picker


class MomentField(forms.CharField):
    """Parses a wall time in `zone`, by the same rules for clock changes as a schedule."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=100, widget=Picker("datetime-local"), **options)
        self.zone = ZoneInfo(settings.TIME_ZONE)

    def clean(self, value: Any) -> datetime | None:
        text = super().clean(value)
        return parse_moment(text, self.zone) if text else None


class DayField(forms.CharField):
    """Takes the dates that the commands and the API take, and refuses others in the same words."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=100, widget=Picker("date"), **options)

    def clean(self, value: Any) -> date | None:
        text = super().clean(value)
        return parse_date(text) if text else None
