"""`become`: whether the task's servers let it run as that user. Each attempt checks this again."""

from fnmatch import fnmatchcase

from django.utils.translation import gettext as _

from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import listed, quoted
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedTask
from scheduler_site.definitions.task.stored import StoredTask
from servers.models import Server
from tasks.actions.command import process_setting


def check_become(
    parsed: ParsedTask, stored: StoredTask | None, names: LookupContext, place: ErrorPath
) -> None:
    if not (user := process_setting(parsed.type, parsed.config, "become")):
        return
    pattern = parsed.fan_out.servers if parsed.fan_out else ""
    if not (parsed.server or pattern):
        place.refuse(_("This works only over SSH. Give the task a server."))
        return
    servers = _matching(pattern, parsed, names) if pattern else [names.servers[parsed.server]]
    if lacking := [server.name for server in servers if user not in (server.become or ())]:
        text = _("An administrator must first list %(user)s under “become” on %(servers)s.")
        # A user who has been taken off the list must not block every other edit of the task.
        is_kept = stored and (stored.server, stored.config.get("become")) == (parsed.server, user)
        tell = place.note if is_kept else place.refuse
        tell(text % {"user": quoted(user), "servers": listed(lacking)})


def _matching(pattern: str, parsed: ParsedTask, names: LookupContext) -> list[Server]:
    project = names.projects[parsed.project]
    return [
        server
        for name, server in names.servers.items()
        if server.type == Server.Type.SSH and server.active and fnmatchcase(name, pattern)
        if names.grants_server(project, name)
    ]
