"""Runs a task again for a business date and, if asked, all that waits for it on that date.

Everything is queued at once, and the waits put it in order: a waiter sees the new, live execution
of what it awaits. A step has none until its workflow reaches it, so its record is marked outdated.
"""

import uuid
from collections.abc import Callable, Iterator
from datetime import date, datetime
from typing import Any, NamedTuple

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.details import Detail, TaskRef, Wording
from tasks.engine.controls import launches, notes, resuming_from
from tasks.engine.controls.dated_work import Work
from tasks.engine.controls.live_reruns import RERUN, under_way
from tasks.engine.controls.rerun_scope import Part, Scope
from tasks.engine.lifecycle import propagation, repairs, transitions
from tasks.engine.queue import drafts
from tasks.engine.resume_plans import ResumePlan
from tasks.errors import Refused
from tasks.models import (
    Execution,
    Parameter,
    Standing,
    Status,
    Task,
    Trigger,
)
from tasks.models.status import Purpose
from tasks.values import check_required

_WORKFLOWS_SPELLED_OUT = 5

VALUES_UNKNOWN = Wording(
    "rerun_with_defaults",
    gettext_noop("{path} gets its default values, since its last execution has been pruned."),
)


class Rerun(NamedTuple):
    #: New and reused ones. The first is of the task that was asked for, or of its workflow.
    executions: list[Execution]
    by: str
    at: datetime
    is_new: bool = True
    remarks: Detail = Detail()


def rerun(
    task: Task,
    day: date,
    by: str,
    note: str = "",
    downstream: bool = False,
    check: Callable[[Task], None] = lambda _task: None,
) -> Rerun:
    """`check` is given each task before it is launched or named, and may raise."""
    with engine_transaction():
        task, now = launches.launchable(task), timezone.now()
        if earlier := under_way(task, day, downstream):
            launched, asked = earlier
            check(launched[0].task)
            return Rerun(launched, asked.values["by"], asked.at, is_new=False)
        scope, request = Scope(task, day, downstream, check, now), uuid.uuid4().hex
        executions: list[Execution] = []
        for part in scope.parts.values():
            for work in part.work:
                key = f"{repairs.RERUN_KEY}{request}:{len(executions)}"
                executions += _reused(part, work, scope) or _drafts(part, work, scope, key, by)
        for part in scope.parts.values():
            part.tree.outdate_records(day)
        reused = [row.pk for row in executions if row.pk and not row.attempt]
        reused += _take_back_forces(executions, scope, task)
        if new := [row for row in executions if not row.pk]:
            transitions.enqueue(new, now)
        transitions.reconsider(reused, now)
        path = [TaskRef(task.pk, task.name)]
        said = RERUN(by=by, path=path, date=str(day), request=request, downstream=downstream)
        notes.write_in_timeline(executions, said, by, note, now)
        resumed = [row for row in new if row.resume_plan.get("steps")][:_WORKFLOWS_SPELLED_OUT]
        steps = map(resuming_from.what_runs_in, resumed)
        remarks = Detail.of(*steps, *scope.left_out.values(), *_unknown_values(scope))
        return Rerun(executions, by, now, remarks=remarks)


def _reused(part: Part, work: Work, scope: Scope) -> list[Execution]:
    """The work's live executions, if they have yet to start what is to run again."""
    if again := _step_run_again(work):
        raise _busy_with(part, again)
    ids = [row.pk for row in work.executions]
    below = Execution.objects.filter(root__in=ids)
    # The row locks keep a claim from starting one before it is judged again.
    live = list(propagation.locked().filter(Q(pk__in=ids) | Q(root__in=ids), finished_at=None))
    if not live:
        return []
    roots = [row for row in live if row.pk in ids]
    if len(roots) == len(ids) and not any(row.attempt for row in roots):
        for row in roots:
            row.resume_plan = part.tree.plan_from(row.resume_plan, scope.ending_anew)
            row.save(update_fields=["resume_plan"])
        return roots
    has_begun = below.filter(task__in=part.tree.redone).exclude(status=Status.QUEUED, attempt=0)
    is_too_late = any(row.stopped_by or part.tree.counts_as_done(row.resume_plan) for row in roots)
    # Only a new plan could tell a step not to start on another entry of an `any`.
    is_too_late |= bool(part.tree.plan_from({}, scope.ending_anew))
    if len(roots) == len(ids) and not (part.is_whole or is_too_late or has_begun.exists()):
        return roots
    raise _busy_with(part, (roots or work.executions)[0])


