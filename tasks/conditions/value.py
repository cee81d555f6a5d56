"""The `value` condition: a parameter, such as one that reads an output, is compared."""

import re
from decimal import Decimal
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.text import get_text_list
from django.utils.translation import gettext_lazy as _

from dueline import Condition, Context, Failure
from dueline.action import Settings
from dueline.signatures import BOOLEANS, as_text
from tasks.values import PARAMETER_NAME

#: Stands for the empty text, since a blank field on a page means that the field is not used.
_EMPTY = '""'
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,4})?")
_COMPARISONS = {
    "above": _("above %s"),
    "below": _("below %s"),
    "equals": _("equal to %s"),
    "differs": _("other than %s"),
}


class _TextField(forms.CharField):
    def to_python(self, value: Any) -> str:
        if isinstance(value, list | dict):
            raise ValidationError(_("Give one value."))
        return "" if value is None else as_text(value).strip() or _EMPTY


def _validate_number(text: str) -> None:
    if _number(text) is None:
        raise ValidationError(_("Give a number such as 0 or 12.5."))


def _operand(kind: type[forms.CharField], label: Any, **options: Any) -> forms.CharField:
    return kind(label=label, required=False, max_length=1000, **options)


class ValueForm(forms.Form):
    name = forms.RegexField(
        f"^{PARAMETER_NAME.pattern}",
        label=_("Parameter"),
        max_length=100,
        error_messages={"invalid": _("Give the name of one of the task's parameters.")},
    )
    above = _operand(forms.CharField, _("Above"), validators=[_validate_number])
    below = _operand(forms.CharField, _("Below"), validators=[_validate_number])
    equals = _operand(_TextField, _("Equals"), help_text=_('Write "" for the empty text.'))
    differs = _operand(_TextField, _("Differs from"))

    def clean(self) -> dict[str, Any]:
        data = {key: text for key, text in self.cleaned_data.items() if text}
        if self.errors:
            return data
        if not data.keys() & _COMPARISONS:
            raise ValidationError(_("Give one of: %s.") % ", ".join(_COMPARISONS))
        if {"above", "below"} <= data.keys() and Decimal(data["above"]) >= Decimal(data["below"]):
            raise ValidationError({"below": _("No number is both above and below these.")})
        return data


class Value(Condition):
    label = _("A parameter's value")
    description = _("Compares a parameter, such as one that reads an output.")
    form = ValueForm

    def check(self, settings: Settings, context: Context) -> str | None:
        name = settings["name"]
        values = {**context.environment, **context.parameters}
        if name not in values:
            raise Failure(f"The condition compares {name}, which is no parameter.")
        value = values[name]
        text = as_text(value).strip()
        is_secret = name in context.secret_names
        shown = "secret" if is_secret else f"“{text[:100]}”" if text else "empty"
        for comparison, wanted in _comparisons(settings):
            if comparison in ("above", "below") and _number(text) is None:
                raise Failure(f"The value of {name} is not a number: it is {shown}.")
            if _holds(value, comparison, wanted):
                continue
            if is_secret:
                return f"The secret value of {name} does not meet its condition."
            return f"{name} is {shown}, and must be {_COMPARISONS[comparison] % wanted}."
        return None

    def parameters_needed(self, settings: Settings) -> list[str]:
        return [settings["name"]] if "name" in settings else []

    def summary(self, settings: Settings) -> str:
        parts = [_COMPARISONS[key] % wanted for key, wanted in _comparisons(settings)]
        return _("%(name)s is %(comparisons)s") % {
            "name": settings["name"],
            "comparisons": get_text_list([*parts], _("and")),
        }


def _comparisons(settings: Settings) -> list[tuple[str, str]]:
    return [(key, as_text(settings[key])) for key in _COMPARISONS if key in settings]


def _holds(value: object, comparison: str, wanted: str) -> bool:
    text = as_text(value).strip()
    if comparison in ("above", "below"):
        number, limit = Decimal(text), Decimal(wanted)
        return number > limit if comparison == "above" else number < limit
    if isinstance(value, bool):
        is_equal = value is BOOLEANS.get(wanted.lower())
    elif _number(wanted) is not None:
        is_equal = _number(text) == _number(wanted)
    else:
        is_equal = text == ("" if wanted == _EMPTY else wanted)
    return is_equal == (comparison == "equals")


def _number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text) else None
