"""Hold and release, skip and its undoing, and force."""

from collections.abc import Iterator
from datetime import date

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from scheduler_site.operations import approval_rights
from scheduler_site.operations.acting import acting
from scheduler_site.operations.receipts import Receipt
from tasks.details import Detail
from tasks.engine.controls import forcing, holds, skipping
from tasks.engine.queries import wait_details
from tasks.models import Execution, Parameter, Reason, Status, Task
from tasks.models.project import Actor


def hold(
    user: Actor, task: Task, day: date | None = None, note: str = "", dry_run: bool = False
) -> Receipt:
    with acting(user, "hold", task, note, dry_run) as act:
        placed, is_new = holds.hold(task, day, act.by, act.note)
        if not is_new:
            return act.repeated(_("%s is held already.") % _named(task, day), placed.by, placed.at)
        running = task.executions.live().filter(status=Status.RUNNING)
        if first := (running.filter(business_date=day) if day else running).light().first():
            act.remark(_("Execution %d has started, and goes on.") % first.pk)
        return act.did(_("Held %s.") % _named(task, day), date=day and str(day))


def release(
    user: Actor, task: Task, day: date | None = None, note: str = "", dry_run: bool = False
) -> Receipt:
    with acting(user, "release", task, note, dry_run) as act:
        lifted, is_new = holds.release(task, day, act.by, act.note)
        if not is_new:
            message = _("%s has been released.") % _named(task, day)
            return act.repeated(message, lifted.by, lifted.at)
        if task.holds.filter(is_lifted=False).exists():
            act.remark(_("It stays held for other dates."))
        return act.did(_("Released %s.") % _named(task, day), date=day and str(day))


def skip(user: Actor, task: Task, day: date, note: str = "", dry_run: bool = False) -> Receipt:
    with acting(user, "skip", task, note, dry_run) as act:
        approval_rights.require_to_skip(user, task, day)
        skipped = skipping.skip_date(task, day, act.by, act.note)
        if not skipped.is_new:
            message = _("%s is skipped already.") % _named(task, day)
            return act.repeated(message, skipped.skip.by, skipped.skip.at)
        # Giving up on a workflow's failed dependencies passes over their approvals too.
        approval_rights.require_to_count_as_done(user, skipped.given_up)
        act.remark(Detail.of(*_what_follows(task, skipped)))
        return act.did(_("Skipped %s.") % _named(task, day), date=str(day))


def unskip(user: Actor, task: Task, day: date, note: str = "", dry_run: bool = False) -> Receipt:
    with acting(user, "unskip", task, note, dry_run) as act:
        lifted, is_new = skipping.unskip_date(task, day, act.by, act.note)
        if not is_new:
            message = _("%s is no longer skipped.") % _named(task, day)
            return act.repeated(message, lifted.by, lifted.at)
        if task.standings.filter(date=day, reason=Reason.NOT_NEEDED).exists():
            act.remark(_("What was skipped stays so, until you run it again."))
        return act.did(_("Took back the skip of %s.") % _named(task, day), date=str(day))


def force(user: Actor, execution: Execution, note: str = "", dry_run: bool = False) -> Receipt:
    with acting(user, "force", execution.task, note, dry_run) as act:
        forced, earlier = forcing.force(execution, act.by, act.note)
        if earlier:
            message = _("%s has been forced.") % forced
            return act.repeated(message, earlier.values["by"], earlier.at, forced)
        act.remark(Detail.of(*_what_is_left(forced)))
        return act.did(_("Forced %s.") % forced, forced)


def _named(task: Task, day: date | None) -> str:
    return _("%(task)s for %(date)s") % {"task": task.name, "date": day} if day else task.name


def _what_follows(task: Task, skipped: skipping.Skipped) -> Iterator[str]:
    if skipped.has_more_to_come:
        yield _("What the date still brings is skipped when its turn comes.")
    elif not skipped.is_due:
        yield _("It is not due on that date, so this only skips a launch by hand.")
    if skipped.has_dependencies and not skipped.given_up:
        yield _("Its dependencies still run.")
    for pk in skipped.running_ids[:1]:
        yield _("Execution %d has started, and goes on.") % pk
    for pk in skipped.workflow_ids[-1:]:
        yield _("Its workflow goes on when you resume execution %d.") % pk
    outputs = [f"{task.name}.{name}" for name in task.outputs]
    readers = Parameter.objects.filter(
        source=Parameter.Source.OUTPUT, value__in=outputs, task__active=True
    )
    if count := readers.values("task").distinct().order_by().count():
        yield (
            ngettext(
                "%d task reads its outputs, and will fail without them.",
                "%d tasks read its outputs, and will fail without them.",
                count,
            )
            % count
        )


def _what_is_left(forced: Execution) -> Iterator[Detail | str]:
    if forced.blocked_by:
        yield _("It cannot start yet.")
        yield wait_details([forced])[forced.pk]
    elif forced.is_live and forced.item is None:
        readers = forced.task.parameters.filter(source=Parameter.Source.OUTPUT)
        if missing := readers.exclude(value__in=list(forced.taken_outputs or ())).first():
            yield _("It will fail: the output that %s reads is missing.") % missing.name
