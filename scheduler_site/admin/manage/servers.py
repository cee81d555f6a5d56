"""Servers: their list, their form, and what can be tried on one."""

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
from django.utils.translation import gettext_lazy

from dueline import Failure
from scheduler_site import operations
from scheduler_site.admin.buttons import button
from scheduler_site.admin.manage import editing, lists
from scheduler_site.admin.moments import MomentField
from scheduler_site.admin.pages import go_to
from scheduler_site.operations import connections
from scheduler_site.templatetags.screens import badge
from servers.forms import FIELDS_BY_TYPE, MaintenanceWindowForm, ServerForm
from servers.host_keys import fingerprint_of
from servers.models import MaintenanceWindow, Server
from tasks.errors import Refused
from tasks.models import Project, Task

TASKS_SHOWN = 100


class WindowForm(MaintenanceWindowForm):
    starts_at = MomentField(label=gettext_lazy("Start"))
    ends_at = MomentField(label=gettext_lazy("End"))


class TestMailForm(forms.Form):
    address = forms.EmailField(label=gettext_lazy("To"))


def server_list(request: HttpRequest) -> HttpResponse:
    now = timezone.now()
    windows = MaintenanceWindow.objects.filter(starts_at__lte=now, ends_at__gt=now)
    maintained = set(windows.values_list("server", flat=True))

    def status(server: Server) -> str:
        if server.active and server.pk in maintained:
            return badge(_("In maintenance"), "warn", "build")
        return lists.activity(server.active)

    columns = {
        _("Name"): lambda server: lists.link("admin:server", server),
        _("Host"): lambda server: server.url or f"{server.host}:{server.port}",
        _("Type"): Server.get_type_display,
        _("Status"): status,
        _("Host key"): lambda server: format_html(
            '<span class="dl-small">{}</span>', fingerprint_of(server) or "—"
        ),
        "": lambda server: render_to_string("manage/test_button.html", {"server": server}),
    }
    return lists.list_page(
        request,
        Server.objects.all(),
        columns,
        ["name", "host", "url"],
        title=_("Servers"),
        empty=_("Add a server to run commands over SSH, watch a remote folder or send mail."),
        add=(_("New server"), "admin:add_server"),
        actions=[
            (_("Activate"), "admin:activate_servers"),
            (_("Deactivate"), "admin:deactivate_servers"),
        ],
        delete="admin:delete_servers",
    )


def server_page(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    server = editing.stored_or_new(Server, pk)
    title, context = server.name or _("New server"), _about(pk) if pk else {}
    form = _form(request, server)

    def save() -> None:
        with operations.editing(request.user, server) as notes:
            form.save()
        for note in notes:
            messages.warning(request, note)

    if editing.succeeds(form, save):
        response = editing.saved(request, server, "admin:server", server.pk)
        if "test" in request.POST:
            _test(request, server)
        return response
    within = (_("Servers"), "admin:servers")
    return editing.form_page(request, form, title, within, "manage/server.html", **context)


def _form(request: HttpRequest, server: Server) -> ServerForm:
    form = ServerForm(editing.posted(request), instance=server)
    stored = [name for name in Server.SECRET_FIELDS if getattr(server, name)]
    for name in Server.SECRET_FIELDS:
        form.fields[name].help_text = _("Stored. Leave it blank to keep it.") * (name in stored)
    if not stored:
        del form.fields["forget_secrets"]
    editing.explain(form, port=_("Left blank, the usual one."))
    editing.shorten(form, ["host_key", "certificate"])
    editing.show_by_type(form, FIELDS_BY_TYPE)
    return form


def _about(pk: int) -> dict[str, Any]:
    # Read again, since a refused form leaves what was typed in its instance.
    server = get_object_or_404(Server, pk=pk)
    tasks = _tasks_of(server)
    return {
        "server": server,
        "fingerprint": fingerprint_of(server),
        "tasks": tasks[:TASKS_SHOWN],
        "task_count": tasks.count(),
        "projects": _projects_of(server),
        "windows": server.maintenance.filter(ends_at__gt=timezone.now()),
    }


def _tasks_of(server: Server) -> QuerySet[Task]:
    uses = Q(server=server) | Q(watch__server=server) | Q(reports__server=server)
    return Task.objects.filter(uses).only("name").order_by("name").distinct()


def _projects_of(server: Server) -> QuerySet[Project]:
    return Project.objects.filter(default_reports__server=server).distinct()


def _test(request: HttpRequest, server: Server) -> None:
    try:
        messages.success(request, f"{server}: {connections.check(request.user, server)}")
    except Failure as failure:
        messages.error(request, f"{server}: {failure}")


@button
def try_connection(request: HttpRequest, pk: int) -> None:
    _test(request, get_object_or_404(Server, pk=pk))


def try_mail(request: HttpRequest, pk: int) -> HttpResponse:
    server = get_object_or_404(Server, pk=pk, type=Server.Type.SMTP)
    form = TestMailForm(
        editing.posted(request), initial={"address": getattr(request.user, "email", "")}
    )
    back = reverse("admin:server", args=[pk])

    def send() -> None:
        try:
            said = connections.send_mail(request.user, server, form.cleaned_data["address"])
        except Failure as failure:
            raise Refused(str(failure)) from None
        messages.success(request, said)

    if editing.succeeds(form, send):
        return go_to(request, back)
    title = _("Send a test mail through %s") % server
    return editing.ask(request, "manage/ask.html", back, form=form, title=title, submit=_("Send"))


@button
def forget_key(request: HttpRequest, pk: int) -> str:
    connections.forget_host_key(request.user, get_object_or_404(Server, pk=pk))
    messages.success(request, _("The key is forgotten. The next connection pins the one it sees."))
    return reverse("admin:server", args=[pk])


def add_window(request: HttpRequest, pk: int) -> HttpResponse:
    server = get_object_or_404(Server, pk=pk)
    form = WindowForm(editing.posted(request), instance=MaintenanceWindow(server=server))
    back = reverse("admin:server", args=[pk])

    def save() -> None:
        if form.instance.ends_at <= timezone.now():
            raise Refused(_("This window is over already."))
        with operations.editing(request.user, server):
            form.save()

    if editing.succeeds(form, save):
        return go_to(request, back)
    title = _("Maintenance of %s") % server
    return editing.ask(request, "manage/ask.html", back, form=form, title=title, submit=_("Add"))


@button
def remove_window(request: HttpRequest, pk: int) -> str:
    window = get_object_or_404(MaintenanceWindow, pk=pk)
    with operations.editing(request.user, window.server):
        window.delete()
    return reverse("admin:server", args=[window.server_id])


@button
def set_active(request: HttpRequest, active: bool) -> str:
    operations.set_servers_active(request.user, lists.ticked(request, Server.objects.all()), active)
    return reverse("admin:servers")


def delete(request: HttpRequest) -> HttpResponse:
    def users(server: Server) -> str:
        listed = lists.names([*_tasks_of(server), *_projects_of(server)])
        text = _("%(server)s cannot be deleted while these use it: %(users)s.")
        return listed and text % {"server": server, "users": listed}

    return editing.deletion(
        request,
        Server.objects.all(),
        "admin:servers",
        lambda servers: operations.delete_servers(request.user, servers),
        users,
    )
