"""Reads the plan in which a Resume or a group's retry is told what an earlier try has done.

A plan is a tree, worked out whole beforehand, so the earlier executions may be pruned meanwhile:

    done     the id of the execution in which this step, and all below it, succeeded
    live     with `done`, the ids of a step's executions that had not ended when a group was retried
    own      the status of its own work, if that need not run again; with `note`, why
    by_hand  with `own`, someone has marked it as done, so it waits for nothing but other steps
    needed   its `only_if` was met, and is not checked again
    outputs  what the work that is done has set, by its task's id
    untaken  with `done`, the ids of the handlers below it that had no failure to handle
    unneeded with `done` or `own`, the ids of the groups that ran no member, as they were not needed
    steps    the plans of its steps, by key
    on       for a step that ran on every worker, the plan on each, by its name
    after    the ids of tasks that are run again before it, and that it awaits even in an `any`
    from     at the top, the id of the task that a Resume was asked to start from

`lifecycle/resumption.py` makes plans, and `lifecycle/step_tree.py` takes work out of them.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from tasks.models import Dependency, Execution

ResumePlan = dict[str, Any]

#: The parts that list tasks which count as done, although they did not run.
PASSED_OVER = ("untaken", "unneeded")

_ITEM = "item "


def step_plans(execution: Execution) -> list[ResumePlan]:
    """The plan of each of the execution's `steps`, empty where nothing was done."""
    plans = execution.resume_plan.get("steps")
    if not plans:
        return [{}] * len(execution.steps)
    return [plans.get(key, {}) for key in step_keys(execution)]


def step_keys(execution: Execution) -> list[str]:
    """Keys for the execution's steps, which stay valid when steps are added, removed or moved."""
    seen: Counter[str] = Counter()
    keys = []
    for step in execution.steps:
        key = f"{'member' if step['kind'] == Dependency.Kind.MEMBER else 'after'} {step['task']}"
        if "item" in step:
            key = f"{_ITEM}{step['item']}"
        seen[key] += 1
        keys.append(f"{key} {seen[key]}")
    return keys


def parts_of(plan: ResumePlan) -> Iterator[ResumePlan]:
    """The plan, and all plans below it but those of items."""
    yield plan
    for key, below in (plan.get("steps", {}) | plan.get("on", {})).items():
        if not key.startswith(_ITEM):
            yield from parts_of(below)


def keeps_step(plan: ResumePlan, task_id: int, workflow_ids: Collection[int]) -> bool:
    """Whether this step's work is done by the plan. `workflow_ids` are the tasks above the step."""
    for key, below in plan.get("steps", {}).items():
        step_id = 0 if key.startswith(_ITEM) else int(key.split()[1])
        if step_id == task_id and below.keys() & {"done", "own"}:
            return True
        if step_id in workflow_ids and keeps_step(below, task_id, workflow_ids):
            return True
    on_each = [keeps_step(each, task_id, workflow_ids) for each in plan.get("on", {}).values()]
    return "done" in plan or (bool(on_each) and all(on_each))


def bare(plan: ResumePlan) -> ResumePlan:
    """Only what `keeps_step` reads: no outputs, notes or items, which can be large."""
    kept = {name: plan[name] for name in plan.keys() & {"done", "own"}}
    for name in plan.keys() & {"steps", "on"}:
        parts = plan[name].items()
        kept[name] = {key: bare(part) for key, part in parts if not key.startswith(_ITEM)}
    return kept


def outputs_in(plan: ResumePlan) -> dict[str, dict[str, str]]:
    """All outputs that the plan keeps, by their task's id as text."""
    return {
        pk: outputs for part in parts_of(plan) for pk, outputs in part.get("outputs", {}).items()
    }
