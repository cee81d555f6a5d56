"""Who refers to a task, a property, an SQL maintain or a user, and what its loss means for them.

Most of these references are names in a definition, so the database does not guard them. Each way of
referring is one `Use`, and every page, route and command that deletes or renames asks here.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db.models import Model, Q, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from reports.models import Report
from scheduler_site.definitions.parsing.shapes import listed, quoted
from scheduler_site.definitions.task.visibility import TASK_CONDITION, task_named_by
from tasks import plugins
from tasks.db.bulk import batches
from tasks.models import (
    Dependency,
    Parameter,
    Project,
    Property,
    SqlMaintain,
    SystemSettings,
    Task,
    Wait,
)
from tasks.models.project import Actor

#: The name that is referred to, and the id of the task or project that refers to it.
Rows = Iterable[tuple[str, int]]


@dataclass(frozen=True)
class Use:
    #: The name of this kind of reference in the API.
    key: str
    of: type[Model]
    find: Callable[[Collection[str]], Rows]
    #: The sentence on what breaks once `name` is gone; `who` lists the dependents.
    loss: Any
    by: type[Task] | type[Project] = Task


class Dependent(NamedTuple):
    use: Use
    #: The name of the task, property, maintain or user that is referred to.
    name: str
    owner: Task | Project


def _named(rows: QuerySet[Any], name: str, owner: str) -> Callable[[Collection[str]], Rows]:
    def find(names: Collection[str]) -> Iterator[tuple[str, int]]:
        for some in batches(names):
            yield from rows.filter(**{f"{name}__in": some}).values_list(name, owner)

    return find


def _conditions(names: Collection[str]) -> Rows:
    waiting = Task.objects.filter(
        Q(preconditions__icontains=TASK_CONDITION) | Q(only_if__icontains=TASK_CONDITION)
    )
    for pk, preconditions, only_if in waiting.values_list("pk", "preconditions", "only_if"):
        named = map(task_named_by, preconditions + only_if)
        yield from ((name, pk) for name in named if name in names)


def _output_readers(names: Collection[str]) -> Rows:
    readers = Parameter.objects.filter(source=Parameter.Source.OUTPUT).values_list("value", "task")
    rows = {(value.rpartition(".")[0], pk) for value, pk in readers}
    rows = {(name, pk) for name, pk in rows if name in names}
    # One that waits for a deleted task of this name reads that task's output.
    return rows.difference(FORMER_WAIT.find(names)) if rows else ()


def _maintain_tasks(names: Collection[str]) -> Rows:
    # An application server has maintains of its own.
    tasks = Task.objects.filter(type__in=plugins.types_that_run_maintains())
    tasks = tasks.exclude(server__type="app")
    for pk, task_type, config in tasks.values_list("pk", "type", "config"):
        if (name := plugins.maintain_named_by(task_type, config)) in names:
            yield name, pk


_PROPERTY_PARAMETERS = Parameter.objects.filter(source=Parameter.Source.PROPERTY)
_TASK_REPORTS = Report.objects.exclude(task=None)
_DEFAULT_REPORTS = Report.objects.filter(task=None)

CONDITION = Use(
    "condition",
    Task,
    _conditions,
    gettext_lazy("These need a success of %(name)s, and are skipped for good without it: %(who)s."),
)
WORKFLOW = Use(
    "workflow",
    Task,
    _named(Dependency.objects.all(), "child__name", "parent"),
    gettext_lazy("These workflows lose a step, %(name)s: %(who)s."),
)
STEP = Use(
    "step",
    Task,
    _named(Dependency.objects.all(), "parent__name", "child"),
    gettext_lazy("These are steps of %(name)s, which will not launch them any more: %(who)s."),
)
WAIT = Use(
    "wait",
    Task,
    _named(Wait.objects.filter(awaited__deleted_at=None), "awaited__name", "task"),
    gettext_lazy("These wait for %(name)s, and stay blocked without it: %(who)s."),
)
#: Not in `USES`, since it refers to no task that is still there.
FORMER_WAIT = Use(
    "former_wait",
    Task,
    _named(Wait.objects.filter(awaited__deleted_at__isnull=False), "awaited__name", "task"),
    "",
)
OUTPUT = Use(
    "output",
    Task,
    _output_readers,
    gettext_lazy("These read an output of %(name)s, and fail without it: %(who)s."),
)
PARAMETER = Use(
    "parameter",
    Property,
    _named(_PROPERTY_PARAMETERS, "value", "task"),
    gettext_lazy("These read the property %(name)s, and fail without it: %(who)s."),
)
WORK = Use(
    "work",
    SqlMaintain,
    _maintain_tasks,
    gettext_lazy("These run the maintain %(name)s, and fail without it: %(who)s."),
)
USES = (
    *(CONDITION, WORKFLOW, STEP, WAIT, OUTPUT, PARAMETER, WORK),
    Use(
        "report",
        SqlMaintain,
        _named(_TASK_REPORTS, "maintain", "task"),
        gettext_lazy("These have a report that runs %(name)s, and fails without it: %(who)s."),
    ),
    Use(
        "default_report",
        SqlMaintain,
        _named(_DEFAULT_REPORTS, "maintain", "project"),
        gettext_lazy("A default report of these projects fails without %(name)s: %(who)s."),
        by=Project,
    ),
    Use(
        "run_as",
        User,
        _named(Task.objects.all(), "run_as", "pk"),
        gettext_lazy("These run as %(name)s, and go on under that name without a user: %(who)s."),
    ),
    Use(
        "report",
        User,
        _named(_TASK_REPORTS, "users__username", "task"),
        gettext_lazy("These report to %(name)s, and may be left with no recipient: %(who)s."),
    ),
    Use(
        "default_report",
        User,
        _named(_DEFAULT_REPORTS, "users__username", "project"),
        gettext_lazy("These projects report to %(name)s, and may be left with none: %(who)s."),
        by=Project,
    ),
)


def dependents_of(kind: type[Model], names: Iterable[str], *only: Use) -> list[Dependent]:
    """Every dependent, without checking permissions. Tasks have only name and project loaded."""
    wanted, found = set(names), []
    for use in only or (use for use in USES if use.of is kind):
        rows = set(use.find(wanted)) if wanted else set()
        among: QuerySet[Any] = (
            Task.objects.only("name", "project") if use.by is Task else Project.objects.all()
        )
        owners = among.in_bulk({pk for _name, pk in rows})
        its = [Dependent(use, name, owners[pk]) for name, pk in rows if pk in owners]
        found += sorted(its, key=lambda each: (each.name, each.owner.name))
    return found


def visible(dependents: Iterable[Dependent], user: Actor) -> list[Dependent]:
    projects = set(Project.objects.visible_to(user).values_list("pk", flat=True))
    return [each for each in dependents if _project_id(each.owner) in projects]


def sentences(dependents: Collection[Dependent], user: Actor, text: Any = None) -> list[str]:
    """One for each use and name: its loss, or `text`. Hidden tasks are only counted."""
    if not dependents:
        return []
    shown = set(visible(dependents, user))
    groups = defaultdict(list)
    for each in dependents:
        groups[each.use, each.name].append(each)
    return [
        (text or use.loss)
        % {
            "name": quoted(name),
            "who": listed(
                [each.owner.name for each in group if each in shown],
                hidden=sum(each not in shown for each in group),
            ),
        }
        for (use, name), group in groups.items()
    ]


def consequences(row: Model, user: Actor) -> list[str]:
    """What deleting a property, an SQL maintain or a user means for those that refer to it."""
    found = sentences(dependents_of(type(row), [str(row)]), user)
    if isinstance(row, User) and SystemSettings.load().run_as == row.username:
        found.append(_("%s is the default user to run as, in the system settings.") % quoted(row))
    return found


def of_tasks(tasks: Iterable[Task]) -> list[Dependent]:
    """The dependents of these tasks, other than the tasks themselves."""
    names = {task.name for task in tasks}
    return [each for each in dependents_of(Task, names) if each.owner.name not in names]


def user_notes(name: str) -> list[str]:
    """Notes for an administrator if work is set to run as this name, and no such user exists."""
    if User.objects.filter(username=name).exists():
        return []
    notes = sentences(dependents_of(User, [name]), None)
    if SystemSettings.load().run_as == name:
        notes.append(_("There is no user %s, who is the default user to run as.") % quoted(name))
    return notes


def _project_id(owner: Task | Project) -> int:
    return owner.project_id if isinstance(owner, Task) else owner.pk
