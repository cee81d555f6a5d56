"""What has been done about a workflow since it ended, so that Resume does not do it again.

A Resume or a Run again is a workflow of its own. Its root stores in `origin_id` the original
workflow, and in `origin_path` the path to the step of the original that it repeats.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from operator import itemgetter
from typing import Any

from django.db.models import Q
from django.utils.translation import gettext as _

from tasks.engine.lifecycle import handlers, resumption
from tasks.engine.resume_plans import ResumePlan, outputs_in, step_keys
from tasks.errors import Refused
from tasks.models import Dependency, Execution, PrunedLaunch, Reason, Trigger
from tasks.models.status import Phase

#: The prefix of the launch key of a whole task that a rerun has launched.
RERUN_KEY = "rerun:"


def origin_fields(earlier: Execution) -> dict[str, Any]:
    """`origin_id` and `origin_path` for a new execution that repeats the work of `earlier`."""
    line = [*Execution.objects.filter(pk__in=earlier.ancestor_ids).order_by("pk"), earlier]
    top = line[0]
    path = list(top.origin_path or [])
    for parent, child in pairwise(line):
        if child.step is None:
            return {}
        path.append(step_keys(parent)[child.step])
    return {"origin_id": top.origin_id or top.pk, "origin_path": path}


def plan_for_resume(root: Execution, done_by_hand: Mapping[int, str]) -> ResumePlan:
    """The resume plan: the work that the workflow did, and that later executions did for it."""
    by_launch = defaultdict(list)
    for _pk, launch, plan in sorted(_later_plans(root), key=itemgetter(0)):
        by_launch[launch].append(plan)
    plan = resumption.plan_after(root, done_by_hand)
    for plans in by_launch.values():
        plan = resumption.joined(plan, resumption.least_done(plans))
        if len(plans) == 1:
            _renew_outputs(plan, plans[0])
    return handlers.with_handlers_to_do(root.task, _without_premature(root, plan))


def _renew_outputs(plan: ResumePlan, later: ResumePlan) -> None:
    """A step that had succeeded, and was run again, hands on what its last run has set."""
    if "outputs" in plan:
        newer = outputs_in(later) if "done" in plan else later.get("outputs", {})
        plan["outputs"] = {pk: newer.get(pk, kept) for pk, kept in plan["outputs"].items()}
    for key in plan.get("steps", {}).keys() & later.get("steps", {}).keys():
        _renew_outputs(plan["steps"][key], later["steps"][key])


def _without_premature(parent: Execution, plan: ResumePlan) -> ResumePlan:
    """Drop reruns of cancelled steps from the plan while an earlier step is still to run.

    Such a rerun had stale input, so the step must run once more.
    """
    if "done" in plan:
        return plan
    keys, steps = step_keys(parent), dict(plan.get("steps", {}))
    children = Execution.objects.filter(parent=parent, parent_attempt=parent.attempt)
    unfinished_kinds = set()
    for child in children.defer("result").order_by("step"):
        if child.step is None or child.item is not None:
            continue
        key, kind = keys[child.step], parent.steps[child.step]["kind"]
        # A step that its waits skipped was not cancelled, and its rerun had to meet those waits.
        was_cancelled = child.reason == Reason.DEPENDENCY and child.phase != Phase.WAIT
        if was_cancelled and kind in unfinished_kinds:
            steps[key] = child.resume_plan
        elif child.steps and "on" not in steps[key]:
            steps[key] = _without_premature(child, steps[key])
        is_passed_over = child.reason in (Reason.INACTIVE, Reason.NOT_NEEDED)
        is_finished = steps[key].keys() & {"done", "own"} or is_passed_over
        if not is_finished and kind != Dependency.Kind.NON_BLOCKING:
            unfinished_kinds.add(kind)
    return plan | {"steps": steps}


def _later_plans(root: Execution) -> Iterator[tuple[int, str, ResumePlan]]:
    """The id and launch key of each later execution, with its work as a plan of `root`.

    The executions of one launch on every worker share a key.
    """
    origin_id, path = root.origin_id or root.pk, root.origin_path or []
    for later in [
        *Execution.objects.filter(origin_id=origin_id, pk__gt=root.pk),
        *_backfills(root),
    ]:
        its_path = later.origin_path or []
        if not _concerns(root, its_path, later.target):
            continue
        if Execution.objects.live().filter(Q(pk=later.pk) | Q(root=later)).exists():
            raise Refused(
                _("Execution %d is doing some of this work again. Resume once it has ended.")
                % later.pk
            )
        plan = resumption.plan_after(later)
        if its_path == path and "done" not in plan and _replaces_earlier_work(later):
            message = _("This has been run again since, as execution %d. Resume that one.")
            raise Refused(message % later.pk)
        yield later.pk, later.launch, _moved(plan, its_path, path)
    for pruned in PrunedLaunch.objects.filter(origin_id=origin_id, execution_id__gt=root.pk):
        if _concerns(root, pruned.origin_path, pruned.ending["target"]):
            yield pruned.execution_id, pruned.launch, _moved(pruned.plan, pruned.origin_path, path)


def _replaces_earlier_work(later: Execution) -> bool:
    """Whether it was launched because what had succeeded before it is no longer good."""
    return later.launch_key.startswith(RERUN_KEY) or "from" in later.resume_plan


def _backfills(root: Execution) -> list[Execution]:
    """The later backfills of the root's due time that have the same values."""
    if root.origin_path:
        return []
    later = root.task.executions.filter(item=None, pk__gt=root.pk, due_at=root.due_at)
    return [
        row
        for row in later.filter(trigger=Trigger.BACKFILL)
        if row.given == root.given or (row.started_at and row.parameters == root.parameters)
    ]


def _concerns(root: Execution, other: list[str], target: str) -> bool:
    """Whether the step at the other path is `root` on the same worker, or lies above or below."""
    path = root.origin_path or []
    if path == other and root.target and target:
        return root.target == target
    return all(key == other_key for key, other_key in zip(path, other, strict=False))


def _moved(plan: ResumePlan, of: list[str], to: list[str]) -> ResumePlan:
    """The plan of the step at one path, as a plan of a step above or below it."""
    for key in reversed(of[len(to) :]):
        plan = {"steps": {key: plan}}
    for key in to[len(of) :]:
        plan = plan if "done" in plan else plan.get("steps", {}).get(key, {})
    return plan
