"""A draft is an execution that is not stored yet."""

from datetime import datetime, timedelta
from typing import Any

from calendars.timetable import DueTime
from tasks.db.new_rows import new_row
from tasks.details import Detail
from tasks.engine.queue.routes import Route
from tasks.liveness import live_workers
from tasks.models import Execution, Reason, Schedule, Status, Task, Trigger

_RANKS: dict[str, int] = {Task.Priority.HIGH: 0, Task.Priority.NORMAL: 1, Task.Priority.LOW: 2}


def queue_fields(task: Task, target: str = "", item: str | None = None) -> dict[str, Any]:
    """What the queue needs of the task, copied so that claiming takes no join."""
    fields: dict[str, Any] = {"rank": _RANKS[task.priority], "route": str(Route.of(task, target))}
    # An item may be a server, and then keeps that.
    return (
        fields
        if item is not None and not task.server_id
        else fields | {"server_id": task.server_id}
    )


def runs(
    task: Task, key: str, due_at: datetime, now: datetime, only_on: str = "", **fields: Any
) -> list[Execution]:
    """The drafts of a launch: one, or with `run_on: every` one for each permitted live worker."""
    targets = {""}
    if task.run_on == Task.RunOn.EVERY and only_on:
        targets = {only_on}
    elif task.run_on == Task.RunOn.EVERY:
        targets = {worker.name for worker in Route.of(task).permitted(live_workers())} or targets
    fields.setdefault("business_date", task.business_days.date_of(due_at))
    late_at = None
    if "needed" in fields.get("resume_plan", ()):
        fields["is_needed"] = True
    if task.late_after is not None and "item" not in fields:
        # A step or a backfill inherits a due time that may be long past when it is launched.
        late_at = (due_at if "schedule_id" in fields else now) + timedelta(seconds=task.late_after)
    return [
        new_row(
            Execution,
            task=task,
            launch_key=f"{key}@{target}" if target else key,
            due_at=due_at,
            created_at=now,
            target=target,
            late_at=late_at,
            revision=task.revision,
            **queue_fields(task, target) | fields,
        )
        for target in sorted(targets)
    ]


def scheduled(schedule: Schedule, due: DueTime, trigger: Trigger, now: datetime) -> list[Execution]:
    return runs(
        schedule.task,
        f"due:{schedule.pk}:{(due.moved_from or due.at).timestamp()}",
        due.at,
        now,
        trigger=trigger,
        schedule_id=schedule.pk,
        moved_from=due.moved_from,
        given=schedule.parameters,
    )


def skip(
    task: Task,
    key: str,
    due_at: datetime,
    now: datetime,
    reason: Reason,
    detail: Detail | str,
    **fields: Any,
) -> Execution:
    fields.setdefault("business_date", task.business_days.date_of(due_at))
    execution = new_row(
        Execution,
        task=task,
        launch_key=key,
        due_at=due_at,
        created_at=now,
        revision=task.revision,
        **fields,
    )
    turn_into_skip(execution, reason, detail, now)
    return execution


def turn_into_skip(
    execution: Execution, reason: Reason, detail: Detail | str, now: datetime
) -> None:
    execution.change_status(Status.SKIPPED, now)
    execution.reason, execution.coded_detail = reason, Detail.of(detail)
    execution.last_due_at = execution.last_due_at or execution.due_at
    execution.skip_count = execution.skip_count or 1


def pause_detail(task: Task) -> str:
    return f"Paused: {task.pause_reason}" if task.pause_reason else "The task was paused."
