"""Keeps a task's last few measurements in `TaskState.samples`, for tasks/outlook/estimates.py.

The keys, each with its oldest measurement first:
    seconds       how long a successful attempt at the task's own work took
    item_seconds  with `for_each`, the median of that over one execution's items
    items         how many items the execution had
    files         by `Wait.file_key`, when the wait was met: [seconds into the day, after due]
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from statistics import median
from typing import Any

from tasks.db import bulk
from tasks.engine.lifecycle import workflow
from tasks.engine.queue.gates.ping import expected_since, needs_ping
from tasks.engine.waits.file_paths import Targets
from tasks.models import Attempt, Dependency, Execution, TaskState, Wait
from tasks.models.status import SUCCESSES, Variant

KEPT = 10
#: About how long a waiter's first checks take to find a file that is there.
_FIRST_CHECKS = timedelta(seconds=10)


def note_work(ended: Sequence[Execution], states: dict[int, TaskState]) -> None:
    """Changes the states, and leaves saving them to the caller."""
    whole = [each for each in ended if _did_all_its_work(each)]
    own_ends = _own_ends([each for each in whole if _has_dependencies(each)])
    for execution in whole:
        state = states[execution.task_id]
        if workflow.has_items(execution):
            if seconds := _seconds_of_items(execution):
                _add(state, item_seconds=round(median(seconds), 3), items=len(seconds))
            continue
        end = own_ends.get(execution.pk) if _has_dependencies(execution) else execution.finished_at
        start = execution.attempt_started_at
        if start == end and needs_ping(execution):
            # The job did not report its start, so what can be predicted is how late its ping is.
            start = expected_since(execution)
        if end and start:
            _add(state, seconds=round(_between(start, end), 3))


def note_files(met: Sequence[tuple[int, str]], now: datetime) -> None:
    """Under the lock: these waits, each an execution's id and a `FileNeed.key`, were just met."""
    wanted = set(met)
    for ids in bulk.batches({pk for pk, _key in met}):
        # A repair or a launch by hand finds its file long after it came.
        usual = Execution.objects.filter(pk__in=ids, purpose=None).exclude(variant=Variant.BY_HAND)
        waiters = list(usual.select_related("task").defer("result", "steps", "resume_plan"))
        states = TaskState.objects.in_bulk({waiter.task_id for waiter in waiters})
        waits = defaultdict(list)
        for wait in Wait.objects.filter(task__in=states).exclude(file=""):
            waits[wait.task_id].append(wait)
        targets = Targets(waiters)
        for waiter in waiters:
            state, own = states[waiter.task_id], waits[waiter.task_id]
            before = (state.samples or {}).get("files", {})
            files = {wait.file_key: before.get(wait.file_key, []) for wait in own}
            for wait in own:
                if (waiter.pk, targets.of(waiter, wait).need_key) in wanted:
                    sample = _file_sample(waiter, wait, now)
                    files[wait.file_key] = [*files[wait.file_key], sample][-KEPT:]
            state.samples = (state.samples or {}) | {"files": files}
        bulk.update(list(states.values()), ["samples"])


def _file_sample(waiter: Execution, wait: Wait, met_at: datetime) -> list[float]:
    waited = met_at - waiter.created_at
    if waited <= timedelta(seconds=wait.settle) + _FIRST_CHECKS:
        # The file was there already. How late a step was reached says nothing of when it came.
        met_at = min(met_at, waiter.due_at + waited)
    into_day = waiter.task.business_days.seconds_into(waiter.date, met_at)
    return [round(into_day, 3), round((met_at - waiter.due_at).total_seconds(), 3)]


def _did_all_its_work(execution: Execution) -> bool:
    """A Resume, or a group's retry, leaves out what an earlier try had done."""
    if execution.own_status not in SUCCESSES or execution.set_ok_by:
        return False
    if "own" in execution.resume_plan:
        return False
    return not (execution.resume_plan and workflow.has_members(execution))


def _has_dependencies(execution: Execution) -> bool:
    """Its members and items come first among its steps."""
    return bool(execution.steps) and execution.steps[-1]["kind"] != Dependency.Kind.MEMBER


def _own_ends(executions: Sequence[Execution]) -> dict[int, datetime | None]:
    """Such an execution ends with its dependencies, but its attempt ended before them."""
    ends: dict[int, datetime | None] = {}
    for ids in bulk.batches(each.pk for each in executions):
        attempts = Attempt.objects.filter(execution__in=ids, status__in=SUCCESSES)
        ends |= attempts.values_list("execution", "finished_at")
    return ends


def _seconds_of_items(parent: Execution) -> list[float]:
    items = Execution.objects.filter(
        parent=parent.pk, parent_attempt=parent.attempt, item__isnull=False, status__in=SUCCESSES
    )
    spans = items.values_list("attempt_started_at", "finished_at")
    return [_between(start, end) for start, end in spans if start and end]


def _between(start: datetime, end: datetime) -> float:
    return max((end - start).total_seconds(), 0)


def _add(state: TaskState, **measured: Any) -> None:
    known = state.samples or {}
    state.samples = known | {
        key: [*known.get(key, ()), value][-KEPT:] for key, value in measured.items()
    }
