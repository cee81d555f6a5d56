"""The first step: the name, what the task does, its conditions and its options."""

from django import forms
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from calendars.durations import format_seconds
from scheduler_site.admin.wizard import offers
from scheduler_site.admin.wizard.approval import ApprovalSettings
from scheduler_site.admin.wizard.conditions import Conditions
from scheduler_site.admin.wizard.controls import Control
from scheduler_site.admin.wizard.editing import Editing
from scheduler_site.admin.wizard.fan_out import FanOutSettings
from scheduler_site.admin.wizard.pools import Shares
from scheduler_site.admin.wizard.widgets import one_line_or_more
from scheduler_site.admin.wizard.work import Work
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.task_forms import BasicsForm, OptionsForm
from scheduler_site.definitions.task.visibility import HIDDEN
from tasks import access
from tasks.models import Permission, SystemSettings

#: Options that are named here stand under these headings, and all others under a last one.
_HEADINGS = [
    (
        gettext_lazy("Time and retries"),
        ("timeout", "expected", "retries", "retry_delay", "repeatable"),
    ),
    (gettext_lazy("Beside other tasks"), ("overlap", "locks", "priority")),
    (gettext_lazy("When it is late or keeps failing"), ("late_after", "deadline", "pause_after")),
    (gettext_lazy("History"), ("keep", "log")),
]
#: Options that have a place of their own.
_APART = ("uses", "outputs")


class Basics:
    key = "basics"
    title = gettext_lazy("Basic information")

    def __init__(self, editing: Editing) -> None:
        self.editing = editing
        projects = access.projects_where(editing.user, Permission.EDIT)
        names = offers.named(projects.values_list("name", flat=True))
        self.has_several_projects = len(names) > 1
        project = {"project": forms.ChoiceField(label=_("Project"), choices=names)}
        stored = editing.own | {"project": editing.project.name}
        self.fields = editing.section("", fields_of(BasicsForm) | project, stored)
        self.fields["description"].widget = one_line_or_more()
        is_hidden = editing.task and editing.stored.get(editing.task.type) == HIDDEN
        self.work = None if is_hidden else Work(editing)
        self.only_if = Conditions(editing, "only_if", "precondition")
        self.preconditions = Conditions(editing, "preconditions", "precondition")
        self.postconditions = Conditions(editing, "postconditions", "postcondition")
        self.fan_out = FanOutSettings(editing)
        self.shares = Shares(editing)
        self.approval = ApprovalSettings(editing)
        options = {key: each for key, each in fields_of(OptionsForm).items() if key not in _APART}
        self.options = editing.section("", options, editing.own)
        system = SystemSettings.load()
        defaults = {"timeout": format_seconds(system.timeout), "keep": system.keep, "retries": 0}
        for key, default in defaults.items():
            self.options[key].widget = forms.TextInput({"placeholder": default})

    @property
    def option_groups(self) -> list[tuple[object, list[Control]]]:
        rest = dict(self.options)
        groups = [(heading, [rest.pop(key) for key in keys]) for heading, keys in _HEADINGS]
        return [*groups, (_("Where and as whom"), list(rest.values()))]

    def read(self) -> Definition:
        return {
            **self.fields.read(()),
            **self.only_if.read(),
            **self.preconditions.read(),
            **self.postconditions.read(),
            **self.fan_out.read(),
            **self.shares.read(),
            **self.approval.read(),
            **self.options.read(()),
        }

    def read_work(self) -> Definition:
        if self.work:
            return self.work.read()
        stored = self.editing.stored
        return {key: value for key, value in stored.items() if key == "server" or value == HIDDEN}
