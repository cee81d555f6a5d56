"""Changing a task's state, or the whole scheduler's."""

from collections.abc import Iterable
from datetime import datetime

from scheduler_site import audit
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import as_typed
from scheduler_site.definitions.saving import approval_rules, dependents
from scheduler_site.definitions.saving.revising import revise
from scheduler_site.definitions.saving.writing import delete_tasks
from scheduler_site.definitions.task.stored import load_tasks
from tasks import access
from tasks.approvers import needing_approval
from tasks.db.bulk import batches
from tasks.db.lock import engine_transaction
from tasks.engine import controls
from tasks.engine.controls import acknowledging
from tasks.models import Attention, Permission, SystemSettings, Task
from tasks.models.project import Actor


def set_active(user: Actor, tasks: Iterable[Task], active: bool) -> None:
    tasks = list(tasks)
    editable = set(access.projects_where(user, Permission.EDIT).values_list("pk", flat=True))
    access.require(user, Permission.SCHEDULE, *({task.project_id for task in tasks} - editable))
    with engine_transaction():
        approval_rules.require_to_deactivate(user, () if active else tasks)
        switching = {
            task_id
            for some in batches([task.pk for task in tasks])
            for task_id in Task.objects.filter(pk__in=some, active=not active).values_list(
                "pk", flat=True
            )
        }
        controls.set_active(tasks, active)
        revise(switching, user)
        action, changes = "activate" if active else "deactivate", {"active": (not active, active)}
        audit.record_many(user, ((action, task, changes) for task in tasks if task.pk in switching))


def pause(
    user: Actor, tasks: Iterable[Task], reason: str = "", until: datetime | None = None
) -> None:
    tasks = _permitted(user, Permission.LAUNCH, tasks)
    place = ErrorPath()
    reason = as_typed(reason, place.at("reason")).strip()
    place.raise_problems()
    changes = audit.difference({}, {"paused": True, "reason": reason or None, "until": until})
    with engine_transaction():
        controls.pause(tasks, reason, until)
        audit.record_many(user, (("pause", task, changes) for task in tasks))


def unpause(user: Actor, tasks: Iterable[Task]) -> None:
    tasks = _permitted(user, Permission.LAUNCH, tasks)
    paused = [task for task in tasks if task.paused_at or task.skip_next_by]
    with engine_transaction():
        controls.unpause(tasks)
        audit.record_many(user, (("unpause", task, {"paused": (True, False)}) for task in paused))


def skip_next(user: Actor, task: Task) -> None:
    access.require(user, Permission.LAUNCH, task.project_id)
    with engine_transaction():
        controls.skip_next(task, access.name_of(user))
        audit.record(user, "skip_next", task)


def acknowledge(user: Actor, tasks: Iterable[Task]) -> int:
    """Returns the number by which this is undone, as `acknowledge_rows` does."""
    tasks = _permitted(user, Permission.LAUNCH, tasks)
    with engine_transaction():
        batch = controls.acknowledge(tasks, access.name_of(user))
        audit.record_many(user, (("acknowledge", task, {}) for task in tasks))
    return batch


def acknowledge_rows(user: Actor, ids: Iterable[int]) -> int:
    """Acknowledge these rows of attention, as far as they are still open."""
    with engine_transaction():
        stored = Attention.objects.select_related("task")
        rows = [row for some in batches(ids) for row in stored.filter(pk__in=some)]
        _permitted(user, Permission.LAUNCH, {row.task for row in rows})
        batch = acknowledging.acknowledge_rows(rows, access.name_of(user))
        dates = dict.fromkeys((row.task, row.date) for row in rows)
        audit.record_many(
            user,
            (
                ("acknowledge", task, {"date": (None, day.isoformat())} if day else {})
                for task, day in dates
            ),
        )
    return batch


def delete(user: Actor, tasks: Iterable[Task]) -> list[str]:
    """Returns notes on what this means for other tasks."""
    tasks = _permitted(user, Permission.EDIT, tasks)
    notes = dependents.sentences(dependents.of_tasks(tasks), user)
    loaded = [
        stored
        for ids in batches([task.pk for task in tasks])
        for stored in load_tasks(Task.objects.filter(pk__in=ids)).values()
    ]
    with engine_transaction():
        # Read under the lock, since an approval may have been added meanwhile.
        approval_rules.require_to_weaken(user, needing_approval([task.pk for task in tasks]))
        delete_tasks(loaded, user)
    return notes


def set_standby(user: Actor, on: bool) -> None:
    access.require_administrator(user)
    with engine_transaction():
        system = SystemSettings.load()
        controls.set_standby(on)
        if system.standby != on:
            audit.record(user, "update", system, {"standby": (not on, on)})


def rewind_schedules(user: Actor) -> int:
    access.require_administrator(user)
    with engine_transaction():
        count = controls.rewind_schedules()
        audit.record(user, "rewind_schedules", SystemSettings.load(), {"schedules": (None, count)})
    return count


def _permitted(user: Actor, permission: Permission, tasks: Iterable[Task]) -> list[Task]:
    tasks = list(tasks)
    access.require(user, permission, *{task.project_id for task in tasks})
    return tasks
