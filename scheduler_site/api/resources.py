"""What tasks refer to: calendars, servers and maintains."""

from typing import Any, TypeVar

from django.db.models import QuerySet
from django.http import Http404, HttpRequest
from django.utils.translation import gettext as _
from ninja import Body, Field, Query, Router, Schema, Status

from calendars.models import Calendar
from scheduler_site import operations
from scheduler_site.api.bodies import named
from scheduler_site.api.errors import REFUSALS
from scheduler_site.api.paging import Page, Paging
from scheduler_site.definitions.parsing.shapes import Definition, quoted
from scheduler_site.definitions.sections import entry_definition
from servers.models import Server
from tasks import access
from tasks.actions.maintains import catalog
from tasks.models import Permission
from tasks.models.project import is_administrator

router = Router()

Entry = TypeVar("Entry", Calendar, Server)

_LISTED = {200: Page[Definition], **REFUSALS}
_FOUND = {200: Definition, **REFUSALS}
_SAVED = {201: Definition, **_FOUND}
_DELETED = {204: None, **REFUSALS}


class MaintainFilter(Paging):
    server: str | None = Field(default=None, description="An application server, to list its own.")


class MaintainsOut(Schema):
    items: list[catalog.MaintainInfo]
    count: int
    problems: list[str] = Field(description="What could not be listed. For administrators.")


@router.get("calendars", response=_LISTED, tags=["calendars"])
def list_calendars(request: HttpRequest, paging: Query[Paging]) -> object:
    return paging.page(Calendar.objects.all(), lambda page: map(entry_definition, page))


@router.get("calendars/{path:name}", response=_FOUND, tags=["calendars"])
def get_calendar(request: HttpRequest, name: str) -> object:
    return entry_definition(_find(Calendar.objects.all(), name))


@router.put("calendars/{path:name}", response=_SAVED, tags=["calendars"])
def put_calendar(request: HttpRequest, name: str, definition: Body[dict[str, Any]]) -> object:
    return _save(request, Calendar.objects.all(), "calendars", named(definition, name))


@router.delete("calendars/{path:name}", response=_DELETED, tags=["calendars"])
def delete_calendar(request: HttpRequest, name: str) -> object:
    """The tasks that use it are left without a calendar."""
    operations.delete_calendars(request.user, [_find(Calendar.objects.all(), name)])
    return Status(204, None)


@router.get("servers", response=_LISTED, tags=["servers"])
def list_servers(request: HttpRequest, paging: Query[Paging]) -> object:
    return paging.page(_servers(request), lambda page: map(entry_definition, page))


@router.get("servers/{path:name}", response=_FOUND, tags=["servers"])
def get_server(request: HttpRequest, name: str) -> object:
    return entry_definition(_find(_servers(request), name))


@router.put("servers/{path:name}", response=_SAVED, tags=["servers"])
def put_server(request: HttpRequest, name: str, definition: Body[dict[str, Any]]) -> object:
    """A secret that is left out is kept, unless the server's address changes."""
    return _save(request, Server.objects.all(), "servers", named(definition, name))


@router.delete("servers/{path:name}", response=_DELETED, tags=["servers"])
def delete_server(request: HttpRequest, name: str) -> object:
    operations.delete_servers(request.user, [_find(_servers(request), name)])
    return Status(204, None)


@router.get("maintains", response={200: MaintainsOut, **REFUSALS}, tags=["maintains"])
def list_maintains(request: HttpRequest, query: Query[MaintainFilter]) -> object:
    projects = list(access.projects_where(request.user, Permission.EDIT))
    if query.server is None:
        found = catalog.available()
    else:
        server = _find(_servers(request).filter(type=Server.Type.APP), query.server)
        projects = [each for each in projects if server in access.granted_servers(each)]
        found = catalog.available(server.as_data())
    granted = [
        maintain
        for name, maintain in sorted(found.maintains.items())
        if any(access.is_granted(project, "maintains", name) for project in projects)
    ]
    problems = found.problems if is_administrator(request.user) else []
    return query.page(granted, list) | {"problems": problems}


def _servers(request: HttpRequest) -> QuerySet[Server]:
    """The servers that the user could choose for a task."""
    projects = access.projects_where(request.user, Permission.EDIT)
    if is_administrator(request.user) or projects.filter(unrestricted=True).exists():
        return Server.objects.all()
    return Server.objects.filter(pk__in=projects.values("servers"))


def _find(entries: QuerySet[Entry], name: str) -> Entry:
    entry = entries.filter(name=name).first()
    if entry is None:
        noun = entries.model._meta.verbose_name
        raise Http404(_("There is no %(noun)s %(name)s.") % {"noun": noun, "name": quoted(name)})
    return entry


def _save(
    request: HttpRequest, entries: QuerySet[Entry], key: str, definition: Definition
) -> object:
    applied = operations.save_entry(request.user, key, definition)
    is_new = any(change.action == "create" for change in applied.changes)
    notes = {"notes": [note.message for note in applied.notes]} if applied.notes else {}
    return Status(
        201 if is_new else 200, entry_definition(_find(entries, definition["name"])) | notes
    )
