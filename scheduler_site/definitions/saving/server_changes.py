"""What a server's new address or type means for the tasks and projects that use it."""

from collections.abc import Collection
from dataclasses import replace

from django.db.models import Q
from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import quoted
from scheduler_site.definitions.saving.change import TaskChange, compare
from scheduler_site.definitions.saving.writing import write_tasks
from scheduler_site.definitions.task.launch import WATCH_SERVERS
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.stored import load_tasks
from servers.models import Server
from tasks import plugins
from tasks.actions.maintains.datasources import tasks_choosing
from tasks.errors import Refused
from tasks.models import Task
from tasks.models.project import Actor


def has_moved(before: Server, after: Server) -> bool:
    keys = ("type", "host", "port", "url")
    return str(before.via or "") != str(after.via or "") or any(
        str(getattr(before, key)).lower() != str(getattr(after, key)).lower() for key in keys
    )


def after_server_changed(
    before: Server, server: Server, user: Actor, but: Collection[str] = ()
) -> list[str]:
    """Tasks' own secrets do not follow a server to another host. Returns a note on each."""
    if before.name.lower() != server.name.lower():
        refuse_if_chosen_by_name(before)
    if refusal := why_type_cannot_change(before, server):
        raise Refused(refusal)
    changes, notes = lost_secrets(before, server, but)
    write_tasks(changes, LookupContext(user))
    return notes


def refuse_if_chosen_by_name(server: Server) -> None:
    """Before a database server loses its name: its tasks would fail, or use another database."""
    if names := list(tasks_choosing(server).order_by("name").values_list("name", flat=True)[:10]):
        text = _("The server %(server)s is in use, by %(users)s.")
        raise Refused(text % {"server": server.name, "users": ", ".join(names)})


def lost_secrets(
    before: Server, server: Server, but: Collection[str]
) -> tuple[list[TaskChange], list[str]]:
    """The stored tasks, other than those named, without the secrets that a move takes away."""
    if not has_moved(before, server):
        return [], []
    changes = []
    users = Task.objects.filter(
        Q(server=server) | Q(watch__server=server) | Q(pk__in=server.namings.values("task"))
    )
    for name, stored in load_tasks(users).items():
        parsed = replace(stored)
        named = plugins.servers_named_by(stored.type, stored.config).values()
        if server.name in (stored.server, *named):
            parsed.config_secrets = {}
        if stored.watch and stored.watch.server == server.name:
            parsed.watch = replace(stored.watch, password="")
        if name not in but and (change := compare(parsed, stored, ErrorPath())).difference:
            changes.append(change)
    return changes, _own_lost_secrets(before, server) + [
        _("%(server)s has a new address, so the task %(task)s needs its password again.")
        % {"server": quoted(server.name), "task": quoted(change.parsed.name)}
        for change in changes
    ]


def _own_lost_secrets(before: Server, server: Server) -> list[str]:
    note = _("%(server)s has a new address, so its stored %(secret)s is removed.")
    return [
        note % {"server": quoted(server.name), "secret": name.replace("_", " ")}
        for name in Server.SECRET_FIELDS
        if name != "passphrase" and before.has_secret(name) and not server.has_secret(name)
    ]


def why_type_cannot_change(
    before: Server,
    server: Server,
    but_tasks: Collection[str] = (),
    but_projects: Collection[str] = (),
) -> str:
    """Why the server cannot have its new type, if a stored task or project needs the old one."""
    if before.type == server.type:
        return ""
    types = {name for name, each in plugins.actions().items() if server.type in each.server_types}
    tasks = list(server.tasks.exclude(type__in=types).values_list("name", flat=True))
    tasks += [
        name
        for name, task_type, key in server.namings.values_list("task__name", "task__type", "field")
        if server.type not in plugins.server_fields_of(task_type).get(key, ())
    ]
    # A maintain's name means one thing in an application, and another with a database.
    if before.is_database or server.is_database:
        tasks += (server.tasks.all() | tasks_choosing(before)).values_list("name", flat=True)
    projects: list[str] = []
    if server.type not in WATCH_SERVERS:
        tasks += server.watches.values_list("task__name", flat=True)
        tasks += server.waits.values_list("task__name", flat=True)
    if server.type != Server.Type.SMTP:
        reports = server.reports.filter(task__deleted_at=None)
        tasks += reports.exclude(task=None).values_list("task__name", flat=True)
        projects += reports.filter(task=None).values_list("project__name", flat=True)
    users = [
        *(_("the task %s") % quoted(name) for name in tasks if name not in but_tasks),
        *(_("the project %s") % quoted(name) for name in projects if name not in but_projects),
    ]
    if not users:
        return ""
    message = _("%(name)s is in use by %(user)s, in a way that the type %(type)s does not serve.")
    return message % {"name": quoted(server.name), "user": users[0], "type": server.type}