def _step_run_again(work: Work) -> Execution | None:
    """A live Run again of one of the work's steps, which is a workflow of its own."""
    origins = {row.origin_id or row.pk for row in work.executions if _is_whole_workflow(row)}
    live = Execution.objects.live().filter(origin_id__in=origins).light()
    return next((row for row in live if row.origin_path), None)


def _is_whole_workflow(row: Execution) -> bool:
    return bool(row.steps) and not (row.parent_id or row.origin_path)


def _busy_with(part: Part, live: Execution) -> Refused:
    message = _(
        "%(task)s is under way for that date, as execution %(id)d. "
        "Stop it, or let it end, and ask again. Nothing was queued."
    )
    return Refused(message % {"task": part.task.name, "id": live.pk})


def _take_back_forces(executions: list[Execution], scope: Scope, first: Task) -> list[int]:
    """A forced waiter would start on the old input. Returns the ids of those that now wait."""
    ids = {row.pk for row in executions if row.pk}
    forced = [
        row
        for row in propagation.locked().filter(
            finished_at=None, is_forced=True, attempt=0, item=None
        )
        if (row.root_id or row.pk) in ids and row.task_id in scope.ending_anew - {first.pk}
        if "own" not in row.resume_plan
    ]
    for row in forced:
        row.is_forced = None
    bulk.update(forced, ["is_forced"])
    return [row.pk for row in forced]


def _drafts(part: Part, work: Work, scope: Scope, key: str, by: str) -> list[Execution]:
    task, tree = launches.launchable(part.task), part.tree
    if work.executions and not part.is_whole:
        return [
            draft
            for root in work.executions
            for draft in resuming_from.drafts_from(
                resuming_from.Newest.of(root),
                tree,
                part.start,
                by,
                rerun_elsewhere=scope.ending_anew,
            )
        ]
    done = {} if part.is_whole else _done_by_record(part, work)
    fields: dict[str, Any] = {
        "trigger": Trigger.MANUAL,
        "launched_by": by,
        "resume_plan": tree.plan_from(done, scope.ending_anew),
    }
    if work.executions:
        return launches.drafts_like(work.executions[0], key, None, **fields)
    check_required(task, work.values)
    fields |= {"business_date": scope.day, "variant": work.variant, "purpose": Purpose.REPAIR}
    return drafts.runs(task, key, work.due_at, timezone.now(), "", given=work.values, **fields)


def _done_by_record(part: Part, work: Work) -> ResumePlan:
    """The plan of a workflow whose executions have been pruned."""
    if work.standing is None or not work.standing.is_success:
        raise Refused(
            _("What %s had done for that date has been pruned. Run all of it again instead.")
            % part.task.name
        )
    rows = Standing.objects.filter(date=work.standing.date, due_at=work.due_at, last_due_at=None)
    mine = [row for row in rows.order_by("execution_id") if row.task_id in part.tree.tasks]
    return {
        "done": work.standing.execution_id,
        "outputs": {str(row.task_id): row.outputs for row in mine if row.outputs},
        "untaken": [row.task_id for row in mine if row.outcome == row.Outcome.BRANCH_NOT_TAKEN],
        "unneeded": [row.task_id for row in mine if row.outcome == row.Outcome.NOT_NEEDED],
    }


def _unknown_values(scope: Scope) -> Iterator[Detail]:
    for part in scope.parts.values():
        task = part.task
        is_pruned = any(work.standing and not work.executions for work in part.work)
        variables = task.parameters.filter(source=Parameter.Source.VARIABLE)
        if is_pruned and task.launch == Task.Launch.MANUAL and variables.exists():
            yield VALUES_UNKNOWN(path=[TaskRef(task.pk, task.name)])
