"""A task with all its parts as plain values, whether read from a definition or the database.

Projects, servers, calendars and other tasks appear by name, since `apply` may be about to create
them. A `LookupContext` says what a name stands for, and only `saving/rows.py` makes rows of these.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import time
from functools import cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import Model

from reports.rules import ReportDefinition
from scheduler_site.definitions.parsing.cleaning import FormClass, fields_of
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import Definition
from tasks.models import Parameter, Task, Wait
from tasks.models.task import GROUP


class Link(NamedTuple):
    """A member or a dependency."""

    child: str
    kind: str


@dataclass(frozen=True)
class ParsedParameter:
    """The fields are those of `Parameter`."""

    name: str
    type: str
    source: str
    value: str
    choices: list[str]
    description: str = ""
    secret: str = field(default="", repr=False)
    format: str = ""
    required: bool = False

    @property
    def output(self) -> tuple[str, str]:
        """The task and the output that it reads. Both are empty if it has another source."""
        task, _dot, name = self.value.rpartition(".")
        return (task, name) if self.source == Parameter.Source.OUTPUT else ("", "")

    @property
    def holds_secret(self) -> bool:
        return self.type == Parameter.Type.SECRET and self.source != Parameter.Source.PROPERTY

    @property
    def text(self) -> str:
        return self.secret if self.holds_secret else self.value


@dataclass
class ParsedSchedule:
    rule: dict[str, Any]
    #: Texts for the task's variables, by name. Some may be secrets.
    parameters: dict[str, str] = field(repr=False)
    #: The id of the stored schedule with the same rule, if there is one.
    stored_id: int | None = None


@dataclass(frozen=True)
class ParsedWatch:
    """The fields are those of `Watch`."""

    #: Empty for a folder on the worker's host.
    server: str
    path: str
    pattern: str
    regex: str
    settle: int
    existing: str
    user: str
    password: str = field(repr=False)
    date_in_name: str = ""


@dataclass(frozen=True)
class ParsedWait:
    """The fields are those of `Wait`. It has either a `task` or a `file`."""

    task: str = ""
    ends: str = Wait.Ends.SUCCESS.value
    date: str = Wait.Date.SAME.value
    if_not_due: str = Wait.IfNotDue.SKIP.value
    count: int = 1
    file: str = ""
    server: str = ""
    settle: int = 10
    #: The awaited task's id if it is deleted, since another task may have its name by now.
    deleted_id: int | None = None

    @property
    def is_for_same_date(self) -> bool:
        """Whether it is for a task, and for the waiter's own date."""
        return bool(self.task) and self.date == Wait.Date.SAME


#: An entry of `waits_for`. One of its waits is enough.
WaitEntry = tuple[ParsedWait, ...]


@dataclass
class ParsedFanOut:
    """The fields are those of `FanOut`, and the task's `item_name`."""

    item_name: str
    values: list[str] = field(default_factory=list)
    lines_of: str = ""
    servers: str = ""
    at_once: int | None = None
    stop_after_failures: int | None = None

    @property
    def default_item_name(self) -> str:
        return "server" if self.servers else "item"


@dataclass
class ParsedTask:
    #: A value for each field of `TaskForm` that is a column of `Task`.
    options: dict[str, Any]
    project: str
    #: The other fields of that form, as far as they are set.
    gates: dict[str, Any] = field(default_factory=dict)
    type: str = ""
    config: Definition = field(default_factory=dict)
    config_secrets: dict[str, Any] = field(default_factory=dict, repr=False)
    #: These two are empty if the task has none.
    server: str = ""
    calendar: str = ""
    launch: str = Task.Launch.MANUAL
    preconditions: list[Definition] = field(default_factory=list)
    postconditions: list[Definition] = field(default_factory=list)
    only_if: list[Definition] = field(default_factory=list)
    waits: list[WaitEntry] = field(default_factory=list)
    #: A time of day, or seconds from the due time.
    wait_until: time | int | None = None
    fan_out: ParsedFanOut | None = None
    parameters: list[ParsedParameter] = field(default_factory=list)
    schedules: list[ParsedSchedule] = field(default_factory=list)
    watch: ParsedWatch | None = None
    links: list[Link] = field(default_factory=list)
    reports: list[ReportDefinition] = field(default_factory=list, repr=False)
    #: Where the definition names each linked task.
    link_places: dict[str, ErrorPath] = field(default_factory=dict)
    #: Where the definition gives each wait. A hidden one has no place.
    wait_places: dict[ParsedWait, ErrorPath] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.options["name"])

    @property
    def is_group(self) -> bool:
        return self.type == GROUP

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.options["time_zone"] or settings.TIME_ZONE)

    @property
    def conditions_before(self) -> list[tuple[str, int, Definition]]:
        """Those of `only_if` and the pre-conditions, each after its key and its position."""
        lists = {"only_if": self.only_if, "preconditions": self.preconditions}
        return [(key, *each) for key, entries in lists.items() for each in enumerate(entries)]

    @property
    def all_waits(self) -> list[ParsedWait]:
        return [wait for entry in self.waits for wait in entry]

    @property
    def output_readers(self) -> list[ParsedParameter]:
        return [each for each in self.parameters if each.source == Parameter.Source.OUTPUT]

    @property
    def parameter_names(self) -> set[str]:
        return {each.name for each in self.parameters}

    @property
    def secret_names(self) -> set[str]:
        return {each.name for each in self.parameters if each.type == Parameter.Type.SECRET}


def with_defaults(model: type[Model], form: FormClass, cleaned: Mapping[str, Any]) -> Definition:
    """For each of the form's fields that is a column: the cleaned value, else the default."""
    return {
        key: default() if cleaned.get(key) is None else cleaned[key]
        for key, default in _defaults(model, form).items()
    }


@cache
def _defaults(model: type[Model], form: FormClass) -> dict[str, Callable[[], Any]]:
    columns = {column.name: column for column in model._meta.concrete_fields}
    return {key: columns[key].get_default for key in fields_of(form) if key in columns}
