"""A workflow as today's definitions have it, and what must run again if one of its steps does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise

from django.db.models import F

from tasks.db import bulk
from tasks.engine.days.due import waits_of
from tasks.engine.resume_plans import PASSED_OVER, ResumePlan, step_keys
from tasks.models import Dependency, Execution, Standing, Status, Task, Wait

Kind = Dependency.Kind

_DONE_IN = "Its own work was done in execution {}."


@dataclass(eq=False)
class _Step:
    """One place in the workflow. A task that is reached by two paths has two."""

    task: Task
    key: str = ""
    kind: str = ""
    parent: _Step | None = None
    steps: list[_Step] = field(default_factory=list)
    #: The steps that its parent launches once this one has ended.
    next_in_order: list[_Step] = field(default_factory=list)
    #: All of it runs again.
    is_redone: bool = False
    #: It, or a step below it, runs again.
    is_touched: bool = False
    #: What follows its end has been marked.
    is_followed: bool = False

    def walk(self) -> Iterator[_Step]:
        yield self
        for step in self.steps:
            yield from step.walk()

    def mark(self) -> None:
        self.is_redone = True
        above: _Step | None = self
        while above and not above.is_touched:
            above.is_touched, above = True, above.parent


class StepTree:
    def __init__(self, top: Task) -> None:
        self._root = _Step(top)
        edges = _edges_below(top.pk)
        #: By a task's id.
        self._places: dict[int, list[_Step]] = defaultdict(list)
        level = [self._root]
        while level:
            for step in level:
                self._places[step.task.pk].append(step)
                step.steps = _steps_of(step, edges.get(step.task.pk, []))
            level = [below for step in level for below in step.steps]
        self.tasks = {pk: places[0].task for pk, places in self._places.items()}
        self._waits = [
            wait
            for ids in bulk.batches(pk for pk, task in self.tasks.items() if task.has_needs)
            for wait in waits_of(ids)
        ]
        #: The ids of the tasks that are marked since a failure may have to be handled again.
        self._standing_by: set[int] = set()
        self._waiters = defaultdict(set)
        self._entries: dict[tuple[int, int], list[Wait]] = defaultdict(list)
        for wait in self._waits:
            self._entries[wait.task_id, wait.entry].append(wait)
            if wait.date == Wait.Date.SAME:
                self._waiters[wait.awaited_id].add(wait.task_id)

    def with_steps(self, task_id: int) -> set[int]:
        places = self._places.get(task_id, ())
        return {task_id, *(step.task.pk for place in places for step in place.walk())}

    @property
    def redone(self) -> set[int]:
        """The ids of the tasks that run again whole."""
        return {step.task.pk for step in self._root.walk() if step.is_redone}

    def redo(self, task_id: int) -> set[int]:
        """Mark the task and all after it. Returns the further tasks that will end anew."""
        to_redo, ending_anew = list(self._places[task_id]), set()
        while to_redo:
            if (step := to_redo.pop()).is_redone:
                continue
            step.mark()
            to_redo += step.steps
            for ended in _ending_with(step):
                ending_anew.add(ended.task.pk)
                to_redo += ended.next_in_order
                for waiter in self._waiters[ended.task.pk]:
                    to_redo += self._places[waiter]
        return ending_anew

    def redo_handlers_of(self, task_ids: set[int]) -> None:
        """Mark the steps that run only after a failure of these tasks, or of a step above them."""
        for step in self._branches_after(task_ids):
            step.mark()
            self._standing_by.add(step.task.pk)

    def only_after_failures(self) -> set[int]:
        """The ids of the tasks that run only if another step fails."""
        return {step.task.pk for step in self._branches_after(set(self.tasks))}

    def _branches_after(self, task_ids: set[int]) -> set[_Step]:
        """The handlers of these tasks, with all that is not needed whenever they are not."""
        handlers: list[_Step] = []
        followers: dict[int, list[_Step]] = defaultdict(list)
        for (task_id, _entry), waits in self._entries.items():
            for wait in waits:
                if (
                    wait.date != Wait.Date.SAME
                    or (awaited := wait.awaited_id or 0) not in self.tasks
                ):
                    continue
                if wait.ends == Wait.Ends.FAILURE and task_ids & self.with_steps(awaited):
                    handlers += self._places[task_id]
                elif wait.ends == Wait.Ends.SUCCESS and len(waits) == 1:
                    followers[awaited] += self._places[task_id]
        found = set()
        while handlers:
            if (step := handlers.pop()) not in found:
                found.add(step)
                handlers += [*step.steps, *followers[step.task.pk]]
                handlers += [each for each in step.next_in_order if each.kind == step.kind]
        return found

    def plan_from(self, done: ResumePlan, rerun_elsewhere: Collection[int] = ()) -> ResumePlan:
        """The plan `done`, less the work of the marked steps."""
        rerun = {*rerun_elsewhere, *(step.task.pk for step in self._root.walk() if step.is_touched)}
        after: dict[int, list[int]] = defaultdict(list)
        for (task_id, _entry), waits in self._entries.items():
            anew = rerun if len(waits) > 1 else self._standing_by
            after[task_id] += anew & {wait.awaited_id or 0 for wait in waits}
        return _without(self._root, done, after)

    def to_do(self, plan: ResumePlan) -> Iterator[Task]:
        """The active tasks, other than groups, whose own work the plan leaves to be done."""
        return _to_do(self._root, plan)

    def counts_as_done(self, plan: ResumePlan) -> bool:
        """Whether the plan would keep a marked step from running."""
        return _counts_as_done(self._root, plan)

    def outdate_records(self, day: date) -> None:
        """Make the waiters of the marked steps wait until the workflow has reached them again."""
        steps = {step.task.pk for step in self._root.walk() if step.is_touched and step.parent}
        for ids in bulk.batches(steps):
            Standing.objects.filter(task__in=ids, date=day).update(outdated_id=F("execution_id"))


def _edges_below(task_id: int) -> dict[int, list[Dependency]]:
    edges: dict[int, list[Dependency]] = defaultdict(list)
    seen = level = {task_id}
    while level:
        for ids in bulk.batches(level):
            found = Dependency.objects.filter(parent__in=ids).select_related("child")
            for edge in found.order_by("position", "pk"):
                edges[edge.parent_id].append(edge)
        level = {edge.child_id for pk in level for edge in edges[pk]} - seen
        seen = seen | level
    return edges


def _steps_of(parent: _Step, edges: list[Dependency]) -> list[_Step]:
    listed = Execution(steps=[{"task": edge.child_id, "kind": edge.kind} for edge in edges])
    keyed = zip(edges, step_keys(listed), strict=True)
    steps = [_Step(edge.child, key, edge.kind, parent) for edge, key in keyed]
    members = [step for step in steps if step.kind == Kind.MEMBER]
    dependencies = [step for step in steps if step.kind != Kind.MEMBER]
    for member in members:
        member.next_in_order = dependencies
    blocking = [step for step in steps if step.kind == Kind.BLOCKING]
    for line in (blocking, () if parent.task.config.get("mode") == "parallel" else members):
        for step, following in pairwise(line):
            step.next_in_order = [following]
    return steps


def _ending_with(step: _Step) -> Iterator[_Step]:
    """The step, and the steps above that await it, but for those that were given before."""
    while not step.is_followed:
        step.is_followed = True
        yield step
        if step.parent is None:
            return
        if step.kind == Kind.NON_BLOCKING and not step.parent.task.warn_on_dependency_error:
            return
        step = step.parent


def _without(step: _Step, plan: ResumePlan, after: Mapping[int, list[int]]) -> ResumePlan:
    if not step.is_touched or "live" in plan:
        return plan
    if step.is_redone:
        plan = {"after": sorted(ids)} if (ids := after.get(step.task.pk)) else {}
    elif "on" in plan:
        return {"on": {name: _without(step, each, after) for name, each in plan["on"].items()}}
    else:
        plan = _opened(step, plan) if "done" in plan else plan
        if "own" in plan and any(
            each.is_touched and each.kind == Kind.MEMBER for each in step.steps
        ):
            plan = _with_members_to_do(step, plan)
    kept = plan.get("steps", {})
    kept = kept | {each.key: _without(each, kept.get(each.key, {}), after) for each in step.steps}
    plan = plan | {"steps": {key: each for key, each in kept.items() if each}}
    return {name: part for name, part in plan.items() if part}


def _with_members_to_do(group: _Step, plan: ResumePlan) -> ResumePlan:
    """A group's own work is its members. One that was not needed ran none, and is asked again."""
    steps = plan.get("steps", {})
    if group.task.pk not in plan.get("unneeded", ()):
        return {"needed": True, "steps": steps}
    members = {each.key for each in group.steps if each.kind == Kind.MEMBER}
    return {"steps": {key: each for key, each in steps.items() if key not in members}}


