"""`projects`, with their grants, members and default reports."""

from datetime import time

from django import forms
from django.contrib.auth.models import Group, User
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from reports.rules import SECRET_KEYS, replace_reports, stored_rules, without_secrets
from scheduler_site.definitions.parsing.cleaning import clean_fields
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.fields import NamesField, TimeOfDayField, validate_one_line
from scheduler_site.definitions.parsing.shapes import (
    Definition,
    entries,
    mapping,
    name_at,
    nearest,
    quoted,
)
from scheduler_site.definitions.saving.day_changes import after_project_changed
from scheduler_site.definitions.saving.released_workers import why_it_must_wait
from scheduler_site.definitions.sections.base import Row, Section, not_default, unless_given
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.reading import read_reports
from servers.models import Server
from tasks.models import Membership, Project, Role

#: ("user" or "group", its name, the role's name)
Member = tuple[str, str, str]

_PATTERNS = gettext_lazy("Names, in which * stands for any text.")


class ProjectForm(forms.ModelForm[Project]):
    day_starts = TimeOfDayField(
        label=gettext_lazy("Day starts"),
        required=False,
        help_text=gettext_lazy("Earlier times belong to the day before. Empty for midnight."),
    )
    datasources = NamesField(label=gettext_lazy("Datasources"), required=False, help_text=_PATTERNS)
    properties = NamesField(label=gettext_lazy("Properties"), required=False, help_text=_PATTERNS)
    maintains = NamesField(label=gettext_lazy("Maintains"), required=False, help_text=_PATTERNS)

    class Meta:
        model = Project
        fields = (
            *("name", "description", "day_starts", "unrestricted", "worker_host", "own_database"),
            *("datasources", "properties", "maintains"),
        )

    def clean_day_starts(self) -> time | None:
        starts: time | None = self.cleaned_data["day_starts"]
        if starts not in (None, self.instance.day_starts) and (refusal := why_it_must_wait()):
            raise forms.ValidationError(refusal)
        return starts

    def clean_name(self) -> str:
        validate_one_line(self.cleaned_data["name"])
        return str(self.cleaned_data["name"])


class _ServersForm(forms.Form):
    servers = NamesField(required=False)


class Projects(Section[Project]):
    key, noun, model = "projects", "project", Project
    keys = (*ProjectForm.Meta.fields, "servers", "members", "reports")

    def load(self, instance: Project) -> Row[Project]:
        members = instance.memberships.values_list("user__username", "group__name", "role__name")
        parts = {
            "servers": set(instance.servers.values_list("name", flat=True)),
            "members": {
                ("user" if user else "group", user or group, role) for user, group, role in members
            },
            "reports": stored_rules([instance]).get(instance, []),
        }
        return Row(instance, parts)

    def definition(self, row: Row[Project]) -> Definition:
        lists = {
            "servers": sorted(row.parts["servers"]),
            "members": [
                {kind: name, "role": role} for kind, name, role in sorted(row.parts["members"])
            ],
            "reports": [without_secrets(rule) for rule in row.parts["reports"]],
        }
        shown = not_default(row.instance, ProjectForm.Meta.fields)
        if "day_starts" in shown:
            shown["day_starts"] = TimeOfDayField().prepare_value(shown["day_starts"])
        return shown | {key: items for key, items in lists.items() if items}

    def secrets(self, row: Row[Project]) -> dict[str, str]:
        rules = enumerate(row.parts["reports"])
        return {f"reports.{index}.url": rule["url"] for index, rule in rules if "url" in rule}

    def may_compare(self, data: Definition, stored: Row[Project], names: LookupContext) -> bool:
        return stored.instance in names.editable and not any(
            isinstance(report, dict) and report.keys() & SECRET_KEYS
            for report, _here in entries(data, "reports", ErrorPath())
        )

    def read(
        self, data: Definition, stored: Row[Project] | None, names: LookupContext, place: ErrorPath
    ) -> Row[Project] | None:
        project = self.filled(
            ProjectForm, unless_given(data, "unrestricted", stored), stored, place
        )
        if project is None:
            return None
        servers = set(clean_fields(_ServersForm, data, place).get("servers", ()))
        for name in sorted(servers - names.servers.keys()):
            place.at("servers").refuse(_("There is no server named %s.") % quoted(name))
        names.projects[project.name], names.server_grants[project.name] = project, servers
        members = (
            stored.parts["members"]
            if stored and "members" not in data
            else _members(data, names, place)
        )
        reports = read_reports(
            data, project, stored.parts["reports"] if stored else [], names, place
        )
        return Row(project, {"servers": servers, "members": members, "reports": reports})

    def write(self, row: Row[Project], stored: Row[Project] | None) -> None:
        project = row.instance
        project.save()
        if stored:
            after_project_changed(stored.instance, project)
        project.servers.set(Server.objects.filter(name__in=row.parts["servers"]))
        if not stored or row.parts["members"] != stored.parts["members"]:
            ids = {
                "user": dict(User.objects.values_list("username", "pk")),
                "group": dict(Group.objects.values_list("name", "pk")),
            }
            roles = dict(Role.objects.values_list("name", "pk"))
            project.memberships.all().delete()
            Membership.objects.bulk_create(
                Membership(project=project, role_id=roles[role], **{f"{kind}_id": ids[kind][name]})
                for kind, name, role in sorted(row.parts["members"])
            )
        if not stored or row.parts["reports"] != stored.parts["reports"]:
            replace_reports({project: row.parts["reports"]})


def _members(data: Definition, names: LookupContext, place: ErrorPath) -> set[Member]:
    roles = list(Role.objects.values_list("name", flat=True))
    known = {"user": names.users, "group": set(Group.objects.values_list("name", flat=True))}
    members = set()
    for entry, here in entries(data, "members", place):
        given = mapping(entry, ("user", "group", "role"), here)
        if given is None:
            continue
        if ("user" in given) == ("group" in given):
            here.refuse(_("Give either a user or a group."))
            continue
        kind = "user" if "user" in given else "group"
        name, role = name_at(given, kind, here), name_at(given, "role", here)
        if name not in known[kind]:
            here.at(kind).refuse(_("There is none named %s.") % quoted(name))
        if role not in roles:
            here.at("role").refuse(
                f"{_('There is no role %s.') % quoted(role)} {nearest(role, roles)}"
            )
        members.add((kind, name, role))
    return members
