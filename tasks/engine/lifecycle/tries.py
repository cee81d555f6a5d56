"""Finds the newest try at an execution's work: in a Resume, a group's retry or a Run again."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from django.db.models import Q

from tasks.db import bulk
from tasks.engine.lifecycle import pruned_launches
from tasks.engine.resume_plans import step_keys
from tasks.models import Execution, PrunedLaunch


class Place(NamedTuple):
    """One level of the way from a workflow's root down to a step."""

    key: str
    target: str


def resumed_as(roots: Collection[Execution]) -> dict[int, int]:
    """By the id of each root that has a stored Resume: the lowest id among its executions.

    `resumed_from_id` has no index, so a search by it alone would read a task's whole history.
    """
    found: dict[int, int] = {}
    for some in bulk.batches(roots, bulk.BATCH // 4):
        near = Q(origin_id__in={root.origin_id or root.pk for root in some})
        # A Resume of version 0.1.0 has no `origin_id`, and is found by its key.
        keys = {f"resume:{root.pk}{end}" for root in some for end in ("", f"@{root.target}")}
        resumes = Execution.objects.filter(
            near | Q(launch_key__in=keys), resumed_from_id__in=[root.pk for root in some]
        )
        # Sorted here, since the database might walk the primary key to spare itself a sort.
        pairs = sorted(resumes.order_by().values_list("resumed_from_id", "pk"), reverse=True)
        found |= {root_id: pk for root_id, pk in pairs if root_id}
    return found


def resumptions_of(root: Execution) -> list[Execution]:
    """The workflow, its Resume, the Resume of that, and so on. Some may have been pruned."""
    chain = [root]
    while True:
        last = chain[-1].pk
        pk = resumed_as(chain[-1:]).get(last)
        stored = Execution.objects.filter(pk=pk).first() if pk else None
        if not (following := stored or pruned_launches.recall(f"resume:{last}")):
            return chain
        following.task = root.task
        if following.is_pruned:
            following.origin_id = chain[-1].origin_id or last
        chain.append(following)


def newest_resumption(root: Execution) -> Execution:
    """The last stored one of `resumptions_of`, which may be `root`."""
    return [each for each in resumptions_of(root) if not each.is_pruned][-1]


def latest_like(root: Execution) -> Execution:
    """The latest stored launch of the same work, however it came about. It may be `root`."""
    later = root.task.executions.filter(pk__gt=root.pk, parent=None, due_at=root.due_at)
    # A launch that ended without an attempt has done nothing to go on from.
    for row in later.filter(Q(attempt__gt=0) | Q(finished_at=None)).order_by("-pk"):
        if (row.work_key, row.origin_path or []) == (root.work_key, root.origin_path or []):
            return row
    return root


def line_of(execution: Execution) -> list[Execution]:
    """Its ancestors, the root first, and then the execution itself."""
    ancestors = Execution.objects.filter(pk__in=execution.ancestor_ids).select_related("task")
    return [*ancestors.order_by("pk"), execution]


def way_down(line: Sequence[Execution]) -> list[Place] | None:
    """None if an edit has taken one of these steps out of its parent."""
    way = []
    for parent, child in pairwise(line):
        if child.step is None:
            return None
        way.append(Place(step_keys(parent)[child.step], child.target))
    return way


def step_at(root: Execution, way: Sequence[Place]) -> Execution | None:
    """The latest execution of this step in the workflow. None if it has not launched the step."""
    found = root
    for key, target in way:
        if key not in (keys := step_keys(found)):
            return None
        tries = Execution.objects.filter(
            parent=found, step=keys.index(key), target__in=("", target)
        )
        if (latest := tries.select_related("task").order_by("pk").last()) is None:
            return None
        found = latest
    return found


def newest_whole(origin_id: int) -> Execution | None:
    """The latest stored try at the whole of a workflow, as opposed to one of its steps."""
    related = Execution.objects.filter(Q(pk=origin_id) | Q(origin_id=origin_id)).order_by("-pk")
    return next((row for row in related.defer("result") if not row.origin_path), None)


def rerun_since(root: Execution, way: Sequence[Place]) -> int | None:
    """The id of the latest launch after `root` that repeats this step, or a step above it."""
    origin_id = root.origin_id or root.pk
    path = [*(root.origin_path or ()), *(place.key for place in way)]
    targets = {"", root.target, *(place.target for place in way)}

    def repeats(other: list[str] | None, target: str) -> bool:
        return path[: len(other or ())] == (other or []) and (target in targets or targets == {""})

    later = Execution.objects.light().filter(pk__gt=root.pk)
    # A backfill of a due time that had succeeded, or was live, has no origin.
    alike = later.filter(task=root.task_id, parent=None, due_at=root.due_at)
    pruned = PrunedLaunch.objects.filter(origin_id=origin_id, execution_id__gt=root.pk)
    ids = [
        *(
            row.pk
            for row in later.filter(origin_id=origin_id)
            if repeats(row.origin_path, row.target)
        ),
        *(row.pk for row in alike if row.work_key == root.work_key and not row.origin_path),
        *(row.execution_id for row in pruned if repeats(row.origin_path, row.ending["target"])),
    ]
    return max(ids, default=None)
