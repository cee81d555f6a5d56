"""Every server that decides where a task's work happens, which an approval must cover."""

from fnmatch import fnmatchcase

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Q

from servers.models import Server
from tasks import access, plugins
from tasks.models import FanOut, Parameter, Task


def servers_used_by(task: Task) -> list[Server]:
    """With their jump hosts, in the order of their ids."""
    named = Server.objects.filter(Q(pk=task.server_id) | Q(namings__task=task))
    servers = [*named, *_matched_by_for_each(task), *_databases_to_choose_from(task)]
    with_jump_hosts = {each for server in servers for each in (server, *server.jump_hosts())}
    return sorted(with_jump_hosts, key=lambda server: server.pk)


def _matched_by_for_each(task: Task) -> list[Server]:
    fan_outs = FanOut.objects.filter(task=task).values_list("servers", flat=True)
    if not (task.item_name and (pattern := fan_outs.first())):
        return []
    granted = access.granted_servers(task.project).filter(type=Server.Type.SSH, active=True)
    return [server for server in granted if fnmatchcase(server.name, pattern)]


def _databases_to_choose_from(task: Task) -> list[Server]:
    """Whatever the datasources of the settings, since those may differ between processes."""
    if task.server_id or not plugins.maintain_named_by(task.type, task.config):
        return []
    granted = access.granted_servers(task.project).filter(type=Server.Type.DATABASE)
    key = settings.DUELINE_DATABASE_PARAMETER
    choice = Parameter.objects.filter(task=task, name=key).first()
    if task.item_name == key or (choice and choice.source != Parameter.Source.VALUE):
        return list(granted)
    aliases = (DEFAULT_DB_ALIAS, choice.text.strip().lower() if choice else "")
    return [server for server in granted if server.name.lower() in aliases]
