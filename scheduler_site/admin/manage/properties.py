"""Properties."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from scheduler_site.admin.manage import deleting, editing, lists, named_entries
from scheduler_site.admin.manage.fields import explain
from scheduler_site.admin.parts.masked_lines import (
    NO_TYPING_AIDS,
    MaskedLines,
    without_stray_line_break,
)
from scheduler_site.definitions.sections.properties import PropertyForm
from scheduler_site.templatetags.screens import badge
from servers.secret_inputs import KEPT
from tasks.models import Property


def _value(row: Property) -> str:
    if row.file:
        return format_html("{} {}", badge(_("Secret file"), "plain", "lock"), lists.code(row.file))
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
    title, stored_value = row.key or _("New property"), row.value
    used_by = named_entries.used_by(row)
    form = PropertyForm(editing.posted(request), instance=row)
    explain(
        form,
        value=_("Stored. Leave it blank to keep it.") if row.secret and row.value else "",
        file=_(
            "In place of a value: the path of a file on the workers' hosts. It is read at each "
            "use, and its text is secret and never stored."
        ),
        secret=_("Never shown again, and masked in output."),
    )
    is_hidden = row.secret or form["secret"].value() or f"value{KEPT}" in form.data
    form.fields["value"].widget = (
        MaskedLines() if is_hidden else forms.Textarea({"rows": 1, **NO_TYPING_AIDS})
    )

    def save() -> None:
        typed = row.value.replace("\r\n", "\n")
        is_untouched = typed == stored_value.replace("\r\n", "\n")
        row.value = stored_value if is_untouched else without_stray_line_break(typed)
        named_entries.save(request, form)

    if editing.saves(form, save):
        return editing.saved(request, row, "admin:properties")
    within = (_("Properties"), "admin:properties")
    return editing.form_page(request, form, title, within, "manage/property.html", used_by=used_by)


def delete(request: HttpRequest) -> HttpResponse:
    return deleting.entry_deletion(request, Property, "admin:properties")
