"""Skip a task for a business date, and take that back.

What is queued, has failed or will never be launched is skipped here. What is launched later meets
the gate `skip`.
"""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.clock import TICK
from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.engine.controls import dated_launches, launches
from tasks.engine.controls.deciding import check_date, refuse_beside_released_workers, reread
from tasks.engine.days.due import DueDates
from tasks.engine.days.reading import DayRecord
from tasks.engine.lifecycle import transitions
from tasks.engine.queue import drafts
from tasks.engine.queue.gates.skip import why_skipped
from tasks.errors import Refused
from tasks.models import DateSkip, Dependency, Execution, Reason, Standing, Status, Task, Trigger
from tasks.models.status import SUCCESSES, Phase, Purpose, Variant


@dataclass
class Skipped:
    skip: DateSkip
    is_new: bool
    #: Whether the date may still bring executions, which are skipped when their turn comes.
    has_more_to_come: bool = False
    is_due: bool = True
    has_dependencies: bool = False
    #: Executions whose own work had succeeded, and whose failed dependencies are now not needed.
    given_up: list[Execution] = field(default_factory=list)
    #: Executions that had started, and go on.
    running_ids: list[int] = field(default_factory=list)
    #: Workflows in which the task has failed as a step. They go on only if they are resumed.
    workflow_ids: list[int] = field(default_factory=list)


def skip_date(task: Task, day: date, by: str, note: str = "") -> Skipped:
    with engine_transaction():
        task, now = reread(task), timezone.now()
        check_date(task, day, now)
        standing = _DateOfTask(task, day, now)
        earlier = task.dateskips.filter(date=day, is_lifted=False).first()
        if earlier and not standing.undone and not standing.awaits_retry():
            return Skipped(earlier, is_new=False)
        refuse_beside_released_workers()
        standing.refuse_if_nothing_is_left()
        fields = {"is_lifted": False, "by": by, "at": now, "note": note}
        skip, _is_new = DateSkip.objects.update_or_create(task=task, date=day, defaults=fields)
        _note_last_date(task)
        standing.make_up_for(skip)
        transitions.skip_as_asked(standing.queued_ids(), why_skipped(skip), now)
        _tell_waiters(task, now)
        return Skipped(
            skip,
            is_new=True,
            has_more_to_come=standing.has_more_to_come,
            is_due=standing.is_due,
            has_dependencies=standing.has_dependencies,
            given_up=standing.given_up,
            running_ids=standing.running_ids,
            workflow_ids=standing.workflow_ids,
        )


def unskip_date(task: Task, day: date, by: str, note: str = "") -> tuple[DateSkip, bool]:
    """Executions that were skipped stay so. Returns the row, and whether it has changed."""
    with engine_transaction():
        task, now = reread(task), timezone.now()
        if (skip := task.dateskips.filter(date=day).first()) is None:
            values = {"task": task.name, "date": day}
            raise Refused(_("%(task)s is not skipped for %(date)s.") % values)
        if skip.is_lifted:
            return skip, False
        # The stand-in skipped no launch. Without it, waiters wait for the real work again.
        task.standings.filter(date=day, execution_id=skip.stand_in_id or 0).delete()
        skip.is_lifted, skip.by, skip.at, skip.note, skip.stand_in_id = True, by, now, note, None
        skip.save()
        _note_last_date(task)
        _tell_waiters(task, now)
        return skip, True


