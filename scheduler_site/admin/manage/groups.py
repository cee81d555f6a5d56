"""Groups of users."""

from django import forms
from django.contrib.auth.models import Group, User
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from scheduler_site import operations
from scheduler_site.admin.manage import editing, lists
from scheduler_site.admin.manage.accounts import roles_in_words
from scheduler_site.admin.manage.fields import TickedField


class GroupForm(forms.ModelForm[Group]):
    user_set = TickedField(User.objects.order_by("username"), gettext_lazy("Members"))

    class Meta:
        model = Group
        fields = ("name",)


def group_list(request: HttpRequest) -> HttpResponse:
    columns = {
        _("Group"): lambda group: lists.link("admin:group", group),
        _("Members"): lambda group: lists.names(group.user_set.order_by("username")),
        _("Roles"): lambda group: roles_in_words(group.membership_set.all()),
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
        with operations.changing(request.user, group):
            form.save().user_set.set(form.cleaned_data["user_set"])

    if editing.saves(form, save):
        return editing.saved(request, group, "admin:groups")
    return editing.form_page(request, form, title, (_("Groups"), "admin:groups"))
