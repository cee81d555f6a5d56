"""What a task does: its type, with that type's own fields."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

from django import forms
from django.utils.translation import gettext as _

from dueline import Action
from scheduler_site.admin.wizard import offers
from scheduler_site.admin.wizard.controls import Control, Options
from scheduler_site.admin.wizard.dependencies import MemberRow
from scheduler_site.admin.wizard.editing import Editing, Rows
from scheduler_site.definitions.parsing.cleaning import fields_of
from scheduler_site.definitions.parsing.shapes import Definition
from scheduler_site.definitions.task.part_forms import GroupForm
from tasks import plugins
from tasks.actions.maintains.catalog import Catalog
from tasks.models.task import GROUP

_FIRST_TYPES = ("command", "script", "maintain", "http", "transfer", GROUP)


def settings_of(fields: Mapping[str, forms.Field], value: Any) -> Definition:
    """A bare value in a definition stands for the first field."""
    return dict(value) if isinstance(value, dict) else dict(zip(fields, [value], strict=False))


class ActionSettings:
    template = "wizard/action.html"

    def __init__(self, editing: Editing, key: str, action: Action) -> None:
        self.editing, self.key, self.action = editing, key, action
        self.label, self.description = action.label, action.description
        fields = fields_of(action.form)
        stored = editing.stored if key in editing.stored else {}
        own = {name: field for name, field in fields.items() if name not in action.inline_fields}
        inline = {name: fields[name] for name in action.inline_fields}
        self.own = editing.section(f"work-{key}", own, settings_of(own, stored.get(key)))
        self.inline = editing.section(f"work-{key}", inline, stored)
        secrets = editing.source.config_secrets if editing.source and stored else {}
        for name in action.secret_fields:
            editing.hide_secret((self.own | self.inline)[name], secrets.get(name, ""))
        server = forms.CharField(label=_("Runs on"), required=False, widget=forms.Select)
        self.host = editing.section(
            f"host-{key}", {"server": server} if action.server_types else {}, stored
        )
        for control in self.host.values():
            control.offer = self._servers
        for name, types in action.server_fields.items():
            picker = (self.own | self.inline)[name]
            picker.widget, picker.offer = forms.Select(), partial(self._servers, types)

    def _servers(self, types: tuple[str, ...] = ()) -> Options:
        project = self.editing.project
        without = (
            offers.own_host(project) if self.action.needs_host_grant else _("Dueline's worker")
        )
        return offers.servers(project, types or self.action.server_types, without)

    def read(self) -> Definition:
        self.editing.places[self.key,] = next((each.name for each in self.own.values()), "type")
        own = self.own.read((self.key,), keep_blanks=True)
        return {self.key: own, **self.inline.read((), keep_blanks=True), **self.host.read(())}


class MaintainSettings(ActionSettings):
    template = "wizard/maintain.html"

    def __init__(self, editing: Editing, key: str, action: Action) -> None:
        super().__init__(editing, key, action)
        self._picker = (self.own | self.inline)[action.maintain_name_field]
        self._picker.widget, self._picker.offer = forms.Select(), self._names

    @cached_property
    def catalog(self) -> Catalog | None:
        """Listing can be slow, so the page asks for it once it is drawn, and only for this type."""
        posted = self.editing.posted
        if posted is None or posted.get("type") != self.key:
            return None
        server = self.host["server"].current if self.host else ""
        return offers.maintains(self.editing.user, self.editing.project, server)

    @property
    def chosen(self) -> Any:
        return self.catalog and self.catalog.maintains.get(self._picker.current)

    def _names(self) -> Options:
        return [
            ("", _("Choose a maintain")),
            *offers.named(self.catalog.maintains if self.catalog else ()),
        ]


class GroupSettings:
    template = "wizard/group.html"
    key = GROUP

    def __init__(self, editing: Editing) -> None:
        self.label = _("Group")
        self.description = _("Other tasks, run as one: one after another, or all at once.")
        stored = editing.stored.get(GROUP, {})
        self.own = editing.section(f"work-{GROUP}", fields_of(GroupForm), stored)
        self.own["mode"].show_as_chips()
        self.members = Rows(
            editing, "members", MemberRow, stored.get("members"), blank_if_empty=True
        )

    def read(self) -> Definition:
        settings = self.own.read((GROUP,))
        return {GROUP: settings | {"members": self.members.read((GROUP, "members"))}}


class Work:
    def __init__(self, editing: Editing) -> None:
        types: dict[str, ActionSettings | GroupSettings] = {GROUP: GroupSettings(editing)}
        for key, action in plugins.actions().items():
            types[key] = (MaintainSettings if action.maintain_name_field else ActionSettings)(
                editing, key, action
            )
        order = dict.fromkeys([*_FIRST_TYPES, *sorted(types)])
        self.types = {key: types[key] for key in order if key in types}
        choice = forms.ChoiceField(
            label=_("Type"),
            choices=[(key, each.label) for key, each in self.types.items()],
            widget=forms.RadioSelect,
        )
        stored = next((key for key in self.types if key in editing.stored), None)
        default = None if editing.task else next(iter(self.types))
        self.type: Control = editing.section("", {"type": choice}, {"type": stored or default})[
            "type"
        ]

    @property
    def maintain(self) -> MaintainSettings | None:
        """The settings of the chosen type, if that runs a maintain."""
        chosen = self.types.get(self.type.current)
        return chosen if isinstance(chosen, MaintainSettings) else None

    def read(self) -> Definition:
        chosen = self.types.get(self.type.current)
        return chosen.read() if chosen else {}
