"""Finds tasks by their names, which are unique among those that are not deleted."""

from collections.abc import Collection

from django.db.models import QuerySet

from tasks.db.prepared import prepared
from tasks.models import Task


def ids_by_name(names: Collection[str]) -> dict[str, int]:
    return dict(_names_and_ids(names)) if names else {}


@prepared
def _names_and_ids(names: Collection[str]) -> QuerySet[Task, tuple[str, int]]:
    return Task.objects.filter(name__in=names).values_list("name", "pk")
