"""`properties`."""

from copy import copy
from typing import Any

from django import forms
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.fields import validate_one_line
from scheduler_site.definitions.parsing.secrets import given_secret_or_file, is_in_file
from scheduler_site.definitions.parsing.shapes import Definition, yes_or_no
from scheduler_site.definitions.sections.base import Row, Section, not_default, unless_given
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.part_forms import MAX_VALUE
from tasks import access
from tasks.models import Property


class PropertyForm(forms.ModelForm[Property]):
    value = forms.CharField(
        label=gettext_lazy("Value"),
        required=False,
        strip=False,
        max_length=MAX_VALUE,
        help_text=gettext_lazy("Left blank, a stored secret is kept."),
    )

    class Meta:
        model = Property
        fields = ("key", "value", "file", "secret", "description")

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if self.instance.secret:
            self.initial.pop("value", None)

    def clean_key(self) -> str:
        validate_one_line(self.cleaned_data["key"])
        return str(self.cleaned_data["key"])

    def clean(self) -> dict[str, Any]:
        super().clean()
        data = self.cleaned_data
        if data.get("file"):
            self._check_file(data)
            return data
        if self.instance.file and data.get("value") == "" and "file" not in self.errors:
            self.add_error("value", _("Give a value, or the file that holds it."))
        is_or_was_secret = data.get("secret") or self.instance.secret
        if data.get("value") == "" and is_or_was_secret and self.instance.value:
            data["value"] = self.instance.value
            if not data.get("secret"):
                self.add_error("value", _("A stored secret is never shown. Give a new value."))
        return data

    def _check_file(self, data: dict[str, Any]) -> None:
        data["secret"] = True
        # The page shows a value that is no secret, so one that is still there was not typed.
        shown = "" if self.instance.secret else self.instance.value
        if data.get("value", "").replace("\r\n", "\n") not in ("", shown):
            self.add_error("file", _("Give the value or its file, not both."))
        data["value"] = ""


class Properties(Section[Property]):
    key, noun, model = "properties", "property", Property
    identifier = "key"
    keys = ("key", "value", "secret", "description")

    def definition(self, row: Row[Property]) -> Definition:
        hidden = self.secrets(row)
        shown = not_default(row.instance, tuple(key for key in self.keys if key not in hidden))
        return shown | ({"value": {"file": row.instance.file}} if row.instance.file else {})

    def secrets(self, row: Row[Property]) -> dict[str, str]:
        return not_default(row.instance, ("value",)) if row.instance.secret else {}

    def may_compare(self, data: Definition, stored: Row[Property], names: LookupContext) -> bool:
        value, key = data.get("value"), stored.instance.key
        return (not stored.instance.secret or not value or is_in_file(value)) and any(
            access.is_granted(project, "properties", key) for project in names.editable
        )

    def read(
        self, data: Definition, stored: Row[Property] | None, names: LookupContext, place: ErrorPath
    ) -> Row[Property] | None:
        value, file = given_secret_or_file(data.get("value"), names.user, place.at("value"))
        if stored and value is None:
            file = file or stored.instance.file
        if file and data.get("secret") and not yes_or_no(data["secret"], place.at("secret")):
            place.at("secret").refuse(_("A value from a file is always secret."))
        if stored and value == "":
            stored = Row(copy(stored.instance))
            stored.instance.file = ""
        if value and isinstance(data["value"], dict):
            data = {"secret": "true"} | data
        entry = self.filled(
            PropertyForm,
            unless_given(data, "secret", stored) | {"value": value or "", "file": file},
            stored,
            place,
            {"file": place.at("value", "file")},
        )
        if entry is None:
            return None
        if value == "":
            entry.value = ""
        names.properties[entry.key] = entry.secret
        names.secret_files[entry.key] = entry.file
        return Row(entry)
