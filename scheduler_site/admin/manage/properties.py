"""Properties."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from scheduler_site import operations
from scheduler_site.admin.manage import deleting, editing, lists
from scheduler_site.admin.manage.fields import explain
from scheduler_site.definitions.sections.properties import PropertyForm
from scheduler_site.templatetags.screens import badge
from tasks.models import Property


def _value(row: Property) -> str:
    if row.secret:
        return badge(_("Secret"), "plain", "lock")
    return lists.code(Truncator(row.value).chars(120))


def property_list(request: HttpRequest) -> HttpResponse:
    columns = {
        _("Key"): lambda row: lists.link("admin:property", row),
        _("Value"): _value,
        _("Description"): lambda row: row.description,
    }
    return lists.list_page(
        request,
        Property.objects.all(),
        columns,
        ["key", "description"],
        title=_("Properties"),
        empty=_("Add a property to keep in one place a value that several tasks' parameters use."),
        add=(_("New property"), "admin:add_property"),
        delete="admin:delete_properties",
    )


def property_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    row = editing.stored_or_new(Property, pk)
    title = row.key or _("New property")
    form = PropertyForm(editing.posted(request), instance=row)
    is_hidden = row.secret or bool(form["secret"].value())
    if is_hidden:
        form.fields["value"].widget = forms.PasswordInput({"autocomplete": "new-password"})
    elif "\n" in row.value:
        form.fields["value"].widget = forms.Textarea({"rows": 6})
    explain(
        form,
        value=_("Stored. Leave it blank to keep it.") if row.secret else "",
        secret=_("Never shown again, and masked in output."),
    )

    def save() -> None:
        if form.data.get("value"):
            row.value = row.value.replace("\r\n", "\n")
        operations.save_form(request.user, form)

    if editing.saves(form, save):
        return editing.saved(request, row, "admin:properties")
    if is_hidden and form.data.get("value") and "value" not in form.errors:
        form.add_error("value", _("Enter it again: a secret is never sent back."))
    return editing.form_page(request, form, title, (_("Properties"), "admin:properties"))


def delete(request: HttpRequest) -> HttpResponse:
    return deleting.entry_deletion(
        request, Property, "admin:properties", _("A task that still reads %s will fail.")
    )
