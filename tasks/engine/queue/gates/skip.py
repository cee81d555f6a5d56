"""A date that someone has skipped: each execution of it is `not_needed` when its turn comes.

It is asked after the waits, so that what follows a skipped task does not overtake what precedes it.
"""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Q
from django.utils.translation import gettext_noop as _

from tasks import approvers
from tasks.db import bulk
from tasks.details import Detail, Wording
from tasks.engine.days.decisions import Decisions
from tasks.engine.queue.gate import Gate
from tasks.models import DateSkip, Execution, Reason, Task
from tasks.models.status import Phase

SKIPPED = Wording("date_skipped", _("Skipped for {date} by {by}."))
SKIPPED_WITH_NOTE = Wording("date_skipped_with_note", _("Skipped for {date} by {by}: {note}"))


def why_skipped(skip: DateSkip) -> Detail:
    values = {"date": str(skip.date), "by": skip.by}
    return SKIPPED_WITH_NOTE(note=skip.note, **values) if skip.note else SKIPPED(**values)


class SkippedDates(Gate):
    name = "skip"
    order = -10
    skip_phase = Phase.SKIP

    def __init__(
        self, waiters: Sequence[Execution], now: datetime, decisions: Decisions | None = None
    ) -> None:
        """`decisions` is for a caller that has read them for these waiters already."""
        self._decisions = decisions or Decisions((row.task, row.business_date) for row in waiters)
        self._has_approval: dict[int, bool] = {}
        #: These have no work of their own left, and only launch their dependencies.
        self._done: set[int] = set()
        for ids in bulk.batches(row.pk for row in waiters):
            done = Execution.objects.filter(pk__in=ids, resume_plan__has_key="own")
            self._done.update(done.values_list("pk", flat=True))

    def blocker(self, waiter: Execution) -> Detail | None:
        skip = self._decisions.skip(waiter.task_id, waiter.business_date)
        if skip is None or waiter.pk in self._done or self._needs_second_person(waiter, skip):
            return None
        return why_skipped(skip)

    def _needs_second_person(self, waiter: Execution, skip: DateSkip) -> bool:
        """Whoever skips a date and then launches it would otherwise pass its approval alone."""
        task_id = waiter.task_id
        if task_id not in self._has_approval:
            ids = {task_id, *approvers.steps_of_group(task_id)}
            self._has_approval[task_id] = bool(approvers.needing_approval(ids))
        return self._has_approval[task_id] and skip.by in approvers.barred_as_launchers(waiter)

    def skip_reason(self, waiter: Execution) -> Reason:
        return Reason.NOT_NEEDED

    @classmethod
    def applies_to(cls, execution: Execution) -> bool:
        day = execution.business_date
        return execution.item is None and day is not None and execution.task.may_be_skipped(day)

    @classmethod
    def must_pass_again(cls, task: Task) -> Q | None:
        return Q(business_date__lte=task.last_skipped_date) if task.last_skipped_date else None