class _DateOfTask:
    """How a task stands on a date, as it was before the skip."""

    def __init__(self, task: Task, day: date, now: datetime) -> None:
        self._task, self._day, self._now = task, day, now
        self._due = DueDates([task.pk])
        record = DayRecord(self._due)
        self._work = record.work(task.pk, day)
        by_hand = [row for row in record.rows(task.pk, day) if row.variant == Variant.BY_HAND]
        self._rows = list({row.key: row for row in (*self._work, *by_hand)}.values())
        self._is_step = bool(self._due.parents[task.pk])
        others = task.dependencies.exclude(kind=Dependency.Kind.MEMBER)
        self.has_dependencies = others.exists()
        self.running_ids = [
            row.execution_id
            for row in self._rows
            if not row.outcome and row.status != Status.QUEUED
        ]
        failed = [row for row in self._rows if self._is_undone(row)]
        self._executions: dict[int, Execution] = {}
        for ids in bulk.batches(row.execution_id for row in failed):
            self._executions |= Execution.objects.light().in_bulk(ids)
        self.workflow_ids = sorted({pk for row in self._executions.values() if (pk := row.root_id)})
        self._has_failed = bool(failed)
        #: The work that ended without a success, and that a skip can put right at once.
        self.undone = [row for row in failed if self._can_make_up_for(row)]
        self.given_up = [row for row in self._executions.values() if row.own_status in SUCCESSES]
        self.is_due = bool(self._work) or self._due.is_due(task.pk, day)

    @cached_property
    def has_more_to_come(self) -> bool:
        task, launchers = self._task, self._due.with_workflows(self._task.pk)
        if not task.active or task.launch == Task.Launch.FILE:
            return task.active
        if any(self._due.first_run(pk, self._day, self._planned_until(pk)) for pk in launchers):
            return True
        has_had_turn = any(row.reason != Reason.DEPENDENCY for row in self._work)
        return (self._is_step or task.start_when_ready) and self.is_due and not has_had_turn

    def queued_ids(self) -> list[int]:
        return list(self._queued().values_list("pk", flat=True))

    def awaits_retry(self) -> bool:
        """Whether work that an earlier skip had to let go on is back in the queue."""
        return self._queued().filter(attempt__gt=0).exclude(resume_plan__has_key="own").exists()

    def refuse_if_nothing_is_left(self) -> None:
        if not self._work or self._has_failed or self.has_more_to_come or self.queued_ids():
            return
        if self.running_ids:
            raise Refused(
                _("Execution %d has started, so it cannot be skipped. Stop it first.")
                % self.running_ids[0]
            )
        if any(row.is_success for row in self._work):
            values = {"task": self._task.name, "date": self._day}
            raise Refused(_("%(task)s is done for %(date)s: there is nothing to skip.") % values)

    def make_up_for(self, skip: DateSkip) -> None:
        """Put a `not_needed` on record for each piece of undone work, or for an empty date."""
        new = [draft for row in self.undone for draft in self._in_place_of(row, skip)]
        if stand_in := self._stand_in(skip):
            new.append(stand_in)
        for some in bulk.batches(new):
            transitions.enqueue(some, self._now)
        if stand_in:
            skip.stand_in_id = stand_in.pk
            skip.save(update_fields=["stand_in_id"])

    def _queued(self) -> QuerySet[Execution]:
        live = Execution.objects.live().without_items().filter(task=self._task)
        return live.filter(business_date=self._day, status=Status.QUEUED)

    def _planned_until(self, task_id: int) -> datetime:
        """Due times after this are still to be launched, though they may have passed."""
        task = self._due.tasks[task_id]
        marks = task.schedules.values_list("planned_until", flat=True)
        start = task.business_days.start_of(self._day) - TICK
        return max(min(marks, default=start), start)

    def _is_undone(self, row: Standing) -> bool:
        if not row.outcome or row.is_success or row.reason == Reason.OVERLAP:
            return False
        if row.last_due_at:
            made_up_for = {each.due_at for each in self._work if not each.last_due_at}
            is_timed = self._task.launch == Task.Launch.SCHEDULED
            return is_timed and self._due_time_of(row) not in made_up_for
        # A step that an earlier one has cancelled gets its turn when its workflow is resumed.
        return not (self._is_step and row.reason == Reason.DEPENDENCY)

    def _can_make_up_for(self, row: Standing) -> bool:
        execution = self._executions.get(row.execution_id)
        if row.variant == Variant.FILE and execution is None:
            return False
        if not self._owes_dependencies(row):
            return True
        # Only a Resume knows which dependencies have run, and a step's is its workflow's.
        return not execution.root_id if execution else not (row.started_at or self._is_step)

    def _owes_dependencies(self, row: Standing) -> bool:
        """If its own work had succeeded, it is the failed dependencies that are not needed."""
        execution = self._executions.get(row.execution_id)
        has_launched_them = execution is not None and execution.own_status in SUCCESSES
        return self.has_dependencies and self._task.active and not has_launched_them

    def _due_time_of(self, row: Standing) -> datetime:
        if not row.last_due_at:
            return row.due_at
        return self._due.last_run(row.task_id, row.date, row.last_due_at) or row.last_due_at

    def _in_place_of(self, row: Standing, skip: DateSkip) -> Iterator[Execution]:
        execution, due_at = self._executions.get(row.execution_id), self._due_time_of(row)
        fields: dict[str, Any] = {"variant": row.variant or None, "purpose": Purpose.REPAIR}
        if execution and execution.file:
            fields["file"] = execution.file
        if not self._owes_dependencies(row):
            yield self._record(skip, due_at, target=row.target, **fields)
        elif execution and row.started_at:
            launches.resume(execution, skip.by)
        else:
            fields |= self._fields(skip) | {"given": execution.given if execution else {}}
            yield from drafts.runs(self._task, _new_key(), due_at, self._now, row.target, **fields)

    def _stand_in(self, skip: DateSkip) -> Execution | None:
        """Nothing launches the task for this date, or only a file that may never come."""
        task = self._task
        is_awaited_in_vain = task.launch == Task.Launch.FILE or not self.has_more_to_come
        if self._work or not is_awaited_in_vain or not self.is_due:
            return None
        # A record would tell those who wait for its dependencies that these are not needed either.
        if self.has_dependencies:
            return None
        dated = dated_launches.for_date(task, self._day, {}, self._now)
        return self._record(skip, dated.due_at, variant=dated.variant, purpose=dated.purpose)

    def _record(self, skip: DateSkip, due_at: datetime, **fields: Any) -> Execution:
        fields |= self._fields(skip) | {"phase": Phase.SKIP}
        why = why_skipped(skip)
        return drafts.skip(
            self._task, _new_key(), due_at, self._now, Reason.NOT_NEEDED, why, **fields
        )

    def _fields(self, skip: DateSkip) -> dict[str, Any]:
        return {"trigger": Trigger.MANUAL, "launched_by": skip.by, "business_date": self._day}


def _new_key() -> str:
    return f"skipped:{uuid.uuid4().hex}"


def _note_last_date(task: Task) -> None:
    dates = task.dateskips.filter(is_lifted=False).values_list("date", flat=True)
    task.last_skipped_date = max(dates, default=None)
    task.save(update_fields=["last_skipped_date"])


def _tell_waiters(task: Task, now: datetime) -> None:
    """A skip also changes how the task's earlier skips, and its count of files, are read."""
    transitions.follow_edits([task.pk], now)
