"""Roles."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from scheduler_site import operations
from scheduler_site.admin.manage import deleting, editing, lists
from tasks.models import Permission, Project, Role


class RoleForm(forms.ModelForm[Role]):
    class Meta:
        model = Role
        fields = ("name", *(f"can_{permission}" for permission in Permission.values))
        help_texts = {
            "can_view": gettext_lazy("Without this, the other permissions give nothing."),
            "can_schedule": gettext_lazy("Change when a task runs, but not what it runs."),
            "can_edit": gettext_lazy("Create, change and delete tasks."),
            "can_manage_members": gettext_lazy("Give anyone any role in the project."),
        }


def permissions_of(role: Role) -> str:
    return ", ".join(str(it.label) for it in Permission if getattr(role, f"can_{it.value}"))


def role_list(request: HttpRequest) -> HttpResponse:
    columns = {
        _("Role"): lambda role: lists.link("admin:role", role),
        _("Permissions"): permissions_of,
        _("Held in"): lambda role: lists.names(
            Project.objects.filter(memberships__role=role).distinct()
        ),
    }
    return lists.list_page(
        request,
        Role.objects.all(),
        columns,
        ["name"],
        title=_("Roles"),
        intro=_("A user or a group is given a role on a project's page."),
        empty=_("Add a role, so that projects can have members."),
        add=(_("New role"), "admin:add_role"),
        delete="admin:delete_roles",
    )


def role_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    role = editing.stored_or_new(Role, pk)
    title = role.name or _("New role")
    form = RoleForm(editing.posted(request), instance=role)

    def save() -> None:
        with operations.changing(request.user, role):
            form.save()

    if editing.saves(form, save):
        return editing.saved(request, role, "admin:roles")
    return editing.form_page(request, form, title, (_("Roles"), "admin:roles"))


def delete(request: HttpRequest) -> HttpResponse:
    return deleting.deletion(
        request,
        Role.objects.all(),
        "admin:roles",
        lambda roles: operations.delete_roles(request.user, roles),
    )
