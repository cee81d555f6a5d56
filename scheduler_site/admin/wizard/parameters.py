"""The second step: the task's parameters, and its outputs."""

from django import forms
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from scheduler_site.admin.wizard.controls import Control
from scheduler_site.admin.wizard.editing import Editing, Rows, RowStart
from scheduler_site.admin.wizard.widgets import one_line_or_more, suggesting
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.parsing.errors import Path
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.part_forms import ParameterForm
from scheduler_site.definitions.task.task_forms import OptionsForm
from tasks.actions.maintains.catalog import MaintainInfo
from tasks.models import Parameter

#: The sources whose value names something, each with the control that takes the name.
_NAMING: dict[str, str] = {Parameter.Source.PROPERTY: "key", Parameter.Source.OUTPUT: "output"}


class ParameterRow:
    """Its value is typed into one of four controls: a text, a secret, a property or an output."""

    template = "wizard/rows/parameter.html"
    plain_types = " ".join(kind for kind in Parameter.Type.values if kind != Parameter.Type.SECRET)

    def __init__(self, editing: Editing, start: RowStart) -> None:
        self.editing, self.prefix = editing, start.prefix
        stored = dict(start.stored or {})
        if naming := _NAMING.get(stored.get("source", "")):
            stored[naming] = stored.pop("value")
        output = forms.TextInput({"list": "offered-outputs", "placeholder": "extract.rows"})
        fields = fields_of(ParameterForm) | {
            "secret": forms.CharField(label=_("Secret value"), required=False),
            "key": forms.CharField(label=_("Property"), widget=suggesting("properties")),
            "output": forms.CharField(label=_("Task and output"), widget=output),
        }
        self.fields = editing.section(self.prefix, fields, stored)
        for key in ("value", "secret", "choices"):
            self.fields[key].widget = one_line_or_more()
        for key in ("value", "source"):
            self.fields[key].has_help = False
        secret = ""
        if editing.source and start.position is not None:
            secret = editing.source.parameters[start.position].secret
        self._secret = editing.hide_secret(self.fields["secret"], secret)

    @property
    def _value(self) -> Control:
        if naming := _NAMING.get(self.fields["source"].current):
            return self.fields[naming]
        return self.fields["secret" if self.fields["type"].current == "secret" else "value"]

    def read(self, path: Path) -> Definition | None:
        entry = self.fields.read(path, "name", "type", "source", "description")
        if entry.get("type") == Parameter.Type.CHOICE:
            entry |= self.fields.read(path, "choices")
        if entry.get("type") in (Parameter.Type.DATE, Parameter.Type.DATETIME):
            entry |= self.fields.read(path, "format")
        if entry.get("source") == Parameter.Source.VARIABLE:
            entry |= self.fields.read(path, "required")
        self.editing.places[(*path, "value")] = self._value.name
        if not (entry.get("name") or entry.get("description") or self._value.value):
            return None
        if self._value.secret:
            # The stored secret is found by row, not by name, so that it survives a rename.
            # A text that has just been made secret keeps its value too.
            kept = self._secret or self.fields["value"].value
            return entry | {"value": self._value.value or kept or {"clear": True}}
        return entry | {"value": self._value.value}


class Parameters:
    key = "parameters"
    title = gettext_lazy("Parameters")

    def __init__(self, editing: Editing) -> None:
        self.rows = Rows(editing, "parameters", ParameterRow, editing.stored.get("parameters"))
        outputs = {"outputs": fields_of(OptionsForm)["outputs"]}
        self.options = editing.section("", outputs, editing.own)
        self.options["outputs"].widget = forms.TextInput({"placeholder": "rows, files"})
        self.options["outputs"].has_help = False

    def read(self) -> Definition:
        return {"parameters": self.rows.read(("parameters",)), **self.options.read(())}

    def rows_for(self, maintain: MaintainInfo) -> list[str]:
        """New rows for those of its parameters that the page lacks."""
        present = {row.fields["name"].current.strip() for row in self.rows}
        entries = (
            {"name": one.name, "type": one.type, "value": one.default, "choices": [*one.choices]}
            for one in maintain.parameters
            if one.name not in present
        )
        return [self.rows.new_row(entry, suggested=True) for entry in entries]


def variables_of(editing: Editing) -> dict[str, bool]:
    """The variables as the page has them now, and whether each is a secret."""
    if "parameters" in editing.lists:
        entries = [
            {key: row.fields[key].current for key in ("name", "type", "source")}
            for row in editing.lists["parameters"]
        ]
    else:
        entries = editing.stored.get("parameters", [])
    return {
        entry["name"].strip(): entry.get("type") == Parameter.Type.SECRET
        for entry in entries
        if entry["name"] and entry.get("source") == Parameter.Source.VARIABLE
    }
