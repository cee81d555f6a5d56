"""Moves simulated workflows on, by the engine's `workflow.next_move`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import date, datetime
from typing import Any

from tasks.db.new_rows import new_row
from tasks.details import Detail
from tasks.engine.queries import rules
from tasks.engine.queries.rules import workflow
from tasks.models import Dependency, Execution, Reason, Standing, Task, Trigger
from tasks.models.status import SUCCESSES, Phase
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
            "lineage": f"{row.lineage}{row.pk}/",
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


def plan_of_what_is_done(
    world: World, task_id: int, day: date, due_at: datetime
) -> rules.ResumePlan:
    """For a Resume: which steps the day's record has as done for this due time."""
    steps, plans = world.estate.steps.get(task_id, []), {}
    for key, step in zip(rules.step_keys(new_row(Execution, steps=steps)), steps, strict=True):
        rows = [row for row in world.record.rows(step["task"], day) if row.due_at == due_at]
        if any(row.outcome == Standing.Outcome.BRANCH_NOT_TAKEN for row in rows):
            continue
        if rows and all(row.outcome and row.is_success for row in rows):
            plans[key] = {"done": rows[0].execution_id}
        elif rows:
            plans[key] = plan_of_what_is_done(world, step["task"], day, due_at)
    plan: rules.ResumePlan = {"steps": plans} if plans else {}
    own = [row for row in world.record.rows(task_id, day) if row.due_at == due_at]
    is_group = world.estate.tasks[task_id].is_group
    if steps and own and not is_group and all(row.status in SUCCESSES for row in own):
        plan["own"] = "ok"
    return plan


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
    at_once = (fan_out.at_once if fan_out else None) or rules.MAX_LIVE_ITEMS
    return workflow.Move(launch=to_do[launched : launched + max(at_once - parent.live_children, 0)])


def _children(parent: Job, steps: Iterable[int]) -> dict[int, list[workflow.Child]]:
    launched = (step for step in steps if step in parent.children)
    return {step: [_as_child(job.row) for job in parent.children[step]] for step in launched}


def _as_child(row: Execution) -> workflow.Child:
    return workflow.Child._make(
        not row.steps if name == "is_leaf" else getattr(row, name)
        for name in workflow.Child._fields
    )
