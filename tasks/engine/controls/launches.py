"""Launch, Run again, Resume and Stop."""

import hashlib
import uuid
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from tasks.db.lock import engine_transaction
from tasks.details import wordings
from tasks.engine.controls import dated_launches
from tasks.engine.controls.origins import note_origins
from tasks.engine.lifecycle import (
    carried_secrets,
    propagation,
    pruned_launches,
    repairs,
    transitions,
)
from tasks.engine.queue import drafts
from tasks.engine.specs import tasks_by_id
from tasks.engine.watches import file_dates
from tasks.errors import Refused
from tasks.models import (
    Execution,
    Parameter,
    Reason,
    Task,
    Trigger,
)
from tasks.models.execution import is_below
from tasks.models.status import Purpose, Variant
from tasks.values import check_required, check_variables
from tasks.wakeup import wake_workers

Variables = Mapping[str, str] | None

#: The prefix of the launch key of a request that came without a key, and so cannot be repeated.
_UNKEYED = "launch:"


def launch(
    task: Task,
    by: str,
    variables: Variables = None,
    due_at: datetime | None = None,
    request_key: str | None = None,
    date: date | None = None,
) -> Execution:
    """Launch the task for now, for a due time, or for a business date."""
    if date and due_at:
        raise ValidationError({"date": _("Give a date or a due time, not both.")})
    key = _request_key(task, by, request_key)
    if date:
        return _launch_for_date(task, key, date, dict(variables or {}), by)
    is_past = due_at is not None and due_at <= timezone.now()
    fields = {"purpose": Purpose.REPAIR} if is_past else {"variant": Variant.BY_HAND}
    launched = _launch(
        task, key, due_at, variables, trigger=Trigger.MANUAL, launched_by=by, **fields
    )
    # Only an earlier request with the same key can have been a repair.
    if launched.purpose and not due_at:
        raise _asked_for_other_date(launched)
    return launched


def run_again(
    execution: Execution, by: str, variables: Variables = None, request_key: str | None = None
) -> Execution:
    if execution.item is not None:
        raise Refused(
            _("An item cannot be run again alone. Resume execution %d to run those that failed.")
            % execution.parent_id
        )
    key = _request_key(execution.task, by, request_key)
    with engine_transaction():
        return _launch_like(execution, key, variables, trigger=Trigger.MANUAL, launched_by=by)


def resume(
    execution: Execution,
    by: str,
    variables: Variables = None,
    done: Mapping[int, str] | None = None,
) -> Execution:
    """Resume the execution's whole workflow. Asking again returns the same new execution."""
    with engine_transaction():
        root = Execution.objects.get(pk=execution.root_id or execution.pk)
        family = Execution.objects.filter(Q(pk=root.pk) | Q(root=root))
        if family.live().exists():
            raise Refused(_("Execution %d has not ended, so it cannot be resumed.") % root.pk)
        if root.is_not_needed and not any(map(_has_work_left, family.light())):
            raise Refused(_("Execution %d was not needed: there is nothing to resume.") % root.pk)
        notes = notes_of_done(root, by, done)
        key = f"resume:{root.pk}"
        earlier = _launched_before(root.task, key)
        if earlier and earlier.is_pruned:
            raise Refused(
                _("It was resumed as execution %(id)d, which ended %(status)s and is pruned.")
                % {"id": earlier.pk, "status": earlier.status}
            )
        plan = {} if earlier else repairs.plan_for_resume(root, notes)
        if "done" in plan:
            raise Refused(_("Execution %d succeeded: there is nothing to resume.") % plan["done"])
        return _launch_like(
            root,
            key,
            variables,
            trigger=Trigger.RESUME,
            launched_by=by,
            resumed_from_id=root.pk,
            resume_plan=plan,
            only_on=root.target,
        )


def notes_of_done(root: Execution, by: str, done: Mapping[int, str] | None) -> dict[int, str]:
    """The detail that each step gets which is marked as done in a Resume of this workflow."""
    family = Execution.objects.filter(Q(pk=root.pk) | Q(root=root))
    if done and family.filter(pk__in=done).count() != len(done):
        raise Refused(_("Only a step of this workflow can be marked as done."))
    return {pk: f"Marked as done by {by}: {note}" for pk, note in (done or {}).items()}


def stop(execution: Execution, by: str) -> None:
    """Stop the execution and every step below it. A lost execution frees its turn and locks."""
    with engine_transaction():
        family = propagation.locked().filter(Q(pk=execution.pk) | is_below(execution))
        if not (holding := list(family.filter(Q(finished_at=None) | Q(admitted=True)))):
            raise _has_ended(execution)
        transitions.stop(holding, by, timezone.now())
        wake_workers()


def _has_ended(execution: Execution) -> Refused:
    message = _("Execution %d has already ended.") % execution.pk
    stored = Execution.objects.light().filter(pk=execution.pk).first()
    sentences = stored.coded_detail.sentences if stored else ()
    stops = (each.worded() for each in sentences if each.code == wordings.STOPPED.code)
    return Refused(" ".join([message, *stops]))


