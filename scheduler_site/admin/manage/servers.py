"""Servers: their list and their form."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext as _

from scheduler_site import operations
from scheduler_site.admin.manage import connections, deleting, editing, lists
from scheduler_site.admin.manage.fields import explain, shorten, show_by_type
from scheduler_site.admin.parts.buttons import button
from scheduler_site.templatetags.screens import badge
from servers.forms import (
    FIELDS_BY_TYPE,
    FORM_FIELDS_BY_TYPE,
    ServerPageForm,
    lacks_login,
    usual_port,
)
from servers.host_keys import fingerprint_of
from servers.models import MaintenanceWindow, Server
from tasks.actions.maintains.datasources import tasks_choosing
from tasks.models import Project, Task

TASKS_SHOWN = 100


def _place(server: Server) -> str:
    return server.address if server.is_database else server.url or f"{server.host}:{server.port}"


def server_list(request: HttpRequest) -> HttpResponse:
    now = timezone.now()
    windows = MaintenanceWindow.objects.at(now)
    maintained = windows.ends()

    def status(server: Server) -> str:
        if server.active and server.pk in maintained:
            return badge(_("In maintenance"), "warn", "build")
        if lacks_login(server):
            return badge(_("Needs a login"), "warn", "key")
        return lists.activity(server.active)

    columns = {
        _("Name"): lambda server: lists.link("admin:server", server),
        _("Host"): _route,
        _("Type"): Server.get_type_display,
        _("Status"): status,
        _("Host key"): lambda server: format_html(
            '<span class="dl-small">{}</span>', fingerprint_of(server) or "—"
        ),
        "": lambda server: render_to_string("manage/test_button.html", {"server": server}),
    }
    return lists.list_page(
        request,
        Server.objects.select_related("via"),
        columns,
        ["name", "host", "url"],
        title=_("Servers"),
        empty=_("Add a server to run commands over SSH, watch a folder, send mail or run SQL."),
        add=(_("New server"), "admin:add_server"),
        actions=[
            (_("Activate"), "admin:activate_servers"),
            (_("Deactivate"), "admin:deactivate_servers"),
        ],
        delete="admin:delete_servers",
    )


def _route(server: Server) -> str:
    host = _place(server)
    return _("%(host)s via %(via)s") % {"host": host, "via": server.via} if server.via else host


def server_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    server = editing.stored_or_new(Server, pk)
    title, context = server.name or _("New server"), _about(pk) if pk else {}
    form = _form(request, server)

    def save() -> None:
        with operations.editing(request.user, server) as notes:
            form.save()
        for note in [*notes, *_unusual_port(server)]:
            messages.warning(request, note)

    if editing.saves(form, save):
        response = editing.saved(request, server, "admin:server", server.pk)
        if "test" in request.POST:
            connections.report_connection_test(request, server)
        return response
    within = (_("Servers"), "admin:servers")
    return editing.form_page(request, form, title, within, "manage/server.html", **context)


def _unusual_port(server: Server) -> list[str]:
    """Warn if an SMTP port does not suit the security: each side would wait for the other."""
    is_tls = server.security == Server.Security.TLS
    usual = usual_port(server.type, server.security)
    if server.type != Server.Type.SMTP or server.port not in ((25, 587) if is_tls else (465,)):
        return []
    text = _("The security “%(security)s” usually goes with port %(usual)d, not %(port)d.")
    return [text % {"security": server.get_security_display(), "usual": usual, "port": server.port}]


def _form(request: HttpRequest, server: Server) -> ServerPageForm:
    form = ServerPageForm(editing.posted(request), instance=server)
    if server.pk is None and request.GET.get("type") in FIELDS_BY_TYPE:
        form.initial["type"] = request.GET["type"]
    form.fields["security"].widget = forms.Select(
        choices=[
            ("", _("STARTTLS, or TLS on port 465 (mail) or 990 (implicit FTPS)")),
            *Server.Security.choices,
        ]
    )
    form.order_fields(["name", "type", "active", "host", "port", "via"])
    jump_hosts = Server.objects.filter(type=Server.Type.SSH).exclude(pk=server.pk or 0)
    form.fields["via"].widget = forms.Select(
        choices=[("", _("None: connect directly")), *jump_hosts.values_list("name", "name")]
    )
    stored = [name for name in Server.SECRET_FIELDS if getattr(server, name)]
    for name in Server.SECRET_FIELDS:
        form.fields[name].help_text = _("Stored. Leave it blank to keep it.") * (name in stored)
        form.fields[Server.FILE_FIELDS[name]].widget.attrs["placeholder"] = _(
            "A path such as /run/secrets/name, read at each use"
        )
    example = _("Such as postgresql://user:password@host/name, mysql://… or sqlite:////path.")
    form.fields["database_url"].help_text = f"{form.fields['database_url'].help_text} {example}"
    if not stored:
        del form.fields["forget_secrets"]
    explain(
        form,
        port=_(
            "Left blank, the usual one: 22 for SSH, 21 for FTP, 990 for FTPS with TLS, and for "
            "mail 587 with STARTTLS, 465 with TLS and 25 with neither."
        ),
    )
    shorten(form, ["host_key", "certificate"])
    show_by_type(form, FORM_FIELDS_BY_TYPE)
    return form


def _about(pk: int) -> dict[str, Any]:
    # Read the server again, since an invalid form leaves what was typed in its instance.
    server = get_object_or_404(Server, pk=pk)
    tasks = _tasks_of(server)
    return {
        "server": server,
        "fingerprint": fingerprint_of(server),
        "tasks": tasks[:TASKS_SHOWN],
        "waiting_for_files": set(server.waits.values_list("task", flat=True)),
        "task_count": tasks.count(),
        "projects": _projects_of(server),
        "behind": server.behind.all(),
        "windows": server.maintenance.filter(ends_at__gt=timezone.now()),
    }


def _tasks_of(server: Server) -> QuerySet[Task]:
    uses = Q(server=server) | Q(watch__server=server) | Q(reports__server=server)
    uses |= Q(pk__in=server.waits.values("task")) | Q(pk__in=server.namings.values("task"))
    uses |= Q(pk__in=tasks_choosing(server).values("pk"))
    return Task.objects.filter(uses).only("name").order_by("name").distinct()


def _projects_of(server: Server) -> QuerySet[Project]:
    return Project.objects.filter(default_reports__server=server).distinct()


@button
def set_active(request: HttpRequest, active: bool) -> str:
    operations.set_servers_active(request.user, lists.ticked(request, Server.objects.all()), active)
    return reverse("admin:servers")


def delete(request: HttpRequest) -> HttpResponse:
    def users(server: Server) -> str:
        listed = lists.names([*server.behind.all(), *_tasks_of(server), *_projects_of(server)])
        text = _("%(server)s cannot be deleted while these use it: %(users)s.")
        return listed and text % {"server": server, "users": listed}

    return deleting.deletion(
        request,
        Server.objects.all(),
        "admin:servers",
        lambda servers: operations.delete_servers(request.user, servers),
        users,
    )
