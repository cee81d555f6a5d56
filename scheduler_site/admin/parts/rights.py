"""What a user may do in each project, so that a page offers only that."""

from collections import defaultdict

from django.db.models import Exists, OuterRef, Q

from tasks.access import projects_where
from tasks.models import Permission, Project, Task
from tasks.models.project import Actor, is_administrator

#: Up to this many tasks, it is quicker to start from the user's tasks than to test each row.
FEW_TASKS = 2000


def viewable(
    user: Actor, permission: str = Permission.VIEW, task: str = "task", tag: str = ""
) -> Q:
    """A filter like `visible_to` for any model with a `task`, written for a fast query plan.

    Given a join, SQLite starts from the user's tasks however many they are, and ignores the index
    that would find the few rows wanted.
    """
    if is_administrator(user) and not tag:
        return Q()
    projects = list(Project.objects.visible_to(user, permission).values_list("pk", flat=True))
    tasks = (Task.objects.tagged(tag) if tag else Task.with_deleted).filter(project__in=projects)
    if tasks[FEW_TASKS:].exists():
        return Q(Exists(tasks.filter(pk=OuterRef(task))))
    return Q(**{f"{task}__in": tasks.values("pk")})


class Rights:
    """A user's permissions by project, read in a fixed number of queries for a whole page."""

    def __init__(self, user: Actor) -> None:
        self._everything = is_administrator(user)
        self._held: dict[int, set[str]] = defaultdict(set)
        for permission in () if self._everything else Permission.values:
            for project_id in projects_where(user, permission).values_list("pk", flat=True):
                self._held[project_id].add(permission)

    def of(self, project_id: int) -> set[str]:
        return set(Permission.values) if self._everything else self._held.get(project_id, set())

    @property
    def anywhere(self) -> set[str]:
        return set(Permission.values) if self._everything else set().union(*self._held.values())
