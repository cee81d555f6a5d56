"""A pre- or post-condition, with the fields of its own form."""

from django.utils.translation import gettext as _

from scheduler_site.admin.wizard.editing import Editing, Rows, RowStart
from scheduler_site.admin.wizard.widgets import suggesting
from scheduler_site.admin.wizard.work import settings_of
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.parsing.errors import Path
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.visibility import TASK_CONDITION
from tasks import plugins


class ConditionRow:
    template = "wizard/rows/condition.html"

    def __init__(self, editing: Editing, start: RowStart) -> None:
        self.editing, self.prefix = editing, start.prefix
        posted = editing.posted.get(self.prefix, "") if editing.posted else start.choice
        entry: Definition = start.stored or {str(posted): None}
        ((self.kind, value),) = entry.items()
        condition = plugins.conditions().get(self.kind)
        self.label = condition.label if condition else self.kind
        self.description = condition.description if condition else _("It is not installed.")
        fields = fields_of(condition.form) if condition else {}
        self.settings = editing.section(self.prefix, fields, settings_of(fields, value))
        if self.kind == TASK_CONDITION:
            self.settings["task"].widget = suggesting("tasks", _("Type to search"))

    def read(self, path: Path) -> Definition:
        return {self.kind: self.settings.read((*path, self.kind), keep_blanks=True)}


class Conditions:
    def __init__(self, editing: Editing, key: str, phase: str) -> None:
        self.key = key
        self.rows = Rows(editing, self.key, ConditionRow, editing.own.get(self.key))
        known = plugins.conditions().items()
        self.kinds = [(kind, each.label) for kind, each in known if each.phase == phase]

    def read(self) -> Definition:
        return {self.key: self.rows.read((self.key,))}
