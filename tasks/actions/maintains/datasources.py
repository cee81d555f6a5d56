"""The databases that maintains use, and which one an execution is routed to."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from dueline import Failure
from servers.databases import urls
from servers.models import MaintenanceWindow, Server
from tasks import access, plugins
from tasks.db.prepared import prepared
from tasks.models import Parameter, Project, Task

DEFAULT = "default"
#: Added to a task's settings if it names a database server: that server's id.
SERVER_SETTING = "database_server"
_PREFIX = "DUELINE_DATASOURCE_"
_ALIAS = re.compile(r"[\w.-]{1,100}")

Database = urls.Database


def aliases() -> list[str]:
    """The aliases that the settings define, in lower case, with `default` first."""
    return list(dict.fromkeys([DEFAULT, *sorted(_urls())]))


def databases() -> dict[str, Database]:
    """Django's settings for each datasource. One with a bad URL is empty, and spoils no other."""
    return {DEFAULT: connection.settings_dict} | {
        alias: urls.parse(url) for alias, url in _urls().items()
    }


def requested(parameters: Mapping[str, Any]) -> str:
    """The alias that the parameters ask for, as typed. It may not exist."""
    if not settings.DUELINE_MULTI_DATABASE:
        return DEFAULT
    alias = str(parameters.get(settings.DUELINE_DATABASE_PARAMETER) or "").strip() or DEFAULT
    if not _ALIAS.fullmatch(alias):
        # Not quoted, since a URL may hold a password.
        raise Failure(
            f"{settings.DUELINE_DATABASE_PARAMETER} names an undefined datasource:"
            " it takes an alias, never a URL."
        )
    return alias


def resolve(alias: str) -> str:
    """The alias as `aliases` spells it."""
    known = _as_in_settings(alias)
    if known not in aliases():
        raise Failure(
            f"{settings.DUELINE_DATABASE_PARAMETER} names the undefined datasource “{alias}”."
            f" Set {_PREFIX}{known.upper()} where the worker runs, or add such a database server."
        )
    return known


def server_for(alias: str, servers: Iterable[Server]) -> Server | None:
    """The database server that the alias means. A datasource of the settings comes before it."""
    if _as_in_settings(alias) in _urls():
        return None
    alike = [
        server
        for server in servers
        if server.type == Server.Type.DATABASE and server.name.lower() == alias.lower()
    ]
    return min(alike, key=lambda server: server.name != alias, default=None)


@prepared
def stored_servers() -> QuerySet[Server]:
    return Server.objects.filter(type=Server.Type.DATABASE)


def tasks_choosing(server: Server) -> QuerySet[Task]:
    """The tasks whose stored definition means this server by an alias, or as the default."""
    if server_for(server.name, [server]) is None:
        return Task.objects.none()
    tasks = Task.objects.filter(type__in=plugins.types_that_run_maintains(), server=None)
    choices = Parameter.objects.filter(name=settings.DUELINE_DATABASE_PARAMETER)
    if not settings.DUELINE_MULTI_DATABASE:
        choices = choices.none()
    chosen = Q(pk__in=choices.filter(value__iexact=server.name).values("task"))
    if server.name.lower() == DEFAULT:
        chosen |= ~Q(pk__in=choices.exclude(value="").values("task"))
    return tasks.filter(chosen)


def server_refusal(project: Project, server: Server) -> str:
    """Why the project cannot use the database server now, or nothing if it can."""
    if not access.granted_servers(project).filter(pk=server.pk).exists():
        return access.not_granted(project, "servers", server)
    if server.pk in MaintenanceWindow.objects.at(timezone.now()).ends():
        return f"The server {server} is in maintenance. Nothing was run."
    return ""


def is_own(alias: str) -> bool:
    """Whether it is Dueline's own database, under whichever alias."""
    return urls.is_own(databases()[alias])


def refusal(project: Project, alias: str) -> str:
    """Why the project cannot use the datasource, or nothing if it can."""
    if not databases()[alias]:
        return f"{_PREFIX}{alias.upper()} is not a database URL. {urls.ESCAPING}"
    if is_own(alias):
        if access.may_query_own_database(project):
            return ""
        return access.not_granted(project, "own_database")
    return grant_refusal(project, alias)


def grant_refusal(project: Project, alias: str) -> str:
    # A grant may be spelled as the environment variable is.
    if any(access.is_granted(project, "datasources", name) for name in (alias, alias.upper())):
        return ""
    return access.not_granted(project, "datasources", alias)


def _as_in_settings(alias: str) -> str:
    return re.sub("[.-]", "_", alias).lower()


def _urls() -> dict[str, str]:
    return {
        name.removeprefix(_PREFIX).lower(): url.strip()
        for name, url in os.environ.items()
        if name.startswith(_PREFIX) and url.strip()
    }
