"""Leaves out the jobs that `apply` would refuse, so that one of them does not stop all the others.

Each task is read by `apply`'s own code, with no database. The rules between tasks, such as that
against cycles, are the readers' to keep.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.utils.translation import gettext as _

from calendars.days import Days
from calendars.models import Calendar
from scheduler_site.definitions.importers.frame.imported import Imported, Job
from scheduler_site.definitions.parsing.errors import DefinitionError, ErrorPath, Problem
from scheduler_site.definitions.parsing.shapes import Definition, as_typed, quoted
from scheduler_site.definitions.task.lookup import LookupContext
from scheduler_site.definitions.task.parsed import ParsedTask
from scheduler_site.definitions.task.reading import read_task
from servers.models import Server
from tasks.actions.maintains.catalog import Catalog
from tasks.models import Project
from tasks.models.project import DEFAULT_PROJECT


class _OwnNames(LookupContext):
    """What an import's own file defines, in a project that is granted everything."""

    def __init__(self, imported: Imported) -> None:
        super().__init__(None)
        self.projects = {DEFAULT_PROJECT: Project(name=DEFAULT_PROJECT, unrestricted=True)}
        self.servers = {name: Server(name=name) for name in imported.servers}
        tasks = [task for job in imported.jobs if not job.is_left_out for task in _tasks(job)]
        # A command's option may name a server that is registered already.
        self.servers |= {name: Server(name=name) for it in tasks if (name := it.get("server"))}
        if name := imported.mail_server:
            self.servers[name] = Server(name=name, type=Server.Type.SMTP)
        self.calendars = {name: Calendar(name=name) for name in imported.calendars}
        self.properties, self.users = {}, set()
        self.tasks = {task["name"]: None for task in (*tasks, *imported.stand_ins.values())}

    def days(self, calendar_name: str) -> Days | None:
        return None

    def catalog(self, server_name: str = "") -> Catalog:
        return Catalog({}, [])


def leave_out_refused(imported: Imported, jobs: Iterable[Job]) -> None:
    """Also leaves out each of `jobs` that names a task of one which is left out."""
    names, root = _OwnNames(imported), ErrorPath()
    needed_by: dict[str, list[Job]] = defaultdict(list)
    refused = []
    for job in (each for each in jobs if not each.is_left_out):
        for task in _tasks(job):
            found = _read(task, names, root)
            if isinstance(found, Problem):
                text = _("Dueline would refuse it: %s Correct that and import again.")
                job.leave_out(job.place, text % found)
                refused.append(job)
                break
            for name in (*(w.task for w in found.all_waits), *(to.child for to in found.links)):
                needed_by[name].append(job)
    for job in refused:
        for other in (each for task in _tasks(job) for each in needed_by[task["name"]]):
            if not other.is_left_out:
                text = _("It needs %s, which is not imported. Correct that one first.")
                other.leave_out(other.place, text % quoted(job.title))
                refused.append(other)


def _tasks(job: Job) -> list[Definition]:
    """Without its description, which is cut to size later."""
    return [{"name": job.name} | job.task | {"description": ""}, *job.steps]


def _read(task: Definition, names: LookupContext, place: ErrorPath) -> ParsedTask | Problem:
    given: Any = {key: value for key, value in task.items() if value not in (None, "", [], {})}
    place.problems.clear()
    place.notes.clear()
    try:
        parsed = read_task(as_typed(given, place), None, names, place)
    except DefinitionError:
        parsed = None
    return place.problems[0] if place.problems or not parsed else parsed
