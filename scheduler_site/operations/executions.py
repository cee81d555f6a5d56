"""Launching, stopping and resuming."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from scheduler_site import audit
from scheduler_site.definitions.parsing.errors import ErrorPath
from scheduler_site.definitions.parsing.shapes import as_typed
from scheduler_site.operations import approval_rights
from scheduler_site.operations.acting import checked_note
from tasks import access, values
from tasks.db.lock import engine_transaction
from tasks.db.prepared import prepared
from tasks.details import Detail
from tasks.engine import controls
from tasks.engine.controls import backfills, notes
from tasks.engine.controls.resuming_from import resume_from
from tasks.models import Execution, Parameter, Permission, Task
from tasks.models.project import Actor

Variables = Mapping[str, str] | None


class InvalidDate(ValidationError):
    """The business date of a launch is at fault, and not a variable that is named `date`."""


def launch(
    user: Actor,
    task: Task,
    variables: Variables = None,
    due_at: datetime | None = None,
    request_key: str | None = None,
    date: date | None = None,
    note: str = "",
) -> Execution:
    access.require(user, Permission.LAUNCH, task.project_id)
    note = checked_note(note)
    with engine_transaction():
        newest = _newest_id(task)
        by = access.name_of(user)
        try:
            execution = controls.launch(task, by, variables, due_at, request_key, date=date)
        except ValidationError as error:
            if date is None or set(getattr(error, "error_dict", ())) != {"date"}:
                raise
            values.check_variables(task, variables or {})
            raise InvalidDate(error) from error
        if _is_new(execution, newest):
            _record_launch(
                user, "launch", task, execution, variables, note, date=date and str(date)
            )
    return execution


def run_again(
    user: Actor,
    execution: Execution,
    variables: Variables = None,
    request_key: str | None = None,
    note: str = "",
) -> Execution:
    task = execution.task
    access.require(user, Permission.LAUNCH, task.project_id)
    note = checked_note(note)
    with engine_transaction():
        newest = _newest_id(task)
        again = controls.run_again(execution, access.name_of(user), variables, request_key)
        if _is_new(again, newest):
            _record_launch(user, "run_again", task, again, variables, note, of=execution.pk)
    return again


def stop(user: Actor, execution: Execution, note: str = "") -> None:
    access.require(user, Permission.LAUNCH, execution.task.project_id)
    note = checked_note(note)
    with engine_transaction():
        controls.stop(execution, access.name_of(user))
        _record(user, "stop", execution.task, execution, note)


def resume(
    user: Actor,
    execution: Execution,
    variables: Variables = None,
    done: Mapping[int, str] | None = None,
    note: str = "",
    from_step: str | None = None,
) -> Execution:
    """`done` holds a note for each step that was put right by hand, by its execution's id."""
    task = execution.task
    # Resuming from a step resumes its whole workflow.
    root = Execution.objects.filter(pk=execution.root_id or execution.pk)
    access.require(
        user, Permission.LAUNCH, task.project_id, *root.values_list("task__project_id", flat=True)
    )
    place = ErrorPath()
    done_notes = as_typed(done or {}, place.at("done"))
    place.raise_problems()
    note = checked_note(note)
    with engine_transaction():
        newest = Execution.objects.aggregate(last=Max("pk"))["last"] or 0
        by = access.name_of(user)
        family = Execution.objects.filter(Q(pk__in=root) | Q(root__in=root)).light()
        approval_rights.require_to_count_as_done(user, family.filter(pk__in=done) if done else ())
        if from_step is None:
            resumed = controls.resume(execution, by, variables, done)
        else:
            is_visible = Task.objects.visible_to(user).contains
            resumed = resume_from(execution, from_step, by, variables, done, is_visible)
        if _is_new(resumed, newest):
            facts = {"of": execution.pk, "done": done_notes, "from": from_step}
            _record_launch(user, "resume", resumed.task, resumed, variables, note, **facts)
    return resumed


def backfill_times(user: Actor, task: Task, start: datetime, end: datetime) -> list[datetime]:
    access.require(user, Permission.LAUNCH, task.project_id)
    return backfills.due_times(task, start, end)


def backfill_survey(user: Actor, task: Task, start: datetime, end: datetime) -> backfills.Survey:
    access.require(user, Permission.LAUNCH, task.project_id)
    return backfills.survey(task, start, end)


def backfill(
    user: Actor, task: Task, start: datetime, end: datetime, missing: bool = False, note: str = ""
) -> list[Execution]:
    asked_at, by = timezone.now(), access.name_of(user)
    access.require(user, Permission.LAUNCH, task.project_id)
    note = checked_note(note)
    with engine_transaction():
        newest = _newest_id(task)
        executions = backfills.backfill(task, start, end, by, asked_at, missing)
        new = [execution for execution in executions if _is_new(execution, newest)]
        notes.write_in_timeline(new, Detail(), by, note, timezone.now())
        facts = {"from": start.isoformat(), "to": end.isoformat(), "executions": len(new)}
        options = {"missing": missing or None, "note": note or None}
        audit.record(user, "backfill", task, audit.difference({}, facts | options))
    return executions


def _is_new(execution: Execution, newest_id: int) -> bool:
    """A repeated request gets back an earlier execution, and is no launch."""
    return execution.pk > newest_id and not execution.is_pruned


def _newest_id(task: Task) -> int:
    return max(_newest(task.pk), default=0)


@prepared
def _newest(task_id: int) -> QuerySet[Execution, int]:
    return Execution.objects.filter(task=task_id).order_by("-pk").values_list("pk", flat=True)[:1]


def _record_launch(
    user: Actor,
    action: str,
    task: Task,
    execution: Execution,
    variables: Variables,
    note: str,
    **facts: Any,
) -> None:
    if variables:
        shown = set(
            task.parameters.exclude(type=Parameter.Type.SECRET).values_list("name", flat=True)
        )
        facts["variables"] = {
            name: text if name in shown else values.MASK for name, text in variables.items()
        }
    _record(user, action, task, execution, note, **facts)


def _record(
    user: Actor, action: str, task: Task, execution: Execution, note: str, **facts: Any
) -> None:
    if note:
        notes.write_in_timeline([execution], Detail(), access.name_of(user), note, timezone.now())
    facts |= {"execution": execution.pk, "note": note}
    audit.record(user, action, task, {key: (None, fact) for key, fact in facts.items() if fact})
