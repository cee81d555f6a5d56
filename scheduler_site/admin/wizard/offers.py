"""What the pickers offer: only what the user may view and the project is granted."""

from collections.abc import Callable, Collection, Iterable
from functools import cache
from itertools import islice
from zoneinfo import available_timezones

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from calendars.models import Calendar
from scheduler_site.admin.parts.filters import holding
from scheduler_site.admin.wizard.controls import Options
from scheduler_site.definitions.task.lookup import LookupContext
from servers.models import Server
from tasks import access
from tasks.actions.maintains.catalog import Catalog
from tasks.models import Permission, Pool, Project, Property, Task
from tasks.models.project import Actor, is_administrator

MAX_SUGGESTIONS = 20
OFFERED_OUTPUTS = 500


def named(names: Iterable[str]) -> Options:
    return [(name, name) for name in names]


def servers(project: Project, types: Collection[str], without: str) -> Options:
    """The servers to offer. `without` is the label of the option that chooses none."""
    granted = access.granted_servers(project).filter(type__in=types)
    rows = granted.values_list("name", "active")
    labelled = ((name, name if active else _("%s (inactive)") % name) for name, active in rows)
    return [("", without), *labelled]


def own_host(project: Project) -> str:
    granted = access.may_use_worker_host(project)
    return _("The worker's own host") if granted else _("Choose a server")


def calendars() -> Options:
    def label(calendar: Calendar) -> str:
        if not calendar.active:
            return _("%s (inactive)")
        return _("%s (weekends closed)") if calendar.close_weekends else _("%s (weekends open)")

    return [("", _("None")), *((it.name, label(it) % it.name) for it in Calendar.objects.all())]


def pools() -> Options:
    label = _("%(name)s (size %(size)d)")
    labelled = [(pool["name"], label % pool) for pool in Pool.objects.values("name", "size")]
    return [("", _("Choose a pool") if labelled else _("There is no pool yet")), *labelled]


def outputs(user: Actor, awaited: Collection[str]) -> list[tuple[str, bool]]:
    """Each TASK.OUTPUT, and whether its task is awaited. The others may be earlier steps."""
    declaring = Task.objects.visible_to(user, Permission.VIEW_OUTPUT).exclude(outputs=[])
    rows = declaring.order_by("name").values_list("name", "outputs")
    # Names are compared here, since the typed ones may be text that the database refuses.
    first_awaited = sorted(rows, key=lambda row: row[0] not in awaited)
    found = ((f"{task}.{each}", task in awaited) for task, names in first_awaited for each in names)
    return list(islice(found, OFFERED_OUTPUTS))


def maintains(user: Actor, project: Project, server_name: str) -> Catalog:
    """Those of the application server, or without one Dueline's own."""
    usable = access.granted_servers(project).filter(
        type__in=[Server.Type.APP, Server.Type.DATABASE]
    )
    server = next((each for each in usable if each.name == server_name), None)
    if server_name and not server:
        return Catalog({}, [])
    server = None if server and server.is_database else server
    found = LookupContext(user).catalog(server_name)
    granted = {
        name: maintain
        for name, maintain in sorted(found.maintains.items())
        if access.is_granted(project, "maintains", name)
    }
    # A problem quotes a file's name and its error, which may be another project's business.
    if found.problems and not (server or project.unrestricted or is_administrator(user)):
        return Catalog(granted, [_("Some maintains did not load. An administrator can see why.")])
    return Catalog(granted, found.problems)


def _names_like(tasks: QuerySet[Task], typed: str) -> list[str]:
    """The name itself comes first, however many others contain it."""
    names = tasks.order_by("name").values_list("name", flat=True)
    found = [*names.filter(name=typed), *names.filter(holding(typed, "name"))[:MAX_SUGGESTIONS]]
    return list(dict.fromkeys(found))


def _tasks(user: Actor, project: Project, typed: str) -> Iterable[str]:
    return _names_like(Task.objects.visible_to(user), typed)


def _steps(user: Actor, project: Project, typed: str) -> Iterable[str]:
    launchable = Task.objects.visible_to(user, Permission.LAUNCH)
    return _names_like(launchable.filter(launch=Task.Launch.MANUAL, start_when_ready=False), typed)


def _properties(user: Actor, project: Project, typed: str) -> Iterable[str]:
    if not access.may(user, Permission.EDIT, project.pk):
        return []
    keys = Property.objects.filter(holding(typed, "key")).values_list("key", flat=True)
    return (key for key in keys if access.is_granted(project, "properties", key))


def _zones(user: Actor, project: Project, typed: str) -> Iterable[str]:
    wanted = typed.lower().replace(" ", "_")
    return (name for name in _zone_names() if wanted in name.lower())


@cache
def _zone_names() -> list[str]:
    return sorted(available_timezones() - {"localtime"})


#: What can be searched as one types.
SEARCHES: dict[str, Callable[[Actor, Project, str], Iterable[str]]] = {
    "tasks": _tasks,
    "steps": _steps,
    "properties": _properties,
    "zones": _zones,
}


def suggestions(kind: str, user: Actor, project: Project, typed: str) -> list[str]:
    return list(islice(SEARCHES[kind](user, project, typed.strip()), MAX_SUGGESTIONS))
