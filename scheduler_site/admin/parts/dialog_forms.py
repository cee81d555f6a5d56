"""The forms of the dialogs."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from datetime import datetime
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils import timezone
from django.utils.text import Truncator, normalize_newlines
from django.utils.translation import gettext_lazy as _

from scheduler_site.admin.parts.action_dialog import note_field, seen_at_field
from scheduler_site.admin.parts.inputs import Picker
from scheduler_site.admin.parts.moments import DayField, MomentField
from servers.secret_inputs import KEPT, SecretInput
from tasks import values
from tasks.engine import queries
from tasks.models import Execution, Parameter, Task
from tasks.output_rights import hidden_names, hide_items

Type = Parameter.Type
#: The prefix of a variable's field, so that no variable's name clashes with the dialog's own.
VARIABLE = "variable-"
#: dialogs.js makes the box taller when several lines are pasted into it.
_TAKES_LINES = {"data-takes-lines": ""}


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
    seen_at = seen_at_field()
    note = note_field()

    def __init__(self, request: HttpRequest, task: Task, earlier: Execution | None = None) -> None:
        super().__init__(request)
        due_at = timezone.localtime(earlier.due_at if earlier else None, task.zone)
        used = earlier.given | earlier.parameters if earlier else {}
        hidden = _hidden_variables(request, earlier) if earlier else set()
        typed_before = queries.typed_at_launch(earlier) if earlier else set()
        self.variables = list(task.parameters.filter(source=Parameter.Source.VARIABLE))
        for variable in self.variables:
            is_secret = variable.holds_secret or (
                earlier and variable.name in earlier.secret_values
            )
            name = VARIABLE + variable.name
            if is_secret:
                is_kept = bool(self.data.get(name) or self.data.get(name + KEPT))
                field = _secret_field(variable.name in typed_before, is_kept)
                if variable.required and not (variable.text or earlier):
                    field.help_text = ""
            elif variable.name in hidden:
                note = _("Left empty, it keeps its value, an output that you may not view.")
                field = forms.CharField(required=False, strip=False, help_text=note)
            else:
                field = _field(variable, used, due_at, self.data.get(name, ""))
            field.label = variable.name
            is_needed = variable.required and variable.name != task.item_name
            hints = [_("Required.") if is_needed else "", variable.description, field.help_text]
            field.help_text = " ".join(str(hint) for hint in hints if hint)
            self.fields[name] = field

    def given(self) -> dict[str, str]:
        """Only what the user changed. The engine fills in the rest, secrets included."""
        return {
            name.removeprefix(VARIABLE): normalize_newlines(text)
            for name, text in self.cleaned_data.items()
            if name.startswith(VARIABLE) and self._was_changed(name, text)
        }

    def _was_changed(self, name: str, text: str) -> bool:
        field = self.fields[name]
        if field.widget.value_omitted_from_data(self.data, self.files, name):
            return False
        shown = normalize_newlines(field.initial or "")
        # A picker omits zero seconds, which is not a change. Parsing the text again would move a
        # time in the second pass of a repeated hour to the first pass.
        return normalize_newlines(text) != shown and not (
            isinstance(field.widget, Picker) and f"{text}:00" == shown
        )


class LaunchForm(VariablesForm):
    date = DayField(
        label=_("Business date"),
        required=False,
        help_text=_("Left empty, it runs for the present one."),
    )
    #: Set if the dialog was opened to run for a date. `due-1d` is then shown as written.
    is_dated = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, request: HttpRequest, task: Task) -> None:
        super().__init__(request, task)
        is_dated = "date" in request.GET or bool(self.data.get("is_dated"))
        self.initial.update(date=request.GET.get("date", ""), is_dated="yes" * is_dated)
        # The variables come first, since most launches set only those.
        self.fields["date"] = self.fields.pop("date")
        for variable in self.variables:
            field = self.fields[VARIABLE + variable.name]
            if _is_relative(variable, variable.value):
                field.initial = variable.value if is_dated else field.initial
                note = _("Left unchanged, it follows the business date below.")
                field.help_text = f"{field.help_text} {note}".strip()


class ResumeForm(VariablesForm):
    def __init__(self, request: HttpRequest, root: Execution, failed: list[Execution]) -> None:
        super().__init__(request, root.task, root)
        self.failed = failed
        hide_items(request.user, failed)
        self.item_fields: set[str] = set()
        for step in failed:
            name = step.task.name
            if step.item is not None:
                name += f" [{Truncator(step.item).chars(100)}]"
                self.item_fields |= {f"done-{step.pk}", f"note-{step.pk}"}
            self.fields[f"done-{step.pk}"] = forms.BooleanField(
                label=_("%s was put right by hand: count it as done") % name,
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


def _hidden_variables(request: HttpRequest, earlier: Execution) -> set[str]:
    # A step that was skipped has only the values that it was given.
    shown = copy(earlier)
    shown.parameters = earlier.given | earlier.parameters
    return hidden_names(request.user, [shown]).get(earlier.pk, set())


def _secret_field(was_typed_at_launch: bool, is_kept: bool) -> forms.Field:
    """A secret's field. With `is_kept`, a ticked box under it keeps what was typed before."""
    when = _("Left empty and unticked,") if is_kept else _("Left empty,")
    what = _("the stored secret is used.")
    if was_typed_at_launch:
        what = _("the secret that was typed for that launch is used.")
    return forms.CharField(
        required=False, strip=False, widget=SecretInput(_TAKES_LINES), help_text=f"{when} {what}"
    )


def _field(
    variable: Parameter, used: Mapping[str, str], due_at: datetime, sent: str
) -> forms.Field:
    """A variable's field. It is always text: tasks.values validates it, as for API and CLI."""
    text = used.get(variable.name, variable.value)
    with suppress(ValidationError):
        # These depend on the business date and the calendar, and are shown as they were written.
        is_as_written = text.strip().lower().startswith("business") or values.counts_workdays(text)
        value = text if is_as_written else values.parse(variable, text, due_at)
        if isinstance(value, datetime):
            value = value.replace(tzinfo=None, microsecond=0)
        text = values.as_text(value)
    widget = _widget(variable, text, sent)
    zone = _("In %s.") % due_at.tzinfo if variable.type == Type.DATETIME else ""
    return forms.CharField(required=False, strip=False, initial=text, widget=widget, help_text=zone)


def _is_relative(variable: Parameter, text: str) -> bool:
    is_a_date = variable.type in (Type.DATE, Type.DATETIME)
    return is_a_date and text.strip().lower().startswith(("due", "business"))


def _widget(variable: Parameter, text: str, sent: str) -> forms.Widget:
    match variable.type:
        case Type.BOOLEAN:
            return _select({"true": _("Yes"), "false": _("No")}, text)
        case Type.CHOICE:
            return _select({choice: choice for choice in variable.choices}, text)
        case Type.DATE:
            return Picker("date")
        case Type.DATETIME:
            return Picker("datetime-local", step="1")
    if "\n" in normalize_newlines(text + sent):
        return forms.Textarea({"rows": 4})
    # Numbers get a text box too: a number box would send 1250 for `12,50`.
    return forms.TextInput(_TAKES_LINES)


def _select(labels: dict[str, Any], chosen: str) -> forms.Select:
    unlisted = {} if chosen in labels else {chosen: chosen}
    return forms.Select(choices=list((unlisted | labels).items()))
