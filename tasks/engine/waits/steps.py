"""Inside a workflow, a wait for a task that is one of its steps means that step."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q, QuerySet

from tasks.db.prepared import prepared
from tasks.engine.days.due import DueDates
from tasks.engine.days.reading import unsettled_or_ended
from tasks.engine.days.record import RECORDED_FIELDS, standing_of
from tasks.engine.resume_plans import ResumePlan, outputs_in, step_plans
from tasks.models import Execution, Reason, Standing, Status, Task
from tasks.models.status import Phase

_FIELDS = (*RECORDED_FIELDS, "root", "parent", "parent_attempt", "own_status")


class Step(NamedTuple):
    #: Empty if the workflow has yet to launch the step, or may launch it again.
    standings: Sequence[Standing] = ()
    #: The live execution above the step that will launch it.
    launcher_id: int | None = None
    #: Nothing that happens outside the waiter's workflow can change how it stands.
    is_settled_inside: bool = False


class Workflows:
    """Finds steps in the workflows of some waiters."""

    def __init__(
        self, waiters: Sequence[Execution], awaited: Collection[int], due: DueDates
    ) -> None:
        self._due = due
        self._roots: dict[int, Execution] = {}
        #: By root and task: the executions of the step's latest launch.
        self._latest: dict[tuple[int | None, int], list[Execution]] = defaultdict(list)
        roots = {waiter.root_id for waiter in waiters if waiter.root_id}
        manual = [pk for pk in awaited if due.tasks[pk].launch == Task.Launch.MANUAL]
        for row in _steps(manual, roots, min(roots)) if roots and manual else ():
            self.add(row)

    def add(self, step: Execution) -> None:
        """Note a step's execution. They must be added oldest first."""
        earlier = self._latest[step.root_id, step.task_id]
        alike = [each for each in earlier if _are_siblings(each, step)]
        self._latest[step.root_id, step.task_id] = [*alike, step]

    def has_launched(self, waiter: Execution, task_id: int) -> bool:
        return (waiter.root_id, task_id) in self._latest

    def _is_settled_inside(self, waiter: Execution, task_id: int) -> bool:
        """Whether the step's executions in the waiter's workflow alone tell how it stands."""
        rows = self._latest.get((waiter.root_id, task_id), [])
        # A step that is set to OK may be launched anew, for the dependencies that it held back.
        is_going_well = all(
            row.is_live or (row.has_succeeded and not row.set_ok_by) for row in rows
        )
        # A handler's success may be that of an earlier attempt of a group above it.
        is_going_well &= task_id not in waiter.resume_plan.get("after", ())
        return bool(rows) and (is_going_well or _are_siblings(rows[0], waiter))

    def find(self, waiter: Execution, task_id: int) -> Step | None:
        """None if the task is no step of the waiter's workflow."""
        if not waiter.root_id or self._due.tasks[task_id].launch != Task.Launch.MANUAL:
            return None
        rows = self._latest.get((waiter.root_id, task_id), [])
        if self._is_settled_inside(waiter, task_id):
            return self._of_rows(rows)._replace(is_settled_inside=True)
        root = self._root(waiter.root_id)
        if path := self._path(root.task_id, task_id, set()):
            return self._descend(root, path, waiter)
        # An edit has taken the step out of the definition, but not out of this workflow.
        return self._of_rows(rows) if rows else None

    def count_as_skipped(self, step: Execution, reason: Reason, now: datetime) -> None:
        for row in self._latest.get((step.root_id, step.task_id), ()):
            if row.pk == step.pk:
                row.status, row.reason, row.phase = Status.SKIPPED, reason, Phase.WAIT
                row.finished_at, row.admitted = now, False

    def _root(self, pk: int) -> Execution:
        if pk not in self._roots:
            self._roots[pk] = _launchers().get(pk=pk)
        return self._roots[pk]

    def _children(self, parent: Execution, index: int | None, plan: ResumePlan) -> list[Execution]:
        """The executions of one step, in the parent's present attempt."""
        mine = Q(parent=parent, parent_attempt=parent.attempt, step=index)
        return list(_launchers().filter(Q(pk__in=plan["live"]) if "live" in plan else mine))

    def _path(self, top: int, task_id: int, seen: set[int]) -> list[int] | None:
        """The tasks that lead from `top`, which is left out, down to this one."""
        if task_id == top:
            return []
        seen.add(task_id)
        for parent in self._due.parents[task_id]:
            if parent not in seen and (path := self._path(top, parent, seen)) is not None:
                return [*path, task_id]
        return None

    def _descend(self, above: Execution, path: list[int], waiter: Execution) -> Step | None:
        retrying = None
        for task_id in path:
            index = next(
                (at for at, step in enumerate(above.steps) if step["task"] == task_id), None
            )
            if index is None and (above.is_live or above.steps):
                return None
            plan = {} if index is None else step_plans(above)[index]
            if "done" in plan and "live" not in plan:
                return Step([_done(plan, path[-1], waiter)])
            rows = self._children(above, index, plan)
            if above.pk not in waiter.ancestor_ids and _may_be_retried(above):
                retrying = above.pk
            if above.is_live and (above.status != Status.WAITING or not rows):
                return Step(launcher_id=above.pk)
            if not rows:
                return Step(launcher_id=retrying) if retrying else Step([_unlaunched(above)])
            above = max(rows, key=lambda row: (row.is_live, not row.has_succeeded))
        step = self._of_rows(rows)
        has_failed = any(row.outcome and not row.is_success for row in step.standings)
        return Step(launcher_id=retrying) if retrying and has_failed else step

    def _of_rows(self, rows: Sequence[Execution]) -> Step:
        for row in rows:
            row.task = self._due.tasks[row.task_id]
        return Step([unsettled_or_ended(row) for row in rows])


@prepared
def _steps(task_ids: Collection[int], root_ids: Collection[int], after: int) -> QuerySet[Execution]:
    # The bound on the id lets each task's history serve as the index.
    rows = Execution.objects.without_items().filter(task__in=task_ids, pk__gt=after)
    return rows.filter(root__in=root_ids).order_by("pk").only(*_FIELDS)


def _launchers() -> QuerySet[Execution]:
    return Execution.objects.select_related("task").defer("result", "given", "secret_values")


def _are_siblings(one: Execution, other: Execution) -> bool:
    return (one.parent_id, one.parent_attempt) == (other.parent_id, other.parent_attempt)


def _may_be_retried(group: Execution) -> bool:
    has_tries_left = group.attempt - group.lost_attempts <= group.task.retries
    return group.is_live and not group.own_status and has_tries_left


def _done(plan: ResumePlan, task_id: int, waiter: Execution) -> Standing:
    is_untaken = task_id in plan.get("untaken", ())
    return Standing(
        task_id=task_id,
        date=waiter.date,
        outcome=Standing.Outcome.BRANCH_NOT_TAKEN if is_untaken else Standing.Outcome.SUCCEEDED,
        execution_id=plan["done"],
        outputs=outputs_in(plan).get(str(task_id)),
    )


def _unlaunched(ended: Execution) -> Standing:
    """How a step stands that this execution, which has ended, never launched."""
    row = standing_of(ended)
    if not ended.is_not_needed:
        row.outcome, row.status, row.reason = Standing.Outcome.NOT_RUN, Status.SKIPPED, ""
    row.outputs = None
    return row
