"""What a waiting execution does next, given how its steps stand. It reads and writes nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from tasks import step_names
from tasks.engine.resumption import step_plans
from tasks.models import Dependency, Execution, Reason, Status
from tasks.models.status import FAILURES, LIVE, SUCCESSES

Kind = Dependency.Kind


class Child(NamedTuple):
    status: str
    reason: str
    failed_step: str

    @property
    def lets_pass(self) -> bool:
        return self.status in SUCCESSES or self.reason == Reason.INACTIVE


#: By step. A step has several children if its task runs on every worker.
Children = Mapping[int, Sequence[Child]]


@dataclass(frozen=True)
class Verdict:
    status: str
    detail: str = ""
    failed_step: str = ""


@dataclass
class Move:
    """With nothing in it, the execution goes on waiting."""

    launch: list[int] = field(default_factory=list)
    #: The steps that will not run, and why.
    cancel: dict[int, str] = field(default_factory=dict)
    verdict: Verdict | None = None


def launches_dependencies(execution: Execution) -> bool:
    task = execution.task
    if execution.stopped_by or not any(step["kind"] != Kind.MEMBER for step in execution.steps):
        return False
    if execution.own_status == Status.WARNING:
        return task.dependencies_on_warning
    if execution.own_status in (Status.ERROR, Status.TIMEOUT):
        return task.dependencies_on_error
    return execution.own_status == Status.OK


def next_for_members(group: Execution, children: Children, now: datetime) -> Move:
    members = _steps(group, Kind.MEMBER)
    timed_out = group.expires_at is not None and group.expires_at <= now
    if group.stopped_by or timed_out:
        move = _cancel(members, children, "The group was stopped or timed out.")
    elif group.task.config.get("mode") == "parallel":
        move = Move(launch=[step for step in members if step not in children])
    else:
        move = _in_order(group, members, children, group.task.config.get("continue_on_error"))
    if move.launch or move.cancel or _any_live(members, children):
        return move
    if group.stopped_by:
        return Move(verdict=_stopped(group))
    if timed_out:
        return Move(verdict=Verdict(Status.TIMEOUT, "Its members did not end within its timeout."))
    return Move(verdict=_group_verdict(group, members, children))


def next_for_dependencies(parent: Execution, children: Children) -> Move:
    blocking, others = _steps(parent, Kind.BLOCKING), _steps(parent, Kind.NON_BLOCKING)
    if parent.stopped_by:
        move = _cancel(blocking + others, children, "The workflow was stopped.")
    else:
        move = _in_order(parent, blocking, children, go_on=False)
        move.launch += [step for step in others if step not in children]
    warns = parent.task.warn_on_dependency_error
    awaited = sorted(blocking + others) if warns or parent.stopped_by else blocking
    if move.launch or move.cancel or _any_live(awaited, children):
        return move
    if parent.stopped_by:
        return Move(verdict=_stopped(parent))
    failed = _failed_step(parent, awaited, children) if warns else ""
    if failed and parent.own_status in SUCCESSES:
        detail = f"{parent.detail} {step_names.FAILED.format(failed)}".strip()
        return Move(verdict=Verdict(Status.WARNING, detail, failed))
    return Move(verdict=Verdict(parent.own_status, parent.detail, parent.failed_step))


def _steps(execution: Execution, kind: str) -> list[int]:
    """The steps of one kind, less those that an earlier try has done."""
    return [
        index
        for index, (step, plan) in enumerate(
            zip(execution.steps, step_plans(execution), strict=True)
        )
        if step["kind"] == kind and "done" not in plan
    ]


def _in_order(parent: Execution, steps: list[int], children: Children, go_on: bool) -> Move:
    for step in steps:
        if step not in children:
            return Move(launch=[step])
        if _any_live([step], children):
            break
        if not go_on and not all(child.lets_pass for child in children[step]):
            name = parent.steps[step]["name"]
            return _cancel(steps, children, step_names.STOOD_IN_THE_WAY.format(name))
    return Move()


def _cancel(steps: list[int], children: Children, why: str) -> Move:
    return Move(cancel={step: why for step in steps if step not in children})


def _any_live(steps: list[int], children: Children) -> bool:
    return any(child.status in LIVE for step in steps for child in children.get(step, ()))


def _failed_step(parent: Execution, steps: list[int], children: Children) -> str:
    for step in steps:
        for child in children[step]:
            if child.status in FAILURES or child.failed_step:
                path = [parent.steps[step]["name"], child.failed_step]
                return step_names.SEPARATOR.join(filter(None, path))
    return ""


def _stopped(execution: Execution) -> Verdict:
    return Verdict(Status.STOPPED, f"Stopped by {execution.stopped_by}.")


def _group_verdict(group: Execution, members: list[int], children: Children) -> Verdict:
    failed = _failed_step(group, members, children)
    ends = [(group.steps[step]["name"], child) for step in members for child in children[step]]
    if any(child.status in FAILURES for _, child in ends):
        return Verdict(Status.ERROR, step_names.FAILED.format(failed), failed)
    for name, child in ends:
        if not child.lets_pass:
            return Verdict(
                Status.STOPPED, step_names.DID_NOT_RUN[child.status].format(name), failed
            )
    if failed:
        return Verdict(Status.WARNING, step_names.FAILED.format(failed), failed)
    for name, child in ends:
        if child.status == Status.WARNING:
            return Verdict(Status.WARNING, step_names.WARNED.format(name))
    return Verdict(Status.OK)
