"""The graph of a task's workflow, as far as the user may view it."""

from collections import defaultdict
from typing import Any

from django.db.models import Case, When
from django.urls import reverse
from django.utils.translation import gettext as _

from scheduler_site.admin.parts.graph import MAX_NODES, Graph, Node, lay_out
from scheduler_site.admin.tasks.task_rows import type_label
from tasks.models import Dependency, Project, Task
from tasks.models.project import Actor


def task_graph(task: Task, user: Actor) -> Graph | None:
    """One query for each level of the workflow."""
    root = Node(task.pk, task.name, "", note=type_label(task.type), is_current=True)
    root.status = task.state.last_status
    level = [(task.pk, root)]
    room = MAX_NODES - 1
    while level:
        edges = _edges_from({pk for pk, _node in level}, user)
        parents, level = level, []
        for parent_id, parent in parents:
            for child_id, name, kind, type_name, status, active, mode in edges[parent_id]:
                parent.is_parallel = mode == "parallel"
                if not room:
                    return lay_out(root, is_cut=True)
                room -= 1
                note = type_label(type_name) if active else _("Inactive")
                address = reverse("admin:task", args=[child_id])
                node = Node(child_id, name, address, kind, status or "", note)
                parent.children.append(node)
                level.append((child_id, node))
    return lay_out(root, is_cut=False)


def _edges_from(parent_ids: set[int], user: Actor) -> dict[int, list[Any]]:
    rows = Dependency.objects.filter(
        parent__in=parent_ids, child__project__in=Project.objects.visible_to(user)
    ).values_list(
        "parent",
        "child",
        "child__name",
        "kind",
        "child__type",
        "child__state__last_status",
        "child__active",
        "parent__config__mode",
    )
    edges = defaultdict(list)
    members_first = Case(When(kind=Dependency.Kind.MEMBER, then=0), default=1)
    for parent_id, *edge in rows.order_by(members_first, "position")[: MAX_NODES + 1]:
        edges[parent_id].append(edge)
    return edges
