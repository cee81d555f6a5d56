"""What a task waits for: other tasks, files, and groups of which one is enough."""

from functools import partial
from itertools import chain

from django import forms
from django.utils.translation import gettext as _

from scheduler_site.admin.wizard.editing import Editing, Rows, RowStart
from scheduler_site.admin.wizard.widgets import suggesting
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.parsing.errors import Path
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.batch_forms import FileWaitForm, TaskWaitForm
from scheduler_site.definitions.task.task_forms import WaitOptionsForm


class TaskWaitRow:
    template = "wizard/rows/task_wait.html"

    def __init__(self, editing: Editing, prefix: str, stored: Definition) -> None:
        self.prefix = prefix
        self.fields = editing.section(prefix, fields_of(TaskWaitForm), stored)
        self.fields["task"].widget = suggesting("tasks", _("Type to search"))
        self.has_extras = bool(stored.keys() & {"if_not_due", "count"})

    def read(self, path: Path) -> Definition | None:
        entry = self.fields.read_changed(path)
        return {"task": ""} | entry if entry else None


class FileWaitRow:
    template = "wizard/rows/file_wait.html"

    def __init__(self, editing: Editing, prefix: str, stored: Definition) -> None:
        self.prefix = prefix
        server = forms.CharField(label=_("Where"), required=False, widget=forms.Select)
        self.fields = editing.section(prefix, fields_of(FileWaitForm) | {"server": server}, stored)
        self.fields["server"].offer = lambda: editing.file_servers

    def read(self, path: Path) -> Definition | None:
        entry = self.fields.read_changed(path)
        return {"file": ""} | entry if entry else None


class AnyWaitRow:
    template = "wizard/rows/any_wait.html"

    def __init__(self, editing: Editing, prefix: str, stored: Definition) -> None:
        self.prefix = prefix
        make = partial(_row, kinds=("task", "file"))
        self.rows = Rows(editing, f"{prefix}-any", make, stored.get("any"))

    def read(self, path: Path) -> Definition | None:
        entries = self.rows.read((*path, "any"))
        return {"any": entries} if entries else None


WaitRow = TaskWaitRow | FileWaitRow | AnyWaitRow
_ROWS: dict[str, type[WaitRow]] = {"task": TaskWaitRow, "file": FileWaitRow, "any": AnyWaitRow}


def _row(editing: Editing, start: RowStart, kinds: tuple[str, ...] = tuple(_ROWS)) -> WaitRow:
    stored = {"task": start.stored} if isinstance(start.stored, str) else start.stored or {}
    posted = editing.posted.get(start.prefix, "") if editing.posted else start.choice
    kind = next((kind for kind in kinds if kind in (stored or [posted])), "task")
    return _ROWS[kind](editing, start.prefix, stored)


class Waits:
    key = "waits_for"

    def __init__(self, editing: Editing) -> None:
        stored = editing.own.get(self.key, [])
        self.rows = Rows(editing, self.key, _row, stored)
        until = {"wait_until": fields_of(WaitOptionsForm)["wait_until"]}
        self.options = editing.section("", until, editing.own)
        self.options["wait_until"].widget = forms.TextInput(
            {"placeholder": _("Such as 05:00 or 2h")}
        )
        has_hidden = bool(editing.source and len(editing.source.waits) > len(stored))
        #: Waits for tasks that the user may not view stay in an edit, but are not copied.
        self.keeps_hidden = has_hidden and not editing.original
        self.loses_hidden = has_hidden and not self.keeps_hidden

    @property
    def awaited(self) -> set[str]:
        """The names of the tasks that the page now waits for."""
        groups = (row.rows for row in self.rows if isinstance(row, AnyWaitRow))
        rows = chain(self.rows, *groups)
        return {row.fields["task"].current.strip() for row in rows if isinstance(row, TaskWaitRow)}

    def read(self) -> Definition:
        # The page hides `wait_until` while there is nothing to wait for.
        limit = self.options.read(()) if self.rows or self.keeps_hidden else {}
        return {self.key: self.rows.read((self.key,)), **limit}
