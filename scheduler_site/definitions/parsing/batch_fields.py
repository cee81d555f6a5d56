"""The form fields of waits, outputs, fan-out and pools. Each takes a file's value, or one text."""

import re
from datetime import UTC, datetime, time
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from calendars.name_dates import dates_in
from scheduler_site.definitions.parsing.fields import (
    MAX_NAMES,
    NamesField,
    SecondsField,
    TimeOfDayField,
)
from scheduler_site.definitions.parsing.shapes import quoted
from tasks.models.fan_out import MAX_FAN_OUT, MAX_ITEM_LENGTH
from tasks.models.pool import ALL, MAX_POOL_SIZE
from tasks.placeholders import check_format
from tasks.values import PARAMETER_NAME

MAX_DECLARED_OUTPUTS = 100
MAX_OUTPUT_NAME = 100

_TIME_OF_DAY = re.compile(r":|[0-9]\s*[ap]\.?m\.?$", re.IGNORECASE)


class WaitUntilField(forms.Field):
    """Cleans to a time of day, to seconds from the due time, or to None."""

    def to_python(self, value: Any) -> time | int | None:
        typed = "" if value is None else str(value).strip()
        # Other programs read YAML's unquoted 17:00 as 1020, which must not pass for 17 minutes.
        if re.fullmatch(r"[0-9.]+", typed):
            raise ValidationError(
                _(
                    "Give a time of day, such as 05:00, or a duration, such as 2h."
                    " In a definition file, put the time in quotes."
                )
            )
        return (TimeOfDayField() if _TIME_OF_DAY.search(typed) else _DURATION).clean(typed)

    def prepare_value(self, value: Any) -> Any:
        return (TimeOfDayField() if isinstance(value, time) else _DURATION).prepare_value(value)


_DURATION = SecondsField(required=False, at_least=1)


class OutputsField(NamesField):
    def to_python(self, value: Any) -> list[str]:
        names = super().to_python(value)
        if len(names) > MAX_DECLARED_OUTPUTS:
            raise ValidationError(_("Give at most %d outputs.") % MAX_DECLARED_OUTPUTS)
        for name in names:
            if not PARAMETER_NAME.fullmatch(name) or len(name) > MAX_OUTPUT_NAME:
                raise ValidationError(
                    _(
                        "%(name)s is no name for an output. Use up to %(limit)d letters, digits "
                        "and “_”, and do not start with a digit."
                    )
                    % {"name": quoted(name), "limit": MAX_OUTPUT_NAME}
                )
        return names


class UsesField(forms.Field):
    """Shares by the name of their pool, or a text such as “warehouse: 2, network: all”."""

    def to_python(self, value: Any) -> dict[str, int | str]:
        if isinstance(value, str):
            value = [part for part in re.split("[,\n]", value) if part.strip()]
        if isinstance(value, list) and all(isinstance(part, str) for part in value):
            pairs = [part.rsplit(":", 1) if ":" in part else [part, "1"] for part in value]
        elif isinstance(value, dict) or value is None:
            pairs = [[name, share] for name, share in (value or {}).items()]
        else:
            raise ValidationError(_("Give pools with their shares, such as {warehouse: 1}."))
        if len(pairs) > MAX_NAMES:
            raise ValidationError(_("Give at most %d names.") % MAX_NAMES)
        shares: dict[str, int | str] = {}
        for name, share in pairs:
            if name.strip() in shares:
                raise ValidationError(_("%s is given twice.") % quoted(name.strip()))
            shares[name.strip()] = _share(name.strip(), str(share).strip().lower())
        return dict(sorted(shares.items()))

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return ", ".join(f"{name}: {share}" for name, share in value.items())


def _share(pool: str, typed: str) -> int | str:
    if typed == ALL:
        return ALL
    if not re.fullmatch(r"[0-9]{1,9}", typed) or not 1 <= int(typed) <= MAX_POOL_SIZE:
        raise ValidationError(
            _("The share of %(pool)s must be a number from 1 to %(limit)s, or “all”.")
            % {"pool": quoted(pool), "limit": f"{MAX_POOL_SIZE:,}"}
        )
    return int(typed)


class ItemsField(forms.Field):
    """A list of values, or one text with a value on each line."""

    widget = forms.Textarea

    def to_python(self, value: Any) -> list[str]:
        if isinstance(value, str):
            value = [line for line in value.split("\n") if line.strip()]
        value = [] if value is None else value
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise ValidationError(_("Give a list of texts."))
        if len(value) > MAX_FAN_OUT:
            raise ValidationError(_("Give at most %s values.") % f"{MAX_FAN_OUT:,}")
        items: dict[str, None] = {}
        for number, item in enumerate(map(str.strip, value), start=1):
            if not item:
                raise ValidationError(_("Value %d is empty.") % number)
            if len(item) > MAX_ITEM_LENGTH or len(item.splitlines()) > 1:
                raise ValidationError(
                    _("Value %(number)d must be one line of at most %(limit)s characters.")
                    % {"number": number, "limit": f"{MAX_ITEM_LENGTH:,}"}
                )
            if item in items:
                raise ValidationError(_("%s is given twice, and would run twice.") % quoted(item))
            items[item] = None
        return list(items)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value


def validate_date_in_name(pattern: str) -> None:
    check_format(pattern)
    if "/" in pattern:
        raise ValidationError(_("The date is sought in the file's name, which holds no “/”."))
    sample = datetime(2027, 11, 23, tzinfo=UTC)
    try:
        found = dates_in(sample.strftime(pattern), pattern, sample.date(), sample.date())
    except re.error:
        # `strptime` raises this for a code that is given twice.
        found = []
    if not found:
        raise ValidationError(
            _("The pattern must give a year, a month and a day once each, as %s does.")
            % quoted("%Y%m%d")
        )
