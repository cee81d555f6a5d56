"""Set to OK: a failed, stopped or lost execution counts as a success, and keeps its status."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _

from dueline.outputs import MAX_OUTPUTS_BYTES
from tasks.db.lock import engine_transaction
from tasks.details import Detail, wordings
from tasks.engine.controls import launches
from tasks.engine.days import record
from tasks.engine.lifecycle import records, repairs, transitions, tries
from tasks.engine.lifecycle.relaunching import Family
from tasks.engine.queue import journal
from tasks.errors import Refused
from tasks.masking import mask, storable
from tasks.models import Execution, Standing, Status
from tasks.models.status import SUCCESSES, Variant


class SetOk(NamedTuple):
    #: The execution that counts as a success. It may be a later try than the one asked for.
    execution: Execution
    is_new: bool
    #: The Resume in which its workflow goes on, if that had ended.
    resumption: Execution | None = None


def set_ok(
    execution: Execution,
    by: str,
    note: str,
    outputs: Mapping[str, str] | None = None,
    check: Callable[[Execution], None] = lambda _execution: None,
) -> SetOk:
    """`check` is given each execution before it is changed, and may raise."""
    outputs = dict(outputs or {})
    with engine_transaction():
        failed, now = _newest_try(execution), timezone.now()
        if failed.set_ok_by:
            if not outputs.items() <= (failed.outputs or {}).items():
                message = _("%(by)s has set execution %(id)d to OK already, with other outputs.")
                raise Refused(message % {"by": failed.set_ok_by, "id": failed.pk})
            return SetOk(failed, is_new=False)
        _check_outputs(failed, outputs)
        marked = [failed, *filter(None, [_step_repeated_by(failed)])]
        for each in marked:
            check(each)
        for each in marked:
            _mark(each, by, note, outputs, now)
        record.write(marked)
        records.note_set_ok(failed, now)
        # The workflow goes on first, so that what waits for all of it waits for that too.
        resumption = _go_on(marked[-1], by, now)
        transitions.release(marked, now)
        return SetOk(failed, True, resumption)


def can_be_set_ok(execution: Execution) -> bool:
    """By how it ended, whatever has been done about it since."""
    is_undone = execution.has_failed or execution.status == Status.STOPPED
    return is_undone and not execution.set_ok_by and execution.variant != Variant.CHECK


def what_is_passed_over(execution: Execution) -> str:
    """A warning for a workflow that is set to OK as a whole."""
    if not Execution.objects.filter(parent=execution).exclude(status__in=SUCCESSES).exists():
        return ""
    return _(
        "Its steps that did not succeed will not run. "
        "To go on from a failed step, set that step to OK instead."
    )


def _newest_try(asked: Execution) -> Execution:
    """The execution to act on. It has been set to OK already, or it can be."""
    stored = Execution.objects.select_related("task").filter(pk=asked.pk).first()
    if stored is None:
        raise Refused(_("Execution %d is no longer stored.") % asked.pk)
    if stored.set_ok_by:
        return stored
    line = tries.line_of(stored)
    if (way := tries.way_down(line)) is None:
        raise Refused(_("Execution %d is no longer a step of its workflow.") % stored.pk)
    chain = tries.resumptions_of(line[0])
    root, found = chain[-1], (tries.step_at(each, way) for each in chain if not each.is_pruned)
    newest = [stored, *filter(None, found)][-1]
    if newest.set_ok_by:
        return newest
    if not can_be_set_ok(newest):
        later = _("Execution %(old)d was tried again as execution %(new)d.")
        lead = "" if newest == stored else later % {"old": stored.pk, "new": newest.pk}
        raise Refused(f"{lead} {_why_not(newest)}".strip())
    if (newest.root_id or newest.pk) != root.pk:
        raise Refused(_("Its workflow has been resumed since, as execution %d.") % root.pk)
    if later_id := tries.rerun_since(root, way):
        raise Refused(
            _("This work has been launched again since, as execution %d. That one counts now.")
            % later_id
        )
    return newest


def _why_not(execution: Execution) -> str:
    if execution.is_live:
        message = _("Execution %d has not ended. To set it to OK, stop it first.")
    elif execution.has_succeeded:
        message = _("Execution %d has succeeded.")
    elif execution.variant == Variant.CHECK:
        message = _("Execution %d tells of a folder that was not checked. Acknowledge it instead.")
    else:
        message = _("Execution %d was skipped. Only a failed, stopped or lost one is set to OK.")
    return message % execution.pk


def _check_outputs(execution: Execution, outputs: Mapping[str, str]) -> None:
    declared = execution.task.outputs or []
    secrets = [text for text in execution.secret_values.values() if isinstance(text, str)]
    problem = ""
    for name, text in outputs.items():
        if name not in declared:
            problem = _("%(task)s has no output %(name)s. It declares: %(declared)s.") % {
                "task": execution.task.name,
                "name": storable(name)[:100],
                "declared": ", ".join(declared) or _("none"),
            }
        elif text != storable(text):
            problem = _("The output %s holds a NUL, or is not UTF-8.") % name
        elif text != mask(text, secrets):
            problem = _("The output %s holds a secret. Outputs are shown in the clear.") % name
    if sum(len(text.encode(errors="replace")) for text in outputs.values()) > MAX_OUTPUTS_BYTES:
        problem = _("The outputs are larger than 1 MB in all.")
    if problem:
        raise ValidationError({"outputs": problem})


def _step_repeated_by(again: Execution) -> Execution | None:
    """For a step that was run again by itself: the failed step in its workflow."""
    if again.parent_id or not again.origin_path or Execution.objects.filter(root=again).exists():
        return None
    root = tries.newest_whole(again.origin_id or 0)
    way = [tries.Place(key, again.target) for key in again.origin_path]
    step = root and tries.step_at(root, way)
    return step if step and can_be_set_ok(step) else None


def _mark(failed: Execution, by: str, note: str, outputs: dict[str, str], now: datetime) -> None:
    said = wordings.SET_OK(by=by, note=note)
    if failed.admitted:
        journal.note_event(failed, wordings.PLACE_GIVEN_UP(), now)
    journal.note_event(failed, said, now)
    journal.save([failed])
    kept = failed.outputs if failed.own_status in SUCCESSES else None
    failed.set_ok_by, failed.set_ok_at, failed.outputs = by, now, (kept or {}) | outputs or None
    failed.admitted, failed.expires_at, failed.failed_step = False, None, ""
    failed.coded_detail = Detail.of(failed.coded_detail, said)
    failed.save()


def _go_on(step: Execution, by: str, now: datetime) -> Execution | None:
    family = Family(step)
    if step.parent_id and family.owes_dependencies:
        # What waits for the step waits for these too, which may not be launched at once.
        Standing.objects.filter(task=step.task_id, date=step.date, key=step.work_key).update(
            outdated_id=F("execution_id")
        )
    if family.has_live_parent:
        family.go_on_in_place(now)
    elif family.has_work_left() and "done" not in repairs.plan_for_resume(family.root, {}):
        return launches.resume(family.root, by)
    return None
