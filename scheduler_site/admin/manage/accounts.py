"""Users and groups."""

from typing import Any

from django import forms
from django.contrib.auth import password_validation, update_session_auth_hash
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from scheduler_site.admin.manage import deleting, editing, lists
from scheduler_site.admin.manage.fields import TickedField, explain
from scheduler_site.operations.accounts import changing, delete_accounts
from scheduler_site.templatetags.screens import ago
from tasks.models import Membership


class UserForm(forms.ModelForm[User]):
    new_password = forms.CharField(
        label=gettext_lazy("Password"),
        required=False,
        strip=False,
        max_length=1000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    groups = TickedField(Group.objects.order_by("name"), gettext_lazy("Groups"))
    field_order = ("username", "new_password")

    class Meta:
        model = User
        fields = (
            *("username", "first_name", "last_name", "email"),
            *("is_active", "is_superuser", "groups"),
        )
        labels = {"is_superuser": gettext_lazy("Administrator")}
        help_texts = {
            "username": gettext_lazy("Letters, digits and @ . + - _"),
            "email": gettext_lazy("Where reports to this user go."),
            "is_active": gettext_lazy("An inactive user cannot log in, and their tokens stop."),
            "is_superuser": gettext_lazy("May do everything, in every project."),
        }

    def clean_new_password(self) -> str:
        password: str = self.cleaned_data["new_password"]
        if password:
            named = User(username=self.cleaned_data.get("username", ""))
            password_validation.validate_password(password, named)
        return password


class GroupForm(forms.ModelForm[Group]):
    user_set = TickedField(User.objects.order_by("username"), gettext_lazy("Members"))

    class Meta:
        model = Group
        fields = ("name",)


def _roles(memberships: QuerySet[Membership]) -> str:
    held = memberships.values_list("role__name", "project__name").order_by("project__name")
    return lists.names(_("%(role)s in %(in)s") % {"role": role, "in": it} for role, it in held)


def user_list(request: HttpRequest) -> HttpResponse:
    columns = {
        _("User"): lambda user: lists.link("admin:user", user),
        _("Email"): lambda user: user.email,
        _("Roles"): lambda user: (
            _("Administrator") if user.is_superuser else _roles(user.membership_set.all())
        ),
        _("Groups"): lambda user: lists.names(user.groups.all()),
        _("Last login"): lambda user: ago(user.last_login),
        _("Status"): lambda user: lists.activity(user.is_active),
    }
    return lists.list_page(
        request,
        User.objects.order_by("username").prefetch_related("groups"),
        columns,
        ["username", "email", "first_name", "last_name"],
        title=_("Users"),
        intro=_("A user sees nothing until they, or a group of theirs, have a role in a project."),
        empty=_("Add a user, then give them a role in a project."),
        add=(_("New user"), "admin:add_user"),
        delete="admin:delete_users",
    )


def user_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    account = editing.stored_or_new(User, pk)
    title = account.username or _("New user")
    form = UserForm(editing.posted(request), instance=account)
    only_sso = _("Left blank, they can log in only by single sign-on.")
    explain(form, new_password=_("Left blank, it stays as it is.") if pk else only_sso)

    def save() -> None:
        if password := form.cleaned_data["new_password"]:
            account.set_password(password)
        elif pk is None:
            account.set_unusable_password()
        with changing(request.user, account):
            form.save()
        if password and account == request.user:
            update_session_auth_hash(request, account)

    if editing.saves(form, save):
        return editing.saved(request, account, "admin:users")
    return editing.form_page(request, form, title, (_("Users"), "admin:users"))


def group_list(request: HttpRequest) -> HttpResponse:
    columns = {
        _("Group"): lambda group: lists.link("admin:group", group),
        _("Members"): lambda group: lists.names(group.user_set.order_by("username")),
        _("Roles"): lambda group: _roles(group.membership_set.all()),
    }
    return lists.list_page(
        request,
        Group.objects.order_by("name"),
        columns,
        ["name"],
        title=_("Groups"),
        empty=_("Add a group to give several users a role at once."),
        add=(_("New group"), "admin:add_group"),
        delete="admin:delete_groups",
    )


def group_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    group = editing.stored_or_new(Group, pk)
    title = group.name or _("New group")
    initial = {"user_set": group.user_set.all()} if pk else {}
    form = GroupForm(editing.posted(request), instance=group, initial=initial)

    def save() -> None:
        with changing(request.user, group):
            form.save().user_set.set(form.cleaned_data["user_set"])

    if editing.saves(form, save):
        return editing.saved(request, group, "admin:groups")
    return editing.form_page(request, form, title, (_("Groups"), "admin:groups"))


def delete(request: HttpRequest, model: Any, list_view: str) -> HttpResponse:
    def lost_roles(account: User | Group) -> str:
        roles = _roles(account.membership_set.all())
        return roles and _("%(name)s holds: %(roles)s.") % {"name": account, "roles": roles}

    return deleting.deletion(
        request,
        model.objects.all(),
        list_view,
        lambda accounts: delete_accounts(request.user, accounts),
        lost_roles,
    )
