"""What the names in a definition stand for, and what its user may do with them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from datetime import datetime, time
from functools import cached_property

from django.contrib.auth.models import User
from django.utils.translation import gettext as _

from calendars.days import Days, days_of
from calendars.models import Calendar
from calendars.recurrences import Rule
from calendars.timetable import DueTime, Timetable
from reports.choices import Choices
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import quoted
from scheduler_site.definitions.task.parsed import ParsedTask
from servers.models import Server
from tasks import access
from tasks.actions.maintains.catalog import (
    Catalog,
    MaintainInfo,
    MaintainParameter,
    available,
    of_server,
)
from tasks.actions.maintains.statements import parameter_names
from tasks.models import Permission, Project, Property, SqlMaintain, Task, Wait
from tasks.models.project import Actor, is_administrator


class LookupContext:
    """Each kind is read once, when first needed.

    `apply` adds what its file is about to create or change, so that tasks are checked against
    the state to come before anything is written.
    """

    def __init__(self, user: Actor, catalogs: dict[str, Catalog] | None = None) -> None:
        """`catalogs` fills as maintains are listed, and can be passed on to the next context."""
        self.user = user
        self.is_administrator = is_administrator(user)
        #: The names of the servers whose address the file changes.
        self.moved_servers: set[str] = set()
        self.planned_maintains: dict[str, SqlMaintain] = {}
        #: The sizes of the pools that a file creates or resizes.
        self.planned_pools: dict[str, int] = {}
        #: The project that a file gives each of its tasks, if it names one.
        self.planned_projects: dict[str, str] = {}
        self.calendar_days: dict[str, Days] = {}
        self._permitted: dict[str, set[int]] = {}
        self._catalogs = {} if catalogs is None else catalogs
        self._report_choices: dict[str, Choices] = {}
        self._lost_runs: dict[Hashable, DueTime | None] = {}

    @cached_property
    def projects(self) -> dict[str, Project]:
        return {project.name: project for project in Project.objects.all()}

    @cached_property
    def servers(self) -> dict[str, Server]:
        return {server.name: server for server in Server.objects.all()}

    @cached_property
    def calendars(self) -> dict[str, Calendar]:
        return {calendar.name: calendar for calendar in Calendar.objects.all()}

    @cached_property
    def server_grants(self) -> defaultdict[str, set[str]]:
        grants = defaultdict(set)
        rows = Project.servers.through.objects.values_list("project__name", "server__name")
        for project, server in rows:
            grants[project].add(server)
        return grants

    @cached_property
    def properties(self) -> dict[str, bool]:
        """Whether each is secret, by key."""
        return dict(Property.objects.values_list("key", "secret"))

    @cached_property
    def secret_files(self) -> dict[str, str]:
        """The path of each property's file, by key; empty for one that has none."""
        return dict(Property.objects.values_list("key", "file"))

    @cached_property
    def users(self) -> set[str]:
        return set(User.objects.values_list("username", flat=True))

    @cached_property
    def tasks(self) -> dict[str, int | None]:
        """The project of each task that the user may view; None for one of the same file."""
        return dict(Task.objects.visible_to(self.user).values_list("name", "project_id"))

    @cached_property
    def editable(self) -> list[Project]:
        return [each for each in self.projects.values() if self.may(Permission.EDIT, each.pk)]

    def server_named(self, name: str) -> Server | None:
        """For a name that has been checked; None for an empty one."""
        return self.servers[name] if name else None

    def application_named(self, name: str) -> str:
        """The name of a maintain's server, or "" for a database, whose maintains are Dueline's."""
        return "" if name and self.servers[name].is_database else name

    def calendar_named(self, name: str) -> Calendar | None:
        """For a name that has been checked; None for an empty one."""
        return self.calendars[name] if name else None

    def expect_tasks(self, task_names: Iterable[str]) -> None:
        self.tasks.update(dict.fromkeys(task_names))

    def project_of(self, task_name: str) -> str | None:
        """None for a new task that leaves its project out."""
        return self.planned_projects.get(task_name) or self._project_names.get(
            self.tasks[task_name]
        )

    @cached_property
    def _project_names(self) -> dict[int | None, str]:
        return {project.pk: name for name, project in self.projects.items() if project.pk}

    def may_launch(self, task_name: str) -> bool:
        # The user may launch a task that the same file creates, since they wrote what it runs.
        project_id = self.tasks[task_name]
        return project_id is None or self.may(Permission.LAUNCH, project_id)

    def hides(self, task_name: str) -> bool:
        return not self.is_administrator and task_name not in self.tasks

    def hides_awaited(self, task_name: str) -> bool:
        """As `hides`, but a deleted task is shown, or its waiters could never be freed of it."""
        return bool(task_name) and self.hides(task_name) and self.hides_deleted(task_name)

    def hides_deleted(self, task_name: str) -> bool:
        """For the name of a deleted task that another still waits for."""
        return not self.is_administrator and task_name not in self._shown_awaited

    @cached_property
    def _shown_awaited(self) -> set[str]:
        awaited = Task.with_deleted.filter(pk__in=Wait.objects.values("awaited"))
        shown: set[str] = set()
        hidden: set[str] = set()
        for name, project_id in awaited.values_list("name", "project"):
            (shown if self.may(Permission.VIEW, project_id) else hidden).add(name)
        return shown - hidden

    def may(self, permission: Permission, project_id: int | None) -> bool:
        if self.is_administrator:
            return True
        if permission not in self._permitted:
            projects = access.projects_where(self.user, permission)
            self._permitted[permission] = set(projects.values_list("pk", flat=True))
        return project_id in self._permitted[permission]

    def grants_server(self, project: Project, name: str) -> bool:
        return project.unrestricted or name in self.server_grants[project.name]

    def checked_server(
        self,
        name: str,
        types: tuple[str, ...],
        project: Project,
        used: str,
        place: ErrorPath,
    ) -> str:
        """The name, or "" after refusing it. `used` is the server that the stored task names.

        Only administrators learn of a server that the project is not granted and does not use.
        """
        server = self.servers.get(name)
        if server is None or not (
            self.is_administrator or self.grants_server(project, name) or name == used
        ):
            place.refuse(_("This project has no server named %s.") % quoted(name))
        elif server.type not in types:
            place.refuse(
                _("%(name)s is a server of type %(type)s; this needs %(types)s.")
                % {"name": quoted(name), "type": server.type, "types": ", ".join(types)}
            )
        else:
            return name
        return ""

    def days(self, calendar_name: str) -> Days | None:
        calendar = self.calendar_named(calendar_name)
        if calendar is None or not calendar.active:
            return None
        if calendar.name not in self.calendar_days:
            self.calendar_days[calendar.name] = days_of(
                calendar, calendar.dates.values_list("date", "name")
            )
        return self.calendar_days[calendar.name]

    def day_starts(self, task: ParsedTask) -> time:
        own: time | None = task.options["day_starts"]
        return own or self.projects[task.project].day_starts or time.min

    def timetable(self, task: ParsedTask, rule: Rule, anchor: datetime) -> Timetable:
        days, on_closed_day = self.days(task.calendar), task.options["on_closed_day"]
        return Timetable(rule, task.zone, anchor, days, on_closed_day, self.day_starts(task))

    def lost_run(
        self, task: ParsedTask, rule: Rule, anchor: datetime, now: datetime
    ) -> DueTime | None:
        """The first run that is skipped only since its business date is the closed day before."""
        settings = (task.zone, task.calendar, task.options["on_closed_day"], self.day_starts(task))
        key = (repr(rule), anchor if "every" in rule else None, *settings)
        if key not in self._lost_runs:
            self._lost_runs[key] = self.timetable(task, rule, anchor).lost_to_day_start(now)
        return self._lost_runs[key]

    def catalog(self, server_name: str = "") -> Catalog:
        """The maintains of that application server, or without a name Dueline's own."""
        server_name = self.application_named(server_name)
        if server_name not in self._catalogs:
            self._catalogs[server_name] = self._load_catalog(self.server_named(server_name))
        return self._catalogs[server_name]

    def _load_catalog(self, server: Server | None) -> Catalog:
        if server and not server.active:
            return Catalog({}, [_("The server is inactive.")])
        if server:
            return of_server(server)
        found = available()
        maintains = dict(found.maintains)
        for name, maintain in self.planned_maintains.items():
            maintains.pop(name, None)
            if maintain.public:
                parameters = [MaintainParameter(each) for each in parameter_names(maintain.sql)]
                maintains[name] = MaintainInfo(name, maintain.description, "sql", parameters)
        return Catalog(maintains, found.problems)

    def report_choices(self, project: Project) -> Choices:
        if project.name not in self._report_choices:
            self._report_choices[project.name] = _ReportChoices(project, self.user, names=self)
        return self._report_choices[project.name]


@dataclass(kw_only=True)
class _ReportChoices(Choices):
    names: LookupContext

    @cached_property
    def users(self) -> list[str]:
        return sorted(self.names.users) if self.names.is_administrator else super().users

    @cached_property
    def servers(self) -> list[str]:
        return [
            name
            for name, server in self.names.servers.items()
            if server.type == Server.Type.SMTP and self.names.grants_server(self.project, name)
        ]

    @cached_property
    def maintains(self) -> list[str]:
        maintains = self.names.catalog().maintains
        return [name for name in maintains if access.is_granted(self.project, "maintains", name)]
