"""Projects: their list, and what each may use."""

from datetime import time
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from scheduler_site import operations
from scheduler_site.admin.manage import deleting, editing, lists
from scheduler_site.admin.manage.day_start_effect import DayStartEffect, effect_of_day_start
from scheduler_site.admin.manage.fields import TickedField, explain, shorten
from scheduler_site.admin.manage.members import managed_projects
from scheduler_site.definitions.sections.projects import ProjectForm
from servers.models import Server
from tasks import access
from tasks.models import Project
from tasks.models.project import DEFAULT_PROJECT, is_administrator


class GrantsForm(ProjectForm):
    servers = TickedField(Server.objects.only("name"), gettext_lazy("Servers"))

    class Meta(ProjectForm.Meta):
        fields = (*ProjectForm.Meta.fields, "servers")  # type: ignore[assignment]

    field_order = (
        *("name", "description", "day_starts", "unrestricted", "servers"),
        *("datasources", "properties", "maintains"),
    )


def _grants(project: Project) -> list[tuple[str, str]]:
    if project.unrestricted:
        return [(_("May use"), _("Everything, including the worker's host and Dueline's database"))]
    return [
        (_("Servers"), ", ".join(project.servers.values_list("name", flat=True))),
        (_("Datasources"), ", ".join(project.datasources)),
        (_("Properties"), ", ".join(project.properties)),
        (_("Maintains"), ", ".join(project.maintains)),
        (_("The worker's own host"), _("Yes") if project.worker_host else ""),
        (_("Dueline's own database"), _("Yes") if project.own_database else ""),
    ]


def _grants_in_short(project: Project) -> str:
    if project.unrestricted:
        return _("Everything")
    return "; ".join(f"{kind}: {what}" for kind, what in _grants(project) if what) or _("Nothing")


def project_list(request: HttpRequest) -> HttpResponse:
    administrator = is_administrator(request.user)
    if not (administrator or managed_projects(request).exists()):
        raise PermissionDenied(_("You manage the members of no project."))
    columns = {
        _("Project"): lambda project: lists.link("admin:project", project),
        _("Tasks"): lambda project: str(project.tasks.count()),
        _("Members"): lambda project: lists.names(
            project.memberships.select_related("user", "group", "role")
        ),
        _("May use"): _grants_in_short,
    }
    return lists.list_page(
        request,
        managed_projects(request),
        columns,
        ["name", "description"],
        title=_("Projects"),
        empty=_("Add a project to hold tasks."),
        add=administrator and (_("New project"), "admin:add_project"),
        delete=administrator and "admin:delete_projects",
    )


def project_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    if request.method == "POST":
        access.require_administrator(request.user)
    project = Project()
    context: dict[str, Any] = {}
    if pk is not None:
        project = get_object_or_404(managed_projects(request), pk=pk)
        context = {
            "project": project,
            "grants": _grants(project),
            "members": project.memberships.select_related("user", "group", "role").order_by("pk"),
            "reports": project.default_reports.prefetch_related("users"),
        }
    title = project.name or _("New project")
    form = GrantsForm(editing.posted(request), instance=project)
    form.fields["name"].disabled = project.name == DEFAULT_PROJECT
    shorten(form, ["description"])
    as_administrator = _("For those who edit here, this amounts to an administrator's rights.")
    names = _("Names, separated by commas. A * stands for any text.")
    explain(
        form,
        unrestricted=_("The grants below then do not matter. ") + as_administrator,
        worker_host=_("To run code and read folders there. ") + as_administrator,
        own_database=as_administrator,
        **dict.fromkeys(["datasources", "properties", "maintains"], names),
    )
    context["effect"] = effect = _unseen_effect(request, project)
    if effect:
        context["submit"] = _("Save, and change the dates")

    def save() -> None:
        if not effect:
            operations.save_form(request.user, form)

    if editing.saves(form, save) and not effect:
        return editing.saved(request, project, "admin:project", project.pk)
    within = (_("Projects"), "admin:projects")
    return editing.form_page(request, form, title, within, "manage/project.html", **context)


def _unseen_effect(request: HttpRequest, project: Project) -> DayStartEffect | None:
    """What the posted `day_starts` would change, unless the page has already shown that."""
    if request.method != "POST" or project.pk is None:
        return None
    try:
        starts = ProjectForm.base_fields["day_starts"].clean(request.POST.get("day_starts"))
    except ValidationError:
        return None
    if request.POST.get("previewed") == (starts or time.min).isoformat():
        return None
    return effect_of_day_start(project, starts)


def delete(request: HttpRequest) -> HttpResponse:
    return deleting.deletion(
        request,
        Project.objects.all(),
        "admin:projects",
        lambda projects: operations.delete_projects(request.user, projects),
        operations.why_it_stays,
    )
