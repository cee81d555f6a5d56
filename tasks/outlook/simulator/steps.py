"""Moves simulated workflows on, by the engine's `workflow.next_move`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from tasks.details import Detail
from tasks.engine.queries import rules
from tasks.engine.queries.rules import workflow
from tasks.errors import Refused
from tasks.models import Dependency, Execution, Reason, Standing, Status, Task, Trigger
from tasks.models.status import Phase
from tasks.outlook.simulator.slots import Slots
from tasks.outlook.simulator.world import Job, World


def next_move(world: World, parent: Job, ended: Collection[Job]) -> workflow.Move:
    """`ended` has its children that have just ended."""
    row = parent.row
    outline = parent.outline = parent.outline or rules.Outline(row)
    is_cut_short = workflow.is_cut_short(row, world.clock)
    if workflow.has_items(row) and not row.own_status and not is_cut_short:
        move = _move_of_items(world, parent, outline)
        if move.launch or move.cancel or parent.live_children:
            return move
    elif ended and outline.is_long and not is_cut_short:
        # As in the engine, a long workflow looks only at the step that ended and at the next one.
        near = {child.row.step for child in ended if child.row.step is not None}
        near |= {outline.following[step] for step in near if step in outline.following}
        to_do = defaultdict(list)
        for step in sorted(near):
            to_do[row.steps[step]["kind"]].append(step)
        move = workflow.next_move(row, to_do, _children(parent, near), world.clock)
        awaits_all = not row.own_status or parent.task.warn_on_dependency_error
        if move.verdict and parent.live_children and awaits_all:
            return workflow.Move()
        if not (move.cancel or move.verdict):
            return move
    return workflow.next_move(row, outline.to_do, _children(parent, parent.children), world.clock)


def launch(world: World, slots: Slots, parent: Job, move: workflow.Move) -> Iterator[Job]:
    """The steps that the move launches or cancels."""
    row = parent.row
    plans = parent.outline.plans if parent.outline else []
    for index in sorted([*move.launch, *move.cancel]):
        step = row.steps[index]
        task = world.estate.tasks[step["task"]]
        fields: dict[str, Any] = {
            "trigger": Trigger.PARENT,
            "variant": row.variant,
            "purpose": row.purpose,
            "file": row.file,
            "parent_id": row.pk,
            "root_id": row.root_id or row.pk,
            "lineage": row.lineage_of_steps,
            "step": index,
            "parent_attempt": row.attempt,
            "resume_plan": plans[index],
        }
        reason = move.cancel_as if index in move.cancel else _obstacle(world, task, step, row.date)
        targets = [""] if reason else slots.targets(task)
        if "item" in step:
            fields |= {"item": step["item"], "uses": row.uses}
            fields |= {"server_id": step["server"]} if "server" in step else {}
            targets = [row.target]
        for target in targets:
            job = world.add(
                world.draft(task, row.due_at, row.date, target=target, **fields), parent
            )
            if reason:
                world.skip(job, reason, Phase.WAIT if reason == Reason.NOT_NEEDED else "")
            yield job


def plan_of_resume(world: World, failed: Standing) -> rules.ResumePlan:
    """What a Resume would find done. Once the workflow is pruned, all of it must run again."""
    task = world.estate.tasks[failed.task_id]
    if failed.status == Status.SKIPPED or not (task.item_name or world.estate.steps.get(task.pk)):
        return {}
    if job := world.jobs.get(failed.execution_id):
        plan = rules.plan_for_next_try(job.row, world.workflows.family_of(job.row))
    elif (row := Execution.objects.filter(pk=failed.execution_id).defer("result").first()) is None:
        return {}
    else:
        plan = _plan_after_stored(row)
    return {} if "done" in plan else plan


def _plan_after_stored(row: Execution) -> rules.ResumePlan:
    # A step has no Resume of its own, and one is refused while some of the work runs again.
    if not row.root_id:
        with suppress(Refused):
            return rules.plan_for_resume(row, {})
    return rules.plan_for_next_try(row)


def _obstacle(world: World, task: Task, step: dict[str, Any], day: date) -> Reason | None:
    if not task.active:
        return Reason.INACTIVE
    return Reason.PAUSED if world.is_paused(task, day) and "item" not in step else None


def _move_of_items(world: World, parent: Job, outline: rules.Outline) -> workflow.Move:
    fan_out = world.estate.fan_outs.get(parent.task.pk)
    to_do, launched = outline.to_do[Dependency.Kind.MEMBER], len(parent.children)
    if fan_out and 0 < (fan_out.stop_after_failures or 0) <= parent.failed_children:
        live = (job for jobs in parent.children.values() for job in jobs if job.is_unstarted)
        return workflow.Move(
            cancel=dict.fromkeys(to_do[launched:], Detail()),
            withdraw={job.row.pk: Detail() for job in live},
        )
    at_once = fan_out.at_once if fan_out else None
    return workflow.Move(launch=rules.next_items(to_do, launched, parent.live_children, at_once))


def _children(parent: Job, steps: Iterable[int]) -> dict[int, list[workflow.Child]]:
    launched = (step for step in steps if step in parent.children)
    return {step: [_as_child(job.row) for job in parent.children[step]] for step in launched}


def _as_child(row: Execution) -> workflow.Child:
    return workflow.Child._make(
        not row.steps if name == "is_leaf" else getattr(row, name)
        for name in workflow.Child._fields
    )
