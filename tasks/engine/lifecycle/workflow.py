"""What a waiting execution does next, given how its steps stand. It reads and writes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from tasks.details import NOTHING_HIDDEN, Detail, Sentence, TaskRef, storage, wordings
from tasks.models import Dependency, Execution, Reason, Status
from tasks.models.status import FAILURES, LIVE, NOT_NEEDED_PHASES, SUCCESSES, Phase

Kind = Dependency.Kind

#: A parent repeats these sentences of its child with a longer path. Any other becomes "failed".
_KEPT_WORDINGS = {
    wording.code
    for wording in (
        wordings.STEP_NOT_RUN,
        wordings.MEMBER_NOT_RUN,
        wordings.ITEM_FAILED,
        wordings.ITEM_NOT_RUN,
    )
}


class Child(NamedTuple):
    """The columns of a step's execution that its parent goes by."""

    pk: int
    task_id: int
    status: str
    reason: str
    phase: str
    item: str | None
    failed_step: str
    detail: str
    detail_codes: storage.Codes
    is_leaf: bool
    set_ok_by: str | None = None

    @property
    def lets_pass(self) -> bool:
        """Whether the steps that come after this one in order may run."""
        # An inactive step is meant to be passed over. An item that is passed over is work not done.
        is_left_out = self.reason == Reason.INACTIVE and self.item is None
        is_success = self.status in SUCCESSES or bool(self.set_ok_by)
        return is_success or self.reason == Reason.NOT_NEEDED or is_left_out

    @property
    def is_branch_not_taken(self) -> bool:
        """Whether it is, or follows, a handler that had no failure to handle."""
        return self.reason == Reason.NOT_NEEDED and self.phase == Phase.WAIT

    def is_undone(self, kind: str) -> bool:
        """Whether the step has ended without doing work that its parent counts on."""
        # A side branch with nothing after it may have a condition, or be paused, by design.
        is_optional = kind == Kind.NON_BLOCKING and self.is_leaf
        if is_optional and self.reason in (Reason.CONDITION, Reason.PAUSED):
            return False
        return self.status not in LIVE and (not self.lets_pass or bool(self.failed_step))

    @property
    def severity(self) -> int:
        """Of several undone steps the most severe is named: it may have cancelled the rest."""
        if self.status in FAILURES:
            return 3
        if self.failed_step:
            return 2
        return int(self.status == Status.SKIPPED and self.reason != Reason.DEPENDENCY)


class Undone(NamedTuple):
    """A step whose work was not done."""

    step: Mapping[str, Any]
    child: Child

    @property
    def failed_step(self) -> str:
        """The path to the step. Empty if someone stopped it, which is no failure to report."""
        was_stopped = self.child.status == Status.STOPPED and not self.child.failed_step
        return "" if was_stopped else NOTHING_HIDDEN.path(self._sentence.path)

    @property
    def detail(self) -> Detail:
        return Detail((self._sentence,))

    @property
    def _sentence(self) -> Sentence:
        child, task = self.child, task_of(self.step)
        if child.failed_step:
            # The cause lies further down, so the child's own sentence gets a longer path.
            detail = storage.decode(child.detail, child.detail_codes, child.task_id)
            below = storage.failure_in(detail, child.failed_step)
            code = below.code if below.code in _KEPT_WORDINGS else wordings.STEP_FAILED.code
            return Sentence(code, {**below.values, "path": [task, *below.path]})
        if child.item is not None:
            wording = wordings.ITEM_FAILED if child.status in FAILURES else wordings.ITEM_NOT_RUN
        elif child.status in FAILURES:
            wording = wordings.STEP_FAILED
        elif self.step["kind"] == Kind.MEMBER:
            wording = wordings.MEMBER_NOT_RUN
        else:
            wording = wordings.STEP_NOT_RUN
        values = _naming(self.step) | {"status": str(child.status), "execution": child.pk}
        return Sentence(wording.code, values)


#: By step. A step has several children if its task runs on every worker.
Children = Mapping[int, Sequence[Child]]
#: By kind, the indexes of the steps that are to run, in their order.
StepsToDo = Mapping[str, list[int]]


@dataclass(frozen=True)
class Verdict:
    status: str
    detail: Detail = field(default_factory=Detail)
    failed_step: str = ""


@dataclass
class Move:
    """What a waiting execution does next. An empty move means that it goes on waiting."""

    launch: list[int] = field(default_factory=list)
    #: The steps that will not run, and why.
    cancel: dict[int, Detail] = field(default_factory=dict)
    cancel_as: Reason = Reason.DEPENDENCY
    #: The children that are queued and will not start, by their ids, and why.
    withdraw: dict[int, Detail] = field(default_factory=dict)
    verdict: Verdict | None = None


def task_of(step: Mapping[str, Any]) -> TaskRef:
    return TaskRef(step["task"], step["name"])


def _naming(step: Mapping[str, Any]) -> dict[str, Any]:
    """The values of a sentence that names this step, which may be an item."""
    source = {"from_outputs": step["from_outputs"]} if "from_outputs" in step else {}
    return {"path": [task_of(step)], **source}


def has_members(execution: Execution) -> bool:
    return any(step["kind"] == Kind.MEMBER for step in execution.steps)


def has_items(execution: Execution) -> bool:
    """Whether its members are the items of its `for_each`, which come before its other steps."""
    return bool(execution.steps) and "item" in execution.steps[0]


def was_not_needed(execution: Execution) -> bool:
    """Whether its own work was skipped such that what follows goes on as after a success."""
    return execution.own_status == Status.SKIPPED and execution.phase in NOT_NEEDED_PHASES


def launches_dependencies(execution: Execution) -> bool:
    return not execution.stopped_by and calls_for_dependencies(execution)


