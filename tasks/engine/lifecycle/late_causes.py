"""What a task is late for, if that is not its own work: what it waits for, or its workflow."""

from datetime import date, datetime

from django.db.models import QuerySet

from tasks.details import Detail
from tasks.engine.queue import admission, drafts
from tasks.engine.queue.causes import FOLLOWED, with_root_causes
from tasks.engine.queue.gate import FOR_SHARES
from tasks.engine.queue.gates import approval
from tasks.engine.waits.judge import Judge
from tasks.engine.waits.verdicts import State
from tasks.models import Attention, Dependency, Execution, Standing, Status, Task
from tasks.models.approval import APPROVAL
from tasks.models.attention import cause_of, task_and_date_of
from tasks.models.execution import is_below

_TOLD = (*FOLLOWED, APPROVAL, *FOR_SHARES)


def find(task: Task, day: date, execution: Execution | None, now: datetime) -> tuple[str, Detail]:
    """The `cause` at the root, and the sentences of the task's own wait. Both may be empty."""
    cause, why = _of_execution(execution, now) if execution else _of_unlaunched(task, day, now)
    seen = {own := cause_of(task.pk, day)}
    while cause not in seen and (further := _beyond(cause, now)):
        seen.add(cause)
        cause = further
    return "" if cause == own else cause, why


def live_on(task_id: int, day: date) -> QuerySet[Execution]:
    live = Execution.objects.live().without_items().filter(task=task_id, business_date=day)
    return live.select_related("task").order_by("pk")


def _beyond(cause: str, now: datetime) -> str:
    if (place := task_and_date_of(cause)) is None:
        return ""
    if execution := live_on(*place).first():
        return _of_execution(execution, now)[0]
    task = Task.objects.filter(pk=place[0]).first()
    return _of_unlaunched(task, place[1], now)[0] if task else ""


def _of_execution(execution: Execution, now: datetime) -> tuple[str, Detail]:
    waiter = execution
    if execution.status == Status.WAITING:
        steps = Execution.objects.live().filter(is_below(execution))
        # While a step is at work, the workflow is late by its own doing.
        if not steps.exclude(status=Status.WAITING).exclude(blocked_by__in=_TOLD).exists():
            waiter = steps.filter(blocked_by__in=_TOLD).order_by("pk").first() or execution
    if waiter.blocked_by == APPROVAL:
        why = approval.why_waiting(waiter)
    elif waiter.blocked_by in FOR_SHARES:
        why = admission.blockers([waiter], now).get(waiter.pk, Detail())
    else:
        why = with_root_causes([waiter], now).get(waiter.pk, Detail())
    # The sentences of a step may quote its settings, which are not for another project.
    is_told = waiter.task.project_id == execution.task.project_id
    return why.cause or "", why if is_told else Detail()


def _of_unlaunched(task: Task, day: date, now: datetime) -> tuple[str, Detail]:
    """For a task that has no live execution on the date."""
    ended = Standing.objects.filter(task=task, date=day)
    if ended.filter(outcome=Standing.Outcome.FAILED).exists():
        failures = Attention.objects.filter(task=task, date=day, kind__in=Attention.FAILURES)
        # An execution that has timed out in its wait has the cause of that wait.
        return min(failures.values_list("cause", flat=True), default=""), Detail()
    if task.launch != Task.Launch.MANUAL or ended.exclude(started_at=None).exists():
        return "", Detail()
    if task.start_when_ready:
        draft = drafts.runs(task, "", now, now, business_date=day)[0]
        judgement = Judge([draft], now).judge(draft, tasks_only=True)
        why = Detail() if judgement.state == State.MET else judgement.why()
        return why.cause or "", why
    edges = Dependency.objects.filter(child=task, parent__active=True).order_by("parent")
    workflows = list(edges.values_list("parent", flat=True))
    launched = (
        pk
        for pk in workflows
        if Standing.objects.filter(task=pk, date=day).exists() or live_on(pk, day).exists()
    )
    workflow = next(launched, workflows[0] if workflows else None)
    return cause_of(workflow, day) if workflow else "", Detail()
