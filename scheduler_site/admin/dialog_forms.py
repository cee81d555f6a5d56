"""The forms of the dialogs."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone
from django.utils.text import normalize_newlines
from django.utils.translation import gettext_lazy as _

from scheduler_site.admin.moments import MomentField
from tasks import values
from tasks.models import Execution, Parameter, Task

Type = Parameter.Type
#: Keeps a variable's field apart from the dialog's own, whatever the variable is called.
VARIABLE = "variable-"
_INPUTS: dict[str, dict[str, str]] = {
    Type.INTEGER: {"type": "number"},
    Type.DECIMAL: {"type": "number", "step": "any"},
    Type.DATE: {"type": "date"},
    Type.DATETIME: {"type": "datetime-local", "step": "1"},
}


class DialogForm(forms.Form):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST if request.method == "POST" else None)


class PauseForm(DialogForm):
    reason = forms.CharField(label=_("Reason"), required=False, max_length=500)
    until = MomentField(
        label=_("Until"), required=False, help_text=_("Left empty, until someone unpauses.")
    )


class VariablesForm(DialogForm):
    """A field for each variable, filled with its default or with an earlier execution's value."""

    request_key = forms.CharField(
        widget=forms.HiddenInput, required=False, max_length=200, initial=secrets.token_hex
    )

    def __init__(self, request: HttpRequest, task: Task, earlier: Execution | None = None) -> None:
        super().__init__(request)
        due_at = timezone.localtime(earlier.due_at if earlier else None, task.zone)
        used = earlier.given | earlier.parameters if earlier else {}
        self.variables = list(task.parameters.filter(source=Parameter.Source.VARIABLE))
        for variable in self.variables:
            is_secret = variable.holds_secret or (
                earlier and variable.name in earlier.secret_values
            )
            field = _secret_field() if is_secret else _field(variable, used, due_at)
            field.label = variable.name
            field.help_text = f"{variable.description} {field.help_text}".strip()
            self.fields[VARIABLE + variable.name] = field

    def given(self) -> dict[str, str]:
        """Only what the user changed. The engine fills in the rest, secrets included."""
        typed = {
            name: normalize_newlines(text)
            for name, text in self.cleaned_data.items()
            if name.startswith(VARIABLE) and name in self.data
        }
        return {
            name.removeprefix(VARIABLE): text
            for name, text in typed.items()
            if text != normalize_newlines(self.fields[name].initial or "")
        }


class ResumeForm(VariablesForm):
    def __init__(self, request: HttpRequest, root: Execution, failed: list[Execution]) -> None:
        super().__init__(request, root.task, root)
        self.failed = failed
        for step in failed:
            self.fields[f"done-{step.pk}"] = forms.BooleanField(
                label=_("%s was put right by hand: count it as done") % step.task.name,
                required=False,
            )
            self.fields[f"note-{step.pk}"] = forms.CharField(
                label=_("What was done"), required=False, max_length=500
            )

    def clean(self) -> None:
        for step in self.failed:
            done, note = (self.cleaned_data.get(f"{part}-{step.pk}") for part in ("done", "note"))
            if done and note == "":
                self.add_error(f"note-{step.pk}", _("Say what was done, for the record."))

    def done(self) -> dict[int, str]:
        ticked = (step.pk for step in self.failed if self.cleaned_data[f"done-{step.pk}"])
        return {pk: self.cleaned_data[f"note-{pk}"] for pk in ticked}


def _secret_field() -> forms.Field:
    return forms.CharField(
        required=False,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_("Left empty, the stored secret is used."),
    )


def _field(variable: Parameter, used: Mapping[str, str], due_at: datetime) -> forms.Field:
    """Always text: tasks.values judges it, as it does for every other door."""
    text = used.get(variable.name, variable.value)
    with suppress(ValidationError):
        value = values.parse(variable, text, due_at)
        if isinstance(value, datetime):
            value = value.replace(tzinfo=None, microsecond=0)
        text = values.as_text(value)
    choices: list[tuple[str, Any]] = [(choice, choice) for choice in variable.choices]
    if variable.type == Type.BOOLEAN:
        choices = [("true", _("Yes")), ("false", _("No"))]
    widget: forms.Widget = forms.TextInput(_INPUTS.get(variable.type))
    if variable.type in (Type.BOOLEAN, Type.CHOICE):
        widget = forms.Select(
            choices=choices if text in dict(choices) else [(text, text), *choices]
        )
    elif "\n" in normalize_newlines(text):
        widget = forms.Textarea({"rows": 4})
    zone = _("In %s.") % due_at.tzinfo if variable.type == Type.DATETIME else ""
    return forms.CharField(required=False, strip=False, initial=text, widget=widget, help_text=zone)
