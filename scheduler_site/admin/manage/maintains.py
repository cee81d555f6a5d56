"""SQL maintains, and the list of those written in Python."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from scheduler_site.admin.manage import deleting, editing, lists, named_entries
from scheduler_site.admin.manage.fields import shorten
from tasks.actions.maintains import catalog, datasources
from tasks.actions.maintains.forms import SqlMaintainForm
from tasks.models import SqlMaintain


def maintain_list(request: HttpRequest) -> HttpResponse:
    known = catalog.available()
    columns = {
        _("Name"): lambda row: lists.link("admin:maintain", row),
        _("Description"): lambda row: row.description,
        _("Public"): lambda row: _("Yes") if row.public else _("No"),
    }
    return lists.list_page(
        request,
        SqlMaintain.objects.all(),
        columns,
        ["name", "description", "sql"],
        "manage/maintains.html",
        title=_("SQL maintains"),
        empty=_("Add SQL statements under a name, and tasks can run them on a datasource."),
        add=(_("New SQL maintain"), "admin:add_maintain"),
        delete="admin:delete_maintains",
        python=[each for each in known.maintains.values() if each.kind == "python"],
        problems=known.problems,
    )


def maintain_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    row = editing.stored_or_new(SqlMaintain, pk)
    title = row.name or _("New SQL maintain")
    used_by = named_entries.used_by(row)
    form = SqlMaintainForm(editing.posted(request), instance=row)
    shorten(form, ["description"])
    if editing.saves(form, lambda: named_entries.save(request, form)):
        return editing.saved(request, row, "admin:maintains")
    servers = datasources.stored_servers()
    others = [*datasources.aliases()[1:], *map(str, servers)]
    return editing.form_page(
        request,
        form,
        title,
        (_("SQL maintains"), "admin:maintains"),
        "manage/maintain.html",
        used_by=used_by,
        runs_on_own_database=datasources.is_own(datasources.DEFAULT),
        default_server=datasources.server_for(datasources.DEFAULT, servers),
        servers=servers,
        others=others if settings.DUELINE_MULTI_DATABASE else [],
        parameter=settings.DUELINE_DATABASE_PARAMETER,
    )


def delete(request: HttpRequest) -> HttpResponse:
    return deleting.entry_deletion(request, SqlMaintain, "admin:maintains")
