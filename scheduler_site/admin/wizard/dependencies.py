"""The fourth step, and a group's members: what this task waits for, and what it launches."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from scheduler_site.admin.wizard.editing import Editing, Rows, RowStart
from scheduler_site.admin.wizard.waits import Waits
from scheduler_site.admin.wizard.widgets import suggesting
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.parsing.errors import Path
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.part_forms import DependencyForm
from scheduler_site.definitions.task.task_forms import DependencyOptionsForm


class MemberRow:
    template = "wizard/rows/member.html"

    def __init__(self, editing: Editing, start: RowStart) -> None:
        self.editing = editing
        fields = {"task": fields_of(DependencyForm)["task"]}
        self.task = editing.section(start.prefix, fields, {"task": start.stored})["task"]
        self.task.widget = suggesting("steps", _("Type to search the manual tasks"))

    def read(self, path: Path) -> str | None:
        self.editing.places[path] = self.task.name
        return self.task.value.strip() or None


class DependencyRow:
    template = "wizard/rows/dependency.html"

    def __init__(self, editing: Editing, start: RowStart) -> None:
        self.fields = editing.section(start.prefix, fields_of(DependencyForm), start.stored or {})
        self.fields["task"].widget = suggesting("steps", _("Type to search the manual tasks"))
        self.fields["blocking"].has_help = False

    def read(self, path: Path) -> Definition | None:
        return self.fields.read(path) if self.fields["task"].value.strip() else None


class Dependencies:
    key = "dependencies"
    title = gettext_lazy("Dependencies")

    def __init__(self, editing: Editing) -> None:
        self.waits = Waits(editing)
        self.rows = Rows(editing, self.key, DependencyRow, editing.stored.get(self.key))
        self.options = editing.section("", fields_of(DependencyOptionsForm), editing.stored)

    def read(self) -> Definition:
        return {**self.waits.read(), self.key: self.rows.read((self.key,)), **self.options.read(())}
