"""Projects: what each may use, and its members."""

from typing import Any

from django import forms
from django.contrib.auth.models import Group, User
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from scheduler_site import operations
from scheduler_site.admin.buttons import button
from scheduler_site.admin.manage import editing, lists
from scheduler_site.admin.manage.roles import permissions_of
from scheduler_site.admin.pages import go_to
from scheduler_site.definitions.sections.projects import ProjectForm
from scheduler_site.operations.projects import delete_projects, why_it_stays
from servers.models import Server
from tasks import access
from tasks.errors import Refused
from tasks.models import Permission, Project, Role
from tasks.models.project import DEFAULT_PROJECT, is_administrator


class GrantsForm(ProjectForm):
    servers = editing.TickedField(Server.objects.only("name"), gettext_lazy("Servers"))

    class Meta(ProjectForm.Meta):
        fields = (*ProjectForm.Meta.fields, "servers")  # type: ignore[assignment]

    field_order = (
        *("name", "description", "unrestricted", "servers"),
        *("datasources", "properties", "maintains"),
    )


class MemberForm(forms.Form):
    member = forms.ChoiceField(label=gettext_lazy("User or group"))
    role = forms.ModelChoiceField(Role.objects.all(), label=gettext_lazy("Role"), empty_label=None)

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        users = User.objects.filter(is_active=True).order_by("username")
        field = self.fields["member"]
        assert isinstance(field, forms.ChoiceField)
        field.choices = [
            ("", _("Choose one")),
            (
                _("Groups"),
                [(f"group_id {it.pk}", it.name) for it in Group.objects.order_by("name")],
            ),
            (_("Users"), [(f"user_id {it.pk}", it.username) for it in users]),
        ]
        lines = (f"{role}: {permissions_of(role)}." for role in Role.objects.all())
        self.legend = "\n".join(lines)


def _managed(request: HttpRequest) -> QuerySet[Project]:
    return access.projects_where(request.user, Permission.MANAGE_MEMBERS)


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
    if not (administrator or _managed(request).exists()):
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
        _managed(request),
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
    project, context = Project(), {}
    if pk is not None:
        project = get_object_or_404(_managed(request), pk=pk)
        context = {
            "project": project,
            "grants": _grants(project),
            "members": project.memberships.select_related("user", "group", "role").order_by("pk"),
            "reports": project.default_reports.prefetch_related("users"),
        }
    title = project.name or _("New project")
    form = GrantsForm(editing.posted(request), instance=project)
    form.fields["name"].disabled = project.name == DEFAULT_PROJECT
    editing.shorten(form, ["description"])
    as_administrator = _("For those who edit here, this amounts to an administrator's rights.")
    names = _("Names, separated by commas. A * stands for any text.")
    editing.explain(
        form,
        unrestricted=_("The grants below then do not matter. ") + as_administrator,
        worker_host=_("To run code and read folders there. ") + as_administrator,
        own_database=as_administrator,
        **dict.fromkeys(["datasources", "properties", "maintains"], names),
    )
    if editing.succeeds(form, lambda: operations.save_form(request.user, form)):
        return editing.saved(request, project, "admin:project", project.pk)
    within = (_("Projects"), "admin:projects")
    return editing.form_page(request, form, title, within, "manage/project.html", **context)


def add_member(request: HttpRequest, pk: int) -> HttpResponse:
    project = get_object_or_404(_managed(request), pk=pk)
    form = MemberForm(editing.posted(request))
    back = reverse("admin:project", args=[pk])

    def save() -> None:
        column, member_id = form.cleaned_data["member"].split()
        member, role = {column: member_id}, form.cleaned_data["role"]
        with operations.editing_members(request.user, project):
            project.memberships.filter(**member).delete()
            project.memberships.create(role=role, **member)
            _keep_own_right(request, project)

    if editing.succeeds(form, save):
        return go_to(request, back)
    return editing.ask(
        request,
        "manage/ask.html",
        back,
        form=form,
        title=_("Give a role in %s") % project,
        intro=_("It replaces the role that they hold here.") + f"\n\n{form.legend}",
        submit=_("Give the role"),
    )


@button
def remove_member(request: HttpRequest, pk: int, member: int) -> str:
    project = get_object_or_404(_managed(request), pk=pk)
    with operations.editing_members(request.user, project):
        get_object_or_404(project.memberships.all(), pk=member).delete()
        _keep_own_right(request, project)
    return reverse("admin:project", args=[pk])


def _keep_own_right(request: HttpRequest, project: Project) -> None:
    if not access.may(request.user, Permission.MANAGE_MEMBERS, project.pk):
        raise Refused(_("You would lose your own right to manage members. Ask another owner."))


def delete(request: HttpRequest) -> HttpResponse:
    return editing.deletion(
        request,
        Project.objects.all(),
        "admin:projects",
        lambda projects: delete_projects(request.user, projects),
        why_it_stays,
    )