def _has_work_left(ended: Execution) -> bool:
    is_passed_over = ended.is_not_needed or ended.reason == Reason.INACTIVE
    return ended.has_failed or not (ended.has_succeeded or is_passed_over)


def _request_key(task: Task, by: str, request_key: str | None) -> str:
    if not request_key:
        return f"{_UNKEYED}{uuid.uuid4().hex}"
    request = f"{by}\n{request_key}".encode(errors="replace")
    return f"{pruned_launches.REQUEST}{task.pk}:{hashlib.sha256(request).hexdigest()[:32]}"


def launchable(task: Task) -> Task:
    stored = [row for row in tasks_by_id([task.pk]) if not row.deleted_at]
    if not stored:
        raise Refused(_("%s has been deleted.") % task.name)
    (task,) = stored
    if not task.active:
        raise Refused(_("%s is inactive. Activate it first.") % task.name)
    return task


def drafts_like(
    earlier: Execution, key: str, variables: Variables, **fields: Any
) -> list[Execution]:
    """As a Run again or a Resume would launch them, for a caller that stores them itself."""
    given, inherited = _repeating(earlier, variables)
    return _drafts(earlier.task, key, earlier.due_at, given, **fields, **inherited)


def _launch_like(earlier: Execution, key: str, variables: Variables, **fields: Any) -> Execution:
    given, inherited = _repeating(earlier, variables)
    return _launch(earlier.task, key, earlier.due_at, given, **fields, **inherited)


def _repeating(earlier: Execution, variables: Variables) -> tuple[dict[str, str], dict[str, Any]]:
    """The variables and the fields of a launch like `earlier`. `variables` take precedence."""
    declared = earlier.task.parameters.filter(source=Parameter.Source.VARIABLE)
    names = set(declared.values_list("name", flat=True)) - set(variables or {})
    secret_names = names & carried_secrets.secret_names(earlier)
    secrets = carried_secrets.carry(earlier, secret_names)
    used = earlier.given | earlier.parameters
    kept = {name: used[name] for name in names & used.keys() - secret_names} | secrets.typed
    fields = repairs.origin_fields(earlier) | {
        "business_date": file_dates.date_to_repeat(earlier, timezone.now()),
        "variant": earlier.variant,
        "purpose": earlier.purpose or Purpose.REPAIR,
        "file": earlier.file,
        "found_file": earlier.found_file,
        "secret_values": secrets.values,
        "secret_sources": secrets.sources or None,
    }
    return kept | dict(variables or {}), fields


def _launched_before(task: Task, key: str) -> Execution | None:
    if key.startswith(_UNKEYED):
        return None
    if pruned := pruned_launches.recall(key):
        pruned.task = task
        return pruned
    if stored := propagation.ids_by_key([key]):
        return Execution.objects.get(pk=stored[0][1])
    if task.run_on == Task.RunOn.EVERY:
        # Each worker's execution has the key, then "@" and its name.
        return task.executions.filter(launch_key__startswith=f"{key}@").order_by("pk").first()
    return None


def _launch(
    task: Task, key: str, due_at: datetime | None, variables: Variables, **fields: Any
) -> Execution:
    with engine_transaction():
        if earlier := _launched_before(task, key):
            if earlier.given != dict(variables or {}):
                raise _asked_with_other_values(earlier)
            return earlier
        new = _drafts(task, key, due_at, variables, **fields)
        transitions.enqueue(new, new[0].created_at)
    return new[0]


def _drafts(
    task: Task, key: str, due_at: datetime | None, variables: Variables, **fields: Any
) -> list[Execution]:
    task, now = launchable(task), timezone.now()
    if variables:
        check_variables(task, variables)
    check_required(task, {**(variables or {}), **fields.get("secret_values", {})})
    return drafts.runs(task, key, due_at or now, now, given=dict(variables or {}), **fields)


def _launch_for_date(task: Task, key: str, day: date, typed: dict[str, str], by: str) -> Execution:
    with engine_transaction():
        if earlier := _launched_before(task, key):
            if earlier.date != day:
                raise _asked_for_other_date(earlier)
            if dated_launches.typed_values(task, earlier.given, typed) != typed:
                raise _asked_with_other_values(earlier)
            return earlier
        task, now = launchable(task), timezone.now()
        check_variables(task, typed)
        dated = dated_launches.for_date(task, day, typed, now)
        check_required(task, dated.values | typed)
        new = drafts.runs(
            task,
            key,
            dated.due_at,
            now,
            trigger=Trigger.MANUAL,
            launched_by=by,
            given=dated.values | typed,
            business_date=day,
            variant=dated.variant,
            purpose=dated.purpose,
        )
        note_origins(task, new, lambda execution: execution.work_key)
        transitions.enqueue(new, now)
    return new[0]


def _asked_with_other_values(earlier: Execution) -> Refused:
    return Refused(
        _("This was asked for before with other values, and launched execution %d.") % earlier.pk
    )


def _asked_for_other_date(earlier: Execution) -> Refused:
    return Refused(
        _("This was asked for before for the date %(date)s, and launched execution %(id)d.")
        % {"date": earlier.date, "id": earlier.pk}
    )
