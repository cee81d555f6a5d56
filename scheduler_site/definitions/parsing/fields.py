"""Form fields that a task's forms need and Django lacks."""

import re
from datetime import time
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.durations import DurationField
from calendars.zones import parse_time_of_day, parse_zone
from scheduler_site.definitions.parsing.shapes import quoted
from tasks.models.task import NO_TIMEOUT

#: Ten years, well inside an integer column on both databases.
MAX_SECONDS = 3653 * 86400
MAX_NAME = 200
MAX_NAMES = 1000

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def validate_one_line(text: str) -> None:
    if _CONTROL_CHARACTERS.search(text):
        raise ValidationError(_("A name cannot hold a line break or a control character."))


def validate_task_name(name: str) -> None:
    validate_one_line(name)
    # The name is used as one segment of the API's URLs.
    if "/" in name or name in (".", ".."):
        raise ValidationError(_("A name cannot hold “/”, or be only dots."))


class SecondsField(DurationField):
    def __init__(self, *, at_least: int = 0, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.at_least = at_least

    def clean(self, value: Any) -> int | None:
        seconds: int | None = super().clean(value)
        if seconds is not None and seconds < self.at_least:
            raise ValidationError(_("Give at least %d s, or leave it out.") % self.at_least)
        if seconds is not None and seconds > MAX_SECONDS:
            raise ValidationError(_("Give at most ten years."))
        return seconds


class TimeoutField(SecondsField):
    def clean(self, value: Any) -> int | None:
        if isinstance(value, str) and value.strip().lower() == "none":
            return NO_TIMEOUT
        seconds = super().clean(value)
        if seconds == NO_TIMEOUT:
            raise ValidationError(_("For no time limit, write “none”."))
        return seconds

    def prepare_value(self, value: Any) -> Any:
        return "none" if value == NO_TIMEOUT else super().prepare_value(value)


class NamesField(forms.Field):
    """A list of names, or one text in which commas or line breaks part them."""

    def to_python(self, value: Any) -> list[str]:
        names = re.split("[,\n]", value) if isinstance(value, str) else value or []
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise ValidationError(_("Give a list of names."))
        if len(names) > MAX_NAMES:
            raise ValidationError(_("Give at most %d names.") % MAX_NAMES)
        names = list(dict.fromkeys(name.strip() for name in names if name.strip()))
        for name in names:
            validate_one_line(name)
            if len(name) > MAX_NAME:
                raise ValidationError(
                    _("%(name)s is longer than %(limit)d characters.")
                    % {"name": quoted(name), "limit": MAX_NAME}
                )
        return names

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        return ("\n" if isinstance(self.widget, forms.Textarea) else ", ").join(value)


class TagsField(NamesField):
    def to_python(self, value: Any) -> list[str]:
        tags = super().to_python(value)
        if wrong := [tag for tag in tags if "," in tag]:
            raise ValidationError(_("A tag cannot hold a comma: %s.") % quoted(wrong[0]))
        return tags


class ChoicesField(NamesField):
    """Like NamesField, but names that are given one per line may contain commas."""

    widget = forms.Textarea

    def to_python(self, value: Any) -> list[str]:
        has_lines = isinstance(value, str) and "\n" in value.strip()
        return super().to_python(value.split("\n") if has_lines else value)


class ZoneField(forms.CharField):
    def clean(self, value: Any) -> str:
        name = super().clean(value)
        return parse_zone(name).key if name else ""


class TimeOfDayField(forms.CharField):
    def clean(self, value: Any) -> time | None:
        typed = super().clean(value)
        return parse_time_of_day(typed) if typed else None

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, time):
            return value
        return value.isoformat("seconds" if value.second else "minutes")
