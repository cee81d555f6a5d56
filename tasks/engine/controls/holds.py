"""Hold and release. Each returns the row of its decision, and whether that is new."""

from datetime import date, datetime

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.details import Wording
from tasks.engine.controls.deciding import check_date, refuse_beside_released_workers, reread
from tasks.engine.controls.notes import write_in_timeline
from tasks.engine.lifecycle import propagation, transitions
from tasks.engine.queue import admission
from tasks.engine.queue.gates.hold import HOLD
from tasks.errors import Refused
from tasks.models import Execution, Hold, Status, Task
from tasks.models.hold import hold_on
from tasks.wakeup import wake_workers

RELEASED = Wording("released", gettext_noop("Released by {by}."))
NO_LONGER_FORCED = Wording("no_longer_forced", gettext_noop("A hold by {by} took back the force."))


def hold(task: Task, day: date | None, by: str, note: str = "") -> tuple[Hold, bool]:
    """Hold one business date or, without one, all. An attempt that is running goes on."""
    with engine_transaction():
        task, now = reread(task), timezone.now()
        rows = {row.date: row for row in task.holds.all()}
        released_dates = [row.pk for row in rows.values() if row.date and row.is_lifted]
        if (own := rows.get(day)) and not own.is_lifted and (day or not released_dates):
            return own, False
        refuse_beside_released_workers()
        if day:
            check_date(task, day, now)
        else:
            task.holds.filter(pk__in=released_dates).delete()
        placed = _decide(task, day, False, by, note, now)
        _take_back_force(task, day, by, now)
        _follow(_queued(task, day), now)
        return placed, True


def release(task: Task, day: date | None, by: str, note: str = "") -> tuple[Hold, bool]:
    """Release one business date, also of a task that is held on all. Without one, end all holds."""
    with engine_transaction():
        task, now = reread(task), timezone.now()
        rows = {row.date: row for row in task.holds.all()}
        if not (hold_on(day, rows) if day else task.has_holds):
            return _earlier_release(task, day, rows), False
        if not day:
            task.holds.all().delete()
        elif day not in rows:
            check_date(task, day, now)
        released = _decide(task, day, True, by, note, now)
        held = list(_queued(task, day).filter(blocked_by=HOLD).only("pk"))
        write_in_timeline(held, RELEASED(by=by), by, note, now)
        _follow(_queued(task, day), now)
        wake_workers()
        return released, True


def _earlier_release(task: Task, day: date | None, rows: dict[date | None, Hold]) -> Hold:
    concerned = [row for row in rows.values() if not day or row.date in (day, None)]
    if concerned:
        return max(concerned, key=lambda row: row.at)
    if day:
        raise Refused(_("%(task)s is not held for %(date)s.") % {"task": task.name, "date": day})
    if task.is_paused(timezone.now()):
        raise Refused(_("%s is not held, but paused. Unpause it instead.") % task.name)
    raise Refused(_("%s is not held.") % task.name)


def _decide(
    task: Task, day: date | None, is_lifted: bool, by: str, note: str, now: datetime
) -> Hold:
    fields = {"is_lifted": is_lifted, "by": by, "at": now, "note": note}
    row, _is_new = Hold.objects.update_or_create(task=task, date=day, defaults=fields)
    task.has_holds = task.holds.filter(is_lifted=False).exists()
    task.save(update_fields=["has_holds"])
    return row


def _take_back_force(task: Task, day: date | None, by: str, now: datetime) -> None:
    """The later decision wins, or nothing could hold the retries and items of a forced run."""
    forced = propagation.locked().filter(task=task, finished_at=None, is_forced=True)
    rows = list(forced.filter(business_date=day) if day else forced)
    # An execution that a skipped date has let through runs nothing of its own.
    rows = [row for row in rows if row.resume_plan.get("own") != Status.SKIPPED]
    for row in rows:
        row.is_forced = None
    bulk.update(rows, ["is_forced"])
    write_in_timeline(rows, NO_LONGER_FORCED(by=by), by, "", now)


def _queued(task: Task, day: date | None) -> QuerySet[Execution]:
    queued = Execution.objects.live().filter(task=task, status=Status.QUEUED)
    return queued.filter(business_date=day) if day else queued


def _follow(queued: QuerySet[Execution], now: datetime) -> None:
    # Locking the rows keeps a claim on PostgreSQL from starting one that is about to be held.
    rows = propagation.locked().filter(pk__in=queued).order_by("business_date", "pk")
    # Oldest date first, or a later batch could hold a date that should have had the turn.
    for ids in bulk.batches(list(rows.values_list("pk", flat=True))):
        transitions.reconsider(ids, now)
    admission.follow_the_clock(now)
