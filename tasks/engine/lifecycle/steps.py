"""Drafts of a workflow's steps, with what each inherits from its parent."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from tasks import links
from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.details import Detail, wordings
from tasks.engine.days.decisions import is_skipped
from tasks.engine.lifecycle import carried_secrets, items
from tasks.engine.lifecycle.outlines import outline_of
from tasks.engine.lifecycle.resumption import plan_on, workers_behind
from tasks.engine.lifecycle.workflow import Move, has_items
from tasks.engine.queue import drafts
from tasks.engine.resume_plans import step_keys
from tasks.engine.specs import parameters_of, tasks_by_id
from tasks.models import Dependency, Execution, Parameter, Reason, Task, Trigger
from tasks.models.status import Phase


def list_steps(new: Sequence[Execution]) -> None:
    """Note each draft's steps as they are now, so that one deleted later is still accounted for."""
    steps = defaultdict(list)
    for parent, child, name, kind, maker in _edges({execution.task_id for execution in new}):
        step = {"task": child, "name": name, "kind": kind}
        steps[parent].append(step | {"made_by": maker} if maker else step)
    for execution in new:
        # The task's dependencies follow all of its items, not each one.
        execution.steps = steps.get(execution.task_id, []) if execution.item is None else []


def follow_definitions(unstarted: Sequence[Execution]) -> None:
    """An attempt runs with its task's latest definition, so its steps and values follow that."""
    _list_steps_again(unstarted)
    _inherit_again(
        [execution for execution in unstarted if execution.parent_id and execution.item is None]
    )
    holders = [row for row in unstarted if row.secret_values and not row.parent_id]
    for execution in holders:
        names = carried_secrets.secret_names(execution)
        execution.secret_values = carried_secrets.carry(execution, names).values
    bulk.update(holders, ["secret_values"])


def _list_steps_again(unstarted: Sequence[Execution]) -> None:
    """Refresh `steps` of stored executions whose next attempt runs an edited definition."""
    before = {execution.pk: (execution.steps, step_keys(execution)) for execution in unstarted}
    list_steps(unstarted)
    changed = {row.pk: row for row in unstarted if row.steps != before[row.pk][0]}
    bulk.update(list(changed.values()), ["steps"])
    # The children of earlier attempts point into their parent's list.
    indexes = {
        pk: {key: index for index, key in enumerate(step_keys(execution))}
        for pk, execution in changed.items()
        if execution.attempt
    }
    for ids in bulk.batches(indexes):
        children = Execution.objects.filter(parent__in=ids).values_list("pk", "parent", "step")
        moved = [
            Execution(pk=pk, step=indexes[parent].get(before[parent][1][step]))
            for pk, parent, step in children
            if parent and step is not None
        ]
        bulk.update(moved, ["step"])


def _inherit_again(unstarted: Sequence[Execution]) -> None:
    """Refresh the inherited values of stored steps, whose tasks may have other variables now."""
    variables = _variables({execution.task_id for execution in unstarted})
    for some in bulk.batches(unstarted):
        parents = Execution.objects.defer("result").in_bulk({row.parent_id for row in some})
        for execution in some:
            values = _inherited(parents[execution.parent_id], variables[execution.task_id])
            execution.given, execution.secret_values = values["given"], values["secret_values"]
        bulk.update(some, ["given", "secret_values"])


@prepared
def _edges(task_ids: Collection[int]) -> QuerySet[Dependency, tuple[Any, ...]]:
    edges = Dependency.objects.filter(parent__in=task_ids).order_by("position", "pk")
    return edges.values_list("parent", "child", "child__name", "kind", "made_by_id")


def drafts_for(moves: Sequence[tuple[Execution, Move]], now: datetime) -> list[Execution]:
    wanted = {
        parent.steps[step]["task"]
        for parent, move in moves
        for step in (*move.launch, *move.cancel)
    }
    if not wanted:
        return []
    tasks = {task.pk: task for task in tasks_by_id(wanted)}
    variables = _variables(wanted if any(parent.parameters for parent, _ in moves) else ())
    return [
        draft for parent, move in moves for draft in _drafts(parent, move, tasks, variables, now)
    ]


def _variables(task_ids: Collection[int]) -> dict[int, set[str]]:
    variables = defaultdict(set)
    for parameter in parameters_of(task_ids) if task_ids else ():
        if parameter.source == Parameter.Source.VARIABLE:
            variables[parameter.task_id].add(parameter.name)
    return variables


def _drafts(
    parent: Execution,
    move: Move,
    tasks: dict[int, Task],
    variables: dict[int, set[str]],
    now: datetime,
) -> Iterator[Execution]:
    if not (move.launch or move.cancel):
        return
    plans = outline_of(parent).plans
    of_items = items.inherited_fields(parent) if has_items(parent) and not parent.own_status else {}
    for step in sorted([*move.launch, *move.cancel]):
        task = tasks[parent.steps[step]["task"]]
        key = f"step:{parent.pk}:{parent.attempt}:{step}"
        fields: dict[str, Any] = {
            "trigger": Trigger.PARENT,
            "launched_by": parent.task.name,
            "business_date": parent.date,
            "variant": parent.variant,
            "purpose": parent.purpose,
            "file": parent.file,
            "found_file": parent.found_file,
            "parent_id": parent.pk,
            "root_id": parent.root_id or parent.pk,
            "lineage": parent.lineage_of_steps,
            "step": step,
            "parent_attempt": parent.attempt,
            "resume_plan": plans[step],
            # A skipped step inherits the values too, for a Run again.
            **_inherited(parent, variables[task.pk]),
        }
        if of_items:
            fields |= of_items | items.own_fields(parent.steps[step])
        if step in move.cancel:
            if move.cancel_as == Reason.NOT_NEEDED:
                fields["phase"] = Phase.WAIT
            why = move.cancel[step]
            yield drafts.skip(task, key, parent.due_at, now, move.cancel_as, why, **fields)
        elif obstacle := _obstacle(parent, step, task, now):
            yield drafts.skip(task, key, parent.due_at, now, *obstacle, **fields)
        elif of_items:
            # On every worker, each worker's parent runs the items there.
            yield from drafts.runs(task, key, parent.due_at, now, parent.target, **fields)[:1]
        else:
            # The step also waits for each worker on which it failed, even one that is away now.
            by_target = {
                draft.target: draft
                for only_on in ("", *workers_behind(plans[step]))
                for draft in drafts.runs(task, key, parent.due_at, now, only_on, **fields)
            }
            for draft in by_target.values():
                draft.resume_plan = plan_on(draft.target, plans[step])
                yield draft


def _obstacle(
    parent: Execution, step: int, task: Task, now: datetime
) -> tuple[Reason, Detail | str] | None:
    if not task.active:
        return Reason.INACTIVE, f"The task was {'deleted' if task.deleted_at else 'inactive'}."
    if links.has_lapsed(parent.steps[step].get("made_by"), task.project_id):
        return Reason.DEPENDENCY, wordings.LINK_LAPSED()
    # A pause lets what has begun go on, and items are the work of their parent.
    is_paused = task.is_paused(now) and "item" not in parent.steps[step]
    if is_paused and not is_skipped(task, parent.date):
        return Reason.PAUSED, drafts.pause_detail(task)
    return None


def _inherited(parent: Execution, names: set[str]) -> dict[str, dict[str, str]]:
    """The values that a step inherits. Secrets stay secret whatever type the step gives them."""
    secrets = {name: text for name, text in parent.secret_values.items() if name in names}
    plain = names & parent.parameters.keys() - secrets.keys()
    return {"given": {name: parent.parameters[name] for name in plain}, "secret_values": secrets}
