"""The graph of an execution's workflow, as far as the user may view it."""

from collections import deque
from typing import Any

from django.db.models import F, Q, QuerySet
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from scheduler_site.admin.parts.graph import MAX_NODES, Graph, Node, lay_out
from scheduler_site.templatetags.screens import duration
from tasks.engine.queries import ResumePlan, step_plans
from tasks.models import Execution, Status, Task
from tasks.models.execution import is_below
from tasks.models.project import Actor


def execution_graph(current: Execution, user: Actor) -> Graph | None:
    """The whole workflow; or, where that is too large or partly hidden, `current` downwards."""
    if current.item is not None or not (current.steps or current.root_id):
        return None
    visible = Execution.objects.visible_to(user).without_items()
    root_id = current.root_id or current.pk
    workflow = visible.filter(Q(pk=root_id) | Q(root=root_id))
    executions = _read(workflow)
    is_whole = {current.pk, *current.ancestor_ids} <= executions.keys()
    if not is_whole:
        executions = _read(workflow.filter(Q(pk=current.pk) | is_below(current)))
    top = executions.get(root_id if is_whole else current.pk)
    return _grow(top, executions, current, user) if top else None


def _read(executions: QuerySet[Execution]) -> dict[int, Execution]:
    columns = ["task__name", "status", "reason", "steps", "parent", "step", "started_at"]
    rows = (
        executions.select_related("task")
        .only(*columns, "finished_at", "resume_plan", "parent_attempt", "set_ok_by")
        .order_by("pk")
    )
    rows = rows.annotate(mode=F("task__config__mode"))
    return {execution.pk: execution for execution in rows[: MAX_NODES + 1]}


def _grow(
    top: Execution, executions: dict[int, Execution], current: Execution, user: Actor
) -> Graph | None:
    # If a step ran in several of its parent's attempts, only its latest execution is shown.
    current_ones = (each for each in executions.values() if each.parent_attempt != 0)
    launched = {(each.parent_id, each.step): each for each in current_ones}
    is_cut = len(executions) > MAX_NODES
    unfinished = (each for each in executions.values() if each.is_live or each.resume_plan)
    named = {step["task"] for each in unfinished for _index, step in _drawn(each)[:MAX_NODES]}
    viewable = set(Task.objects.visible_to(user).filter(pk__in=named).values_list("pk", flat=True))
    root = _node(top, "", current)
    queue = deque([(top, root)])
    room = MAX_NODES - 1
    while queue:
        parent, node = queue.popleft()
        steps = _drawn(parent)
        plans = step_plans(parent) if steps else []
        for index, step in steps:
            plan = plans[index]
            if not room:
                return lay_out(root, is_cut=True)
            if child := launched.get((parent.pk, index)):
                node.children.append(_node(child, step["kind"], current))
                queue.append((child, node.children[-1]))
                room -= 1
            elif step["task"] in viewable and not is_cut and (parent.is_live or "done" in plan):
                node.children.append(_unlaunched(step, plan))
                room -= 1
    return lay_out(root, is_cut=is_cut)


def _drawn(parent: Execution) -> list[tuple[int, dict[str, Any]]]:
    """The steps with their indexes. Items have a grid instead."""
    return [(index, step) for index, step in enumerate(parent.steps) if "item" not in step]


def _node(execution: Execution, kind: str, current: Execution) -> Node:
    note = execution.get_reason_display() or duration(execution.seconds)
    if items := sum("item" in step for step in execution.steps):
        note = ngettext("%s item", "%s items", items) % f"{items:,}"
    if execution.set_ok_by:
        note = _("set to OK")
    return Node(
        execution.task_id,
        execution.task.name,
        reverse("admin:execution", args=[execution.pk]),
        kind,
        execution.status,
        "" if execution.is_not_needed else note,
        reason=execution.reason,
        is_current=execution.pk == current.pk,
        is_parallel=getattr(execution, "mode", None) == "parallel",
    )


def _unlaunched(step: dict[str, Any], plan: ResumePlan) -> Node:
    if "done" in plan:
        url = reverse("admin:execution", args=[plan["done"]])
        if "live" in plan:
            return Node(step["task"], step["name"], url, step["kind"], note=_("Started earlier"))
        return Node(step["task"], step["name"], url, step["kind"], Status.OK, _("Done earlier"))
    url = reverse("admin:task", args=[step["task"]])
    return Node(step["task"], step["name"], url, step["kind"], note=_("Not started"))
