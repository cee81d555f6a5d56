"""What a user may do in each project, so that a page offers only that."""

from collections import defaultdict

from tasks.access import projects_where
from tasks.models import Permission
from tasks.models.project import Actor, is_administrator


class Rights:
    """Costs a fixed number of queries, however many rows ask."""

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
