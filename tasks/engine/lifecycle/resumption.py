"""Works out what an earlier try of a workflow has done, as a plan: see `resume_plans.py`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from tasks.engine.resume_plans import PASSED_OVER, ResumePlan, outputs_in, parts_of, step_keys
from tasks.models import Dependency, Execution, Reason, Status
from tasks.models.status import NOT_NEEDED_PHASES, SUCCESSES, Phase

_DONE_IN = "Its own work was done in execution {}."
_SET_OK_IN = "Its own work was set to OK by {} in execution {}."
_NOT_NEEDED_IN = "Its own work was not needed in execution {}."


def plan_after(
    execution: Execution,
    done_by_hand: Mapping[int, str] | None = None,
    family: Iterable[Execution] | None = None,
) -> ResumePlan:
    """`family` takes the place of the stored steps of the whole workflow, oldest first."""
    if family is None:
        stored = Execution.objects.filter(root=execution.root_id or execution.pk).order_by("pk")
        family = stored.defer("result", "given", "secret_values")
    return _Family(family, done_by_hand or {}).plan(execution)


def least_done(plans: Sequence[ResumePlan]) -> ResumePlan:
    """The plan with the least done: a step on every worker is done only if done on each."""
    return min(plans, key=lambda plan: ("done" in plan, "own" in plan))


def plan_on(target: str, plan: ResumePlan) -> ResumePlan:
    """A step's plan for its execution on one worker."""
    if "on" not in plan:
        return plan
    common = {name: part for name, part in plan.items() if name != "on"}
    return joined(plan["on"].get(target, {}), common)


def workers_behind(plan: ResumePlan) -> list[str]:
    """The workers on which a step that runs on every worker still has its own work to do."""
    return [name for name in plan.get("on", ()) if "own" not in plan_on(name, plan)]


def joined(plan: ResumePlan, other: ResumePlan) -> ResumePlan:
    """A plan in which everything is done that is done in either plan."""
    if "done" in plan or "done" in other:
        return plan if "done" in plan else other
    steps, other_steps = plan.get("steps", {}), other.get("steps", {})
    both = {key: joined(steps[key], other_steps[key]) for key in steps.keys() & other_steps.keys()}
    return other | plan | {"steps": other_steps | steps | both}


class _Family:
    """The steps of one workflow."""

    def __init__(self, rows: Iterable[Execution], done_by_hand: Mapping[int, str]) -> None:
        self._by_id = {row.pk: row for row in rows}
        self._children: dict[int | None, list[Execution]] = defaultdict(list)
        for row in self._by_id.values():
            self._children[row.parent_id].append(row)
        self._done_by_hand = done_by_hand

    def plan(self, execution: Execution) -> ResumePlan:
        keys = step_keys(execution)
        latest: dict[str, list[Execution]] = {}
        for child in self._children.get(execution.pk, ()):
            if child.step is None:
                continue
            key = keys[child.step]
            same_try = [c for c in latest.get(key, []) if c.parent_attempt == child.parent_attempt]
            latest[key] = [*same_try, child]
        for key, plan in execution.resume_plan.get("steps", {}).items():
            if "live" in plan:
                latest[key] = self._were_live(plan)
        steps = self._refreshed(execution.resume_plan).get("steps", {})
        # An `ok` that arrived late has launched none of its steps.
        has_gaps = execution.own_status == Status.OK and not {*steps, *latest} >= set(keys)
        is_unneeded = execution.is_not_needed and execution.phase != Phase.WAIT
        is_whole = (execution.status in SUCCESSES or is_unneeded) and not has_gaps
        untaken = set()
        for key, tries in latest.items():
            steps[key] = self._step_plan(tries)
            is_done = "done" in steps[key] and "live" not in steps[key]
            is_whole &= is_done or tries[0].reason in (Reason.INACTIVE, Reason.NOT_NEEDED)
            # The workflow ended on that step's failure, so it has yet to end as a success.
            is_whole &= not (execution.failed_step and any(each.set_ok_by for each in tries))
            # A handler gets no plan: in the next try, there may be a failure for it to handle.
            if tries[0].is_not_needed and tries[0].phase == Phase.WAIT:
                untaken.add(tries[0].task_id)
        plan = _own(execution, self._done_by_hand) | {"steps": steps}
        if execution.set_ok_by:
            is_whole = not _owes_dependencies(execution, steps, latest)
        if execution.outputs and (execution.own_status in SUCCESSES or execution.set_ok_by):
            plan["outputs"] = {str(execution.task_id): execution.outputs}
        return _done_in(execution, plan | {"untaken": untaken}) if is_whole else plan

    def _step_plan(self, tries: Sequence[Execution]) -> ResumePlan:
        # A dependency that nobody awaits can outlast its group's attempt. It must not run twice.
        if any(child.is_live for child in tries):
            return {"done": tries[0].pk, "live": [child.pk for child in tries]}
        return _of_step({child: self.plan(child) for child in tries})

    def _were_live(self, plan: ResumePlan) -> list[Execution]:
        return [self._by_id[pk] for pk in plan["live"]]

    def _refreshed(self, plan: ResumePlan) -> ResumePlan:
        """A copy of a stored plan, in which the steps that were live stand as they do now."""
        if "live" in plan:
            return self._step_plan(self._were_live(plan))
        return plan | {
            part: {key: self._refreshed(below) for key, below in plan[part].items()}
            for part in ("steps", "on")
            if part in plan
        }


