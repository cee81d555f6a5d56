"""A task's `for_each`: where its items come from, and how many run at once."""

import copy

from django import forms
from django.utils.translation import gettext as _

from scheduler_site.admin.wizard.editing import Editing
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.batch_forms import ForEachForm

KEY = "for_each"
_ONCE = "once"


class FanOutSettings:
    def __init__(self, editing: Editing) -> None:
        self.editing = editing
        self.stored = editing.own.get(KEY, {})
        sources = {
            "values": _("For each value"),
            "lines_of": _("For each line of a parameter"),
            "servers": _("On each server"),
        }
        source = forms.ChoiceField(
            label=_("It runs"),
            choices=[(_ONCE, _("Once")), *sources.items()],
            widget=forms.RadioSelect,
        )
        chosen = next((key for key in sources if key in self.stored), _ONCE)
        self._sources = list(sources)
        fields = copy.deepcopy(fields_of(ForEachForm)) | {"source": source}
        for key in sources:
            # The page shows only the chosen one.
            fields[key].required = True
        self.fields = editing.section(KEY, fields, self.stored | {"source": chosen})

    def read(self) -> Definition:
        source = self.fields["source"].current
        if source not in self._sources:
            return {}
        self.editing.places[KEY,] = self.fields[
            "source" if self.fields[source].value else source
        ].name
        settings = self.fields.read((KEY,), source, "as", "at_once", "stop_after_failures")
        return {KEY: {source: ""} | settings}