def calls_for_dependencies(execution: Execution) -> bool:
    """Whether the execution's own work ended such that its dependencies should follow."""
    task = execution.task
    if not any(step["kind"] != Kind.MEMBER for step in execution.steps):
        return False
    if execution.own_status == Status.WARNING:
        return task.dependencies_on_warning
    if execution.own_status in (Status.ERROR, Status.TIMEOUT):
        return task.dependencies_on_error
    return execution.own_status == Status.OK or was_not_needed(execution)


def is_cut_short(parent: Execution, now: datetime) -> bool:
    """Whether the parent was stopped, or is a group that has timed out."""
    return bool(parent.stopped_by) or (parent.expires_at is not None and parent.expires_at <= now)


def next_move(parent: Execution, to_do: StepsToDo, children: Children, now: datetime) -> Move:
    """A parent without an `own_status` is a group whose members have not all ended."""
    if parent.own_status:
        return _for_dependencies(parent, to_do[Kind.BLOCKING], to_do[Kind.NON_BLOCKING], children)
    return _for_members(parent, to_do[Kind.MEMBER], children, now)


def _for_members(group: Execution, members: list[int], children: Children, now: datetime) -> Move:
    if is_cut_short(group, now):
        move = _cancel(members, children, wordings.GROUP_STOPPED())
    elif has_items(group) or group.task.config.get("mode") == "parallel":
        move = Move(launch=[step for step in members if step not in children])
    else:
        move = _in_order(group, members, children, group.task.config.get("continue_on_error"))
    if move.launch or move.cancel or _any_live(members, children):
        return move
    if group.stopped_by:
        return Move(verdict=Verdict(Status.STOPPED))
    if is_cut_short(group, now):
        return Move(verdict=Verdict(Status.TIMEOUT, wordings.MEMBERS_TIMED_OUT()))
    return Move(verdict=_group_verdict(group, members, children))


def _for_dependencies(
    parent: Execution, blocking: list[int], others: list[int], children: Children
) -> Move:
    if parent.stopped_by:
        move = _cancel(blocking + others, children, wordings.WORKFLOW_STOPPED())
    else:
        move = _in_order(parent, blocking, children, go_on=False)
        move.launch += [step for step in others if step not in children]
    warns = parent.task.warn_on_dependency_error
    awaited = sorted(blocking + others) if warns or parent.stopped_by else blocking
    if move.launch or move.cancel or _any_live(awaited, children):
        return move
    if parent.stopped_by:
        return Move(verdict=Verdict(Status.STOPPED))
    undone = _most_severe_undone(parent, _ends(awaited, children))
    if not undone or not (parent.own_status in SUCCESSES or was_not_needed(parent)):
        return Move(verdict=Verdict(parent.own_status, parent.coded_detail, parent.failed_step))
    detail = Detail.of(parent.coded_detail, undone.detail)
    if warns:
        status = Status.WARNING if undone.failed_step else Status.STOPPED
        return Move(verdict=Verdict(status, detail, undone.failed_step or parent.failed_step))
    return Move(verdict=Verdict(parent.own_status, detail, parent.failed_step))


def _in_order(parent: Execution, steps: list[int], children: Children, go_on: bool) -> Move:
    for step in steps:
        if step not in children:
            return Move(launch=[step])
        if _any_live([step], children):
            break
        if all(child.is_branch_not_taken for child in children[step]):
            why = wordings.AFTER_HANDLER(path=[task_of(parent.steps[step])])
            return replace(_cancel(steps, children, why), cancel_as=Reason.NOT_NEEDED)
        if not go_on and not all(child.lets_pass for child in children[step]):
            why = wordings.EARLIER_STEP(path=[task_of(parent.steps[step])])
            return _cancel(steps, children, why)
    return Move()


def _cancel(steps: list[int], children: Children, why: Detail) -> Move:
    return Move(cancel={step: why for step in steps if step not in children})


def _any_live(steps: list[int], children: Children) -> bool:
    return any(child.status in LIVE for step in steps for child in children.get(step, ()))


def _ends(steps: list[int], children: Children) -> list[tuple[int, Child]]:
    return [(step, child) for step in steps for child in children[step]]


def _most_severe_undone(parent: Execution, ends: list[tuple[int, Child]]) -> Undone | None:
    steps = ((parent.steps[step], child) for step, child in ends)
    undone = (Undone(step, child) for step, child in steps if child.is_undone(step["kind"]))
    return max(undone, key=lambda each: each.child.severity, default=None)


def _group_verdict(group: Execution, members: list[int], children: Children) -> Verdict:
    ends = _ends(members, children)
    if undone := _most_severe_undone(group, ends):
        if undone.child.status in FAILURES:
            return Verdict(Status.ERROR, undone.detail, undone.failed_step)
        status = Status.WARNING if all(child.lets_pass for _, child in ends) else Status.STOPPED
        return Verdict(status, undone.detail, undone.failed_step)
    for step, child in ends:
        if child.status == Status.WARNING and not child.set_ok_by:
            return Verdict(Status.WARNING, wordings.MEMBER_WARNED(**_naming(group.steps[step])))
    if not has_members(group):
        return Verdict(Status.OK, wordings.NO_MEMBERS())
    is_partly_done = len(members) < sum(step["kind"] == Kind.MEMBER for step in group.steps)
    if not is_partly_done and all(child.reason == Reason.INACTIVE for _, child in ends):
        # An inactive member is passed over, but a group that has run nothing is no success.
        first = Undone(group.steps[members[0]], ends[0][1])
        detail = Detail.of(first.detail, wordings.MEMBERS_INACTIVE())
        return Verdict(Status.STOPPED, detail, first.failed_step)
    return Verdict(Status.OK)