def _done_in(execution: Execution, plan: ResumePlan) -> ResumePlan:
    """Folds a plan that leaves nothing to do. It keeps what later steps may ask about."""
    kept: ResumePlan = {"outputs": outputs_in(plan)}
    for name in PASSED_OVER:
        kept[name] = sorted({pk for part in parts_of(plan) for pk in part.get(name, ())})
    return {"done": execution.pk} | {name: part for name, part in kept.items() if part}


def _owes_dependencies(
    execution: Execution, plans: Mapping[str, ResumePlan], launched: Collection[str]
) -> bool:
    """Setting it to OK speaks for all that it launched, but not for what its failure held back."""
    kinds = zip(step_keys(execution), (step["kind"] for step in execution.steps), strict=True)
    keys = [key for key, kind in kinds if kind != Dependency.Kind.MEMBER]
    if any(key in launched for key in keys):
        return False
    return any("done" not in plans.get(key, ()) for key in keys)


def _of_step(plans: Mapping[Execution, ResumePlan]) -> ResumePlan:
    common = least_done(list(plans.values()))
    if len(plans) == 1 or "done" in common:
        return common
    on = {}
    for child, plan in plans.items():
        # The step is launched on each worker again. Where it is done, it finds nothing to do.
        steps = dict.fromkeys(step_keys(child), plan)
        nothing_left = {"own": child.status, "note": _DONE_IN.format(child.pk), "steps": steps}
        nothing_left |= {name: plan[name] for name in plan.keys() & {"outputs"}}
        on[child.target] = nothing_left if "done" in plan else plan
    # A worker that has joined since has done nothing.
    return {"on": on}


def _own(execution: Execution, done_by_hand: Mapping[int, str]) -> ResumePlan:
    if execution.pk in done_by_hand:
        return {"own": Status.OK, "note": done_by_hand[execution.pk], "by_hand": True}
    if execution.set_ok_by:
        note = _SET_OK_IN.format(execution.set_ok_by, execution.pk)
        return {"own": Status.OK, "note": note, "by_hand": True}
    if "own" in execution.resume_plan:
        names = execution.resume_plan.keys() & {"own", "note", "outputs", "by_hand", "unneeded"}
        return {name: execution.resume_plan[name] for name in names}
    has_members = any(step["kind"] == Dependency.Kind.MEMBER for step in execution.steps)
    if execution.own_status == Status.SKIPPED and execution.phase in NOT_NEEDED_PHASES:
        own: ResumePlan = {"own": Status.OK, "note": _NOT_NEEDED_IN.format(execution.pk)}
        return own | {"unneeded": [execution.task_id]} if has_members else own
    # A group's own work is its members, each of which has a plan.
    if execution.own_status in SUCCESSES and not has_members:
        return {"own": execution.own_status, "note": _DONE_IN.format(execution.pk)}
    return {"needed": True} if execution.is_needed or "needed" in execution.resume_plan else {}
