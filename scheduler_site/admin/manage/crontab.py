"""Importing a crontab, after a preview."""

from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from calendars.rules import clean_rule, describe
from calendars.zones import parse_zone
from scheduler_site.admin.manage import editing
from scheduler_site.admin.pages import go_to, page
from scheduler_site.admin.refusals import succeeds
from scheduler_site.definitions.apply import apply_document
from scheduler_site.definitions.crontab import read_crontab
from scheduler_site.definitions.errors import DefinitionError
from servers.models import Server
from tasks import access
from tasks.models import Permission, Project, Task
from tasks.models.project import DEFAULT_PROJECT, Actor

JOBS_SHOWN = 500


class CrontabForm(forms.Form):
    crontab = forms.CharField(
        label=gettext_lazy("Crontab"),
        help_text=gettext_lazy("Paste what crontab -l prints."),
        strip=False,
        widget=forms.Textarea({"rows": 12, "wrap": "off", "spellcheck": "false"}),
    )
    system = forms.BooleanField(
        label=gettext_lazy("It has a user column, like /etc/crontab"), required=False
    )

    def __init__(self, data: Any, projects: QuerySet[Project]) -> None:
        super().__init__(data)
        servers = Server.objects.only("name")
        if not projects.filter(unrestricted=True).exists():
            servers = servers.filter(projects__in=projects).distinct()
        self.fields["project"] = forms.ModelChoiceField(
            projects,
            label=_("Project"),
            empty_label=None,
            initial=projects.filter(name=DEFAULT_PROJECT).first(),
        )
        for name, kind, label, blank in [
            ("server", Server.Type.SSH, _("Run on"), _("The worker's own host")),
            ("mail_server", Server.Type.SMTP, _("Mail server for MAILTO"), _("None")),
        ]:
            self.fields[name] = forms.ModelChoiceField(
                servers.filter(type=kind), label=label, empty_label=blank, required=False
            )

    @property
    def digest(self) -> str:
        """Tells whether what is sent is what was previewed."""
        return sha256(repr(self.cleaned_data).encode()).hexdigest()


@dataclass
class _Import:
    user: Actor
    new: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def run(self, data: dict[str, Any], dry_run: bool) -> None:
        server, mail_server = (data[key] and data[key].name for key in ("server", "mail_server"))
        document, self.notes = read_crontab(data["crontab"], data["system"], server, mail_server)
        # Applying one again would deactivate it and undo every edit since.
        known = set(Task.objects.visible_to(self.user).values_list("name", flat=True))
        for task in document["tasks"]:
            if task["name"] in known:
                self.notes.append(_("%s was imported before, and stays as it is.") % task["name"])
            else:
                self.new.append(task | {"project": data["project"].name})
        try:
            applied = apply_document(document | {"tasks": self.new}, self.user, dry_run)
        except DefinitionError as error:
            texts = [self._named(it.path, it.message) for it in error.problems]
            raise ValidationError(texts) from None
        except PermissionDenied as error:
            raise ValidationError(str(error)) from None
        self.notes += [self._named(it.path, it.message) for it in applied.notes]

    def _named(self, path: tuple[str | int, ...], message: str) -> str:
        if len(path) > 1 and isinstance(path[1], int):
            return f"{self.new[path[1]]['name']}: {message}"
        return message


def _row(task: dict[str, Any]) -> tuple[str, str, str]:
    rule = clean_rule(task["schedules"][0], parse_zone(task.get("time_zone", "UTC")))
    return task["name"], describe(rule), task["command"]


def import_crontab(request: HttpRequest) -> HttpResponse:
    projects = access.projects_where(request.user, Permission.EDIT)
    if not projects.exists():
        raise PermissionDenied(_("You may create tasks in no project."))
    form = CrontabForm(editing.posted(request), projects)
    context = {"title": _("Import a crontab"), "form": form, "submit": _("Preview")}
    confirmed = form.is_valid() and request.POST.get("previewed") == form.digest
    plan = _Import(request.user)
    if not succeeds(form, lambda: plan.run(form.cleaned_data, dry_run=not confirmed)):
        return page(request, "manage/crontab.html", context)
    if confirmed:
        text = _(
            "Tasks imported: %d. They are inactive: activate each once cron no longer runs it."
        )
        messages.success(request, text % len(plan.new))
        return go_to(request, reverse("admin:tasks"))
    preview = {
        "digest": form.digest,
        "count": len(plan.new),
        "jobs": [_row(task) for task in plan.new[:JOBS_SHOWN]],
        "notes": plan.notes,
    }
    return page(request, "manage/crontab.html", context | preview)
