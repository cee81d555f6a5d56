"""Which tasks a failure holds up: those that wait for it, and those that wait for them."""

from collections.abc import Callable, Collection
from datetime import date
from typing import NamedTuple

from django.db.models import Exists, OuterRef
from django.utils.translation import gettext as _

from tasks.details import TaskRef
from tasks.models import Attention, Execution, Standing, Wait
from tasks.models.attention import task_and_date_of

#: Waiters are followed until this many are found, or for this many levels.
MAX_BLOCKED_COUNTED = 1000
_LEVELS = 50


class Waiter(NamedTuple):
    task: TaskRef
    project_id: int


class Blocked(NamedTuple):
    #: The nearest first.
    waiters: tuple[Waiter, ...] = ()
    #: There may be more than were counted.
    is_partial: bool = False

    def only(self, may_know: Callable[[Waiter], bool]) -> "Blocked":
        """What a reader may be told. The other waiters are neither named nor counted."""
        return self._replace(waiters=tuple(filter(may_know, self.waiters)))

    def sentence(self, most: int) -> str:
        return _("It blocks %s.") % self.listed(most) if self.waiters else ""

    def listed(self, most: int) -> str:
        """Names at most `most` of the waiters, and counts the rest."""
        names = ", ".join(each.task.name for each in self.waiters[:most])
        if not (rest := len(self.waiters[most:])):
            return names
        count = _("at least %s") % f"{rest:,}" if self.is_partial else f"{rest:,}"
        return _("%(names)s and %(count)s more") % {"names": names, "count": count}


def blocked_by(task_ids: Collection[int], day: date) -> Blocked:
    """The active tasks that need a success of these, but for those that are done for the date."""
    has_succeeded = Exists(
        Standing.objects.filter(task=OuterRef("task"), date=day, outcome=Standing.Outcome.SUCCEEDED)
    )
    is_live = Exists(Execution.objects.live().filter(task=OuterRef("task")))
    waits = Wait.objects.filter(
        ~has_succeeded | is_live, ends=Wait.Ends.SUCCESS, task__active=True
    ).order_by("task__name")
    found: dict[int, Waiter] = {}
    level = set(task_ids)
    for _level in range(_LEVELS):
        rows = waits.filter(awaited__in=level).values_list("task", "task__name", "task__project")
        new = {
            pk: Waiter(TaskRef(pk, name), project_id)
            for pk, name, project_id in rows.distinct()[: MAX_BLOCKED_COUNTED + len(found) + 1]
            if pk not in found and pk not in task_ids
        }
        found |= new
        level = set(new)
        if not level or len(found) > MAX_BLOCKED_COUNTED:
            break
    return Blocked(tuple(found.values())[:MAX_BLOCKED_COUNTED], is_partial=bool(level))


def held_up_with(row: Attention, known: Blocked) -> Blocked:
    """The other tasks that the row's cause holds up, but for those that are `known` already."""
    root = task_and_date_of(row.cause)
    behind_root = blocked_by({root[0]}, row.date) if root and row.date else Blocked()
    alike = Attention.objects.filter(cause=row.cause, date=row.date).order_by("task__name")
    rows = alike.values_list("task", "task__name", "task__project").distinct()
    flagged = [
        Waiter(TaskRef(pk, name), project) for pk, name, project in rows[:MAX_BLOCKED_COUNTED]
    ]
    left_out = {row.task_id, *(each.task.id for each in known.waiters)}
    others = dict.fromkeys(
        it for it in (*flagged, *behind_root.waiters) if it.task.id not in left_out
    )
    return Blocked(tuple(others), behind_root.is_partial or len(flagged) == MAX_BLOCKED_COUNTED)
