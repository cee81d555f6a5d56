"""The forms of a task's parts: a parameter, the watch, a group and a dependency."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from scheduler_site.definitions.parsing.batch_fields import (
    validate_date_in_name,
)
from scheduler_site.definitions.parsing.fields import ChoicesField, SecondsField
from scheduler_site.definitions.task.parsed import ParsedParameter
from servers.folders import name_matcher
from tasks import placeholders, values
from tasks.models import Parameter, Watch

#: Linux takes 128 KB for one environment variable, and a character up to four bytes.
MAX_VALUE = 32_000


def validate_parameter_name(name: str) -> None:
    if not values.PARAMETER_NAME.fullmatch(name):
        raise ValidationError(_("Use letters, digits and “_”, and do not start with a digit."))
    if name.upper().startswith(values.RESERVED_PREFIX):
        raise ValidationError(_("Names that start with %s are reserved.") % values.RESERVED_PREFIX)


class ParameterForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=100, validators=[validate_parameter_name])
    type = forms.ChoiceField(
        label=_("Type"), choices=Parameter.Type.choices, initial=Parameter.Type.TEXT.value
    )
    source = forms.ChoiceField(
        label=_("Source"),
        choices=Parameter.Source.choices,
        initial=Parameter.Source.VALUE.value,
        help_text=_("A variable can be set at launch, by a schedule or by a parent task."),
    )
    value = forms.CharField(
        label=_("Value"),
        required=False,
        strip=False,
        max_length=MAX_VALUE,
        help_text=_("The value, a variable's default, a property's key, or TASK.OUTPUT."),
    )
    choices = ChoicesField(label=_("Choices"), required=False, help_text=_("One a line."))
    format = forms.CharField(
        label=_("Format"),
        required=False,
        max_length=100,
        validators=[placeholders.check_format],
        help_text=_("For a date: the text that commands get, such as %Y%m%d."),
    )
    required = forms.BooleanField(
        label=_("Required"),
        required=False,
        help_text=_("The task never runs with this variable blank."),
    )
    description = forms.CharField(label=_("Description"), required=False, max_length=500)


def check_parameter(parameter: ParsedParameter) -> None:
    """The rules across ParameterForm's fields."""
    if parameter.type == Parameter.Type.CHOICE and not parameter.choices:
        raise ValidationError({"choices": _("List what can be chosen.")})
    if parameter.type != Parameter.Type.CHOICE and parameter.choices:
        raise ValidationError({"choices": _("Only the type “choice” has choices.")})
    if parameter.format and parameter.type not in (Parameter.Type.DATE, Parameter.Type.DATETIME):
        raise ValidationError({"format": _("Only a date has a format.")})
    if parameter.required and parameter.source != Parameter.Source.VARIABLE:
        raise ValidationError({"required": _("Only a variable can be required.")})
    _check_value(parameter)


def _check_value(parameter: ParsedParameter) -> None:
    if parameter.source == Parameter.Source.OUTPUT:
        if parameter.type == Parameter.Type.SECRET:
            raise ValidationError({"type": _("An output is shown, so it cannot be a secret.")})
        task, output = parameter.output
        if not task or not values.PARAMETER_NAME.fullmatch(output):
            raise ValidationError({"value": _("Give a task and its output, as in extract.rows.")})
        return
    if parameter.source == Parameter.Source.PROPERTY:
        if not parameter.value:
            raise ValidationError({"value": _("Give the property's key.")})
        return
    try:
        values.parse(parameter, parameter.text, timezone.now())
    except ValidationError as error:
        raise ValidationError({"value": error.messages}) from None


class WatchForm(forms.Form):
    path = forms.CharField(label=_("Folder"), max_length=1000)
    pattern = forms.CharField(
        label=_("Pattern"),
        required=False,
        max_length=500,
        help_text=_("Such as *.csv. Empty for every file."),
    )
    regex = forms.CharField(
        label=_("Regular expression"),
        required=False,
        max_length=500,
        help_text=_("Instead of a pattern. It must match the whole name."),
    )
    settle = SecondsField(
        label=_("Settle"),
        required=False,
        initial=10,
        help_text=_("How long a file must stay unchanged."),
    )
    existing = forms.ChoiceField(
        label=_("Files already there"),
        choices=Watch.Existing.choices,
        initial=Watch.Existing.LAUNCH.value,
    )
    date_in_name = forms.CharField(
        label=_("Date in the name"),
        required=False,
        max_length=100,
        validators=[validate_date_in_name],
        help_text=_("Such as %Y%m%d. A file then belongs to the business date in its name."),
    )
    user = forms.CharField(
        label=_("User"), required=False, max_length=200, help_text=_("Empty for the server's own.")
    )
    password = forms.CharField(
        label=_("Password"),
        required=False,
        strip=False,
        max_length=1000,
        widget=forms.PasswordInput,
    )

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        pattern, regex = data.get("pattern", ""), data.get("regex", "")
        if pattern and regex:
            self.add_error("regex", _("Give a pattern or a regular expression, not both."))
            return data
        try:
            name_matcher(pattern, regex)
        except ValidationError as error:
            self.add_error("regex" if regex else "pattern", ValidationError(error.messages))
        return data


class GroupForm(forms.Form):
    mode = forms.ChoiceField(
        label=_("Mode"),
        choices=[("sequential", _("One after another")), ("parallel", _("All at once"))],
        initial="sequential",
    )
    continue_on_error = forms.BooleanField(
        label=_("Go on after a failure"),
        required=False,
        help_text=_("For members that run one after another."),
    )


class DependencyForm(forms.Form):
    task = forms.CharField(label=_("Task"), max_length=200)
    blocking = forms.BooleanField(
        label=_("Blocking"),
        required=False,
        help_text=_("Blocking ones run in order, and a failure cancels the rest."),
    )
