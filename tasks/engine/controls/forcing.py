"""Force: a queued execution goes past its waits, its hold and its pre-conditions."""

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from tasks.db.lock import engine_transaction
from tasks.details import Wording
from tasks.engine.controls.deciding import refuse_beside_released_workers
from tasks.engine.controls.notes import write_in_timeline
from tasks.engine.lifecycle import propagation, transitions, tries
from tasks.engine.queue import admission
from tasks.errors import Refused
from tasks.models import Execution, ExecutionEvent, Status
from tasks.models.execution import is_below
from tasks.models.status import Phase
from tasks.wakeup import wake_workers

FORCED = Wording("forced", gettext_noop("Forced by {by} past its waits, hold and pre-conditions."))


def force(execution: Execution, by: str, note: str = "") -> tuple[Execution, ExecutionEvent | None]:
    """Returns the execution that was meant and, if it was forced before, that event."""
    with engine_transaction():
        now, row = timezone.now(), _meant_by(execution)
        if row.is_forced and (earlier := row.events.filter(code=FORCED.code).last()):
            return row, earlier
        if row.status != Status.QUEUED:
            raise _not_queued(row)
        refuse_beside_released_workers()
        row.is_forced = True
        if row.phase == Phase.PRECONDITION:
            # The delay of this retry was only to give the pre-condition time.
            row.not_before = None
        row.save(update_fields=["is_forced", "not_before"])
        write_in_timeline([row], FORCED(by=by), by, note, now)
        transitions.reconsider([row.pk], now)
        admission.follow_the_clock(now)
        wake_workers()
        return propagation.locked().get(pk=row.pk), None


def _meant_by(execution: Execution) -> Execution:
    """The execution itself or, if its workflow has been resumed, the same step of that."""
    if (row := propagation.locked().filter(pk=execution.pk).first()) is None:
        raise Refused(_("Execution %d is no longer stored.") % execution.pk)
    if row.is_live:
        return row
    root_id = tries.newest_resumption(row.root or row).pk
    same = propagation.locked().filter(
        Q(pk=root_id) | Q(root=root_id),
        task=row.task_id,
        item=row.item,
        target=row.target,
        pk__gt=row.pk,
    )
    return (same.last() if root_id != (row.root_id or row.pk) else None) or row


def _not_queued(row: Execution) -> Refused:
    values = {"id": row.pk, "status": row.status}
    if not row.is_live:
        return Refused(_("Execution %(id)d has ended %(status)s: run it again instead.") % values)
    told = _("Execution %(id)d is %(status)s. Only a queued one can be forced.") % values
    below = Execution.objects.live().filter(is_below(row))
    if step := below.filter(blocked_by__isnull=False).order_by("pk").only("pk").first():
        told += " " + _("One of its steps is queued, as execution %d.") % step.pk
    return Refused(told)