def _opened(step: _Step, done: ResumePlan) -> ResumePlan:
    """The plan of a step that is done whole, spelled out for its own work and each of its steps."""

    def share(task_ids: set[int]) -> ResumePlan:
        outputs = done.get("outputs", {})
        parts = {
            "outputs": {str(pk): outputs[str(pk)] for pk in task_ids if str(pk) in outputs},
            **{name: sorted(task_ids.intersection(done.get(name, ()))) for name in PASSED_OVER},
        }
        return {name: part for name, part in parts.items() if part}

    steps = {
        each.key: {"done": done["done"], **share({below.task.pk for below in each.walk()})}
        for each in step.steps
        # A branch that was not taken has done nothing, and what follows it must not think so.
        if each.task.pk not in done.get("untaken", ())
    }
    # The step waits for nothing outside its workflow, as its own work does not run.
    own = {"own": Status.OK, "note": _DONE_IN.format(done["done"]), "by_hand": True}
    return own | share({step.task.pk}) | {"steps": steps}


def _to_do(step: _Step, plan: ResumePlan) -> Iterator[Task]:
    if "done" in plan or not step.task.active:
        return
    if not (step.task.is_group or "own" in plan):
        yield step.task
    for each in step.steps:
        if each.kind != Kind.MEMBER or "own" not in plan:
            yield from _to_do(each, plan.get("steps", {}).get(each.key, {}))


def _counts_as_done(step: _Step, plan: ResumePlan) -> bool:
    if not step.is_touched:
        return False
    if "done" in plan or (step.is_redone and "own" in plan):
        return True
    if any(_counts_as_done(step, each) for each in plan.get("on", {}).values()):
        return True
    return any(
        _counts_as_done(each, plan.get("steps", {}).get(each.key, {})) for each in step.steps
    )
