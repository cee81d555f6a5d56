"""What a task waits for, and what waits for it, as far as the user may view those tasks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from django.db.models import F, QuerySet
from django.utils.translation import gettext as _

from scheduler_site.templatetags.screens import duration
from tasks.models import Project, Task, Wait
from tasks.models.project import Actor

WAITERS_SHOWN = 50


@dataclass
class Line:
    """One wait, seen from either of its ends."""

    name: str
    #: The rest of the wait, in words.
    terms: str = ""
    #: Set if the name is that of a task that the user can open.
    task_id: int | None = None
    is_file: bool = False
    is_deleted: bool = False


@dataclass
class Waits:
    #: For each entry of `waits_for`, the alternatives of which one is enough.
    entries: list[list[Line]]
    waiters: list[Line]
    more_waiters: int


def waits_of(task: Task, user: Actor) -> Waits:
    projects = Project.objects.visible_to(user)
    incoming = task.waiters.filter(task__project__in=projects, task__deleted_at=None)
    named = incoming.annotate(name=F("task__name")).order_by("name", "pk")[:WAITERS_SHOWN]
    waiters = [Line(wait.name, _terms(wait), wait.task_id) for wait in named]
    more = incoming.count() - WAITERS_SHOWN if len(waiters) == WAITERS_SHOWN else 0
    return Waits(_entries(task, projects) if task.has_needs else [], waiters, more)


def _entries(task: Task, projects: QuerySet[Project]) -> list[list[Line]]:
    waits = list(task.waits.select_related("server"))
    awaited = Task.with_deleted.filter(pk__in=task.waits.values("awaited"), project__in=projects)
    visible = awaited.only("name", "deleted_at").in_bulk()

    def line(wait: Wait) -> Line:
        if wait.awaited_id is None:
            place = f"{wait.server.name}:{wait.file}" if wait.server else wait.file
            settled = _("unchanged for %s") % duration(wait.settle) if wait.settle else ""
            return Line(place, settled, is_file=True)
        if (other := visible.get(wait.awaited_id)) is None:
            return Line(_("(hidden)"))
        if other.deleted_at:
            return Line(other.name, _terms(wait), is_deleted=True)
        return Line(other.name, _terms(wait), other.pk)

    return [list(map(line, entry)) for _entry, entry in groupby(waits, lambda wait: wait.entry)]


def _terms(wait: Wait) -> str:
    return ", ".join(_each_term(wait))


def _each_term(wait: Wait) -> Iterator[str]:
    if wait.ends == Wait.Ends.FAILURE:
        yield _("on failure")
    elif wait.ends == Wait.Ends.ANY:
        yield _("on any ending")
    else:
        yield _("on success")
    if wait.count > 1:
        yield _("of %d files") % wait.count
    if wait.date == Wait.Date.PREVIOUS:
        yield _("for the previous date")
    if wait.if_not_due == Wait.IfNotDue.GO:
        yield _("only on dates when it is due")
