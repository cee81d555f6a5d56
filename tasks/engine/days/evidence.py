"""What is known of a task's past due times: did each succeed? `backfill --missing` goes by it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from enum import StrEnum

from django.db.models import Q

from calendars.clock import TICK
from calendars.timetable import Timetable
from tasks.engine.days.reading import unsettled_or_ended
from tasks.models import Execution, Schedule, Standing, Status, SystemSettings, Task, TaskState
from tasks.models.standing import RECORD_KEPT
from tasks.models.status import Variant


class Known(StrEnum):
    SUCCEEDED = "succeeded"
    MISSING = "missing"
    UNKNOWN = "unknown"


class Evidence:
    def __init__(
        self,
        task: Task,
        tables: Mapping[Schedule, Timetable],
        due_times: Sequence[datetime],
        now: datetime,
    ) -> None:
        """`due_times` are those that will be asked about, oldest first. There is at least one."""
        self._task, self._tables = task, tables
        self._oldest_date = (now - RECORD_KEPT).date()
        self._record_began_at = SystemSettings.load().record_began_at
        states = TaskState.objects.filter(pk=task.pk)
        self._pruned_until = states.values_list("pruned_until", flat=True).first()
        self._own: dict[tuple[datetime, str], dict[str, Standing]] = defaultdict(dict)
        self._spans: dict[date, list[Standing]] = defaultdict(list)
        #: The dates that have a success at a time which today's schedules do not have.
        self._rescheduled: set[date] = set()
        first, last = map(task.business_days.date_of, (due_times[0], due_times[-1]))
        for row in self._rows(first, last):
            if row.last_due_at:
                self._spans[row.date].append(row)
            else:
                self._own[row.due_at, row.variant][row.target] = row
            if row.is_success and row.outcome and not self._is_due_time(row.due_at):
                self._rescheduled.add(row.date)

    def of(self, due_at: datetime, variant: str | None, target: str | None = None) -> Known:
        """With `run_on: every`, `target` asks about one worker."""
        day = self._task.business_days.date_of(due_at)
        own = self._own.get((due_at, variant or ""), {})
        by_target: dict[str, list[Standing]] = defaultdict(list)
        for span in self._spans[day]:
            covers = span.last_due_at and span.due_at <= due_at <= span.last_due_at
            # The planner's skips have no variant, and stand for every run of their due times.
            is_of_run = span.variant == (variant or "") or not (span.variant or span.is_success)
            if covers and is_of_run and (span.target or not own):
                by_target[span.target].append(span)
        by_target |= {name: [row] for name, row in own.items()}
        if target and any(by_target):
            # A worker that has no row was not there at the time, and so missed nothing.
            return _verdict(by_target[target]) if target in by_target else Known.UNKNOWN
        if not by_target:
            return Known.MISSING if self._silence_is_proof(due_at, day) else Known.UNKNOWN
        verdicts = set(map(_verdict, by_target.values()))
        return next(it for it in (Known.MISSING, Known.UNKNOWN, Known.SUCCEEDED) if it in verdicts)

    def _rows(self, first: date, last: date) -> list[Standing]:
        """Later rows replace earlier ones. Executions tell what the record does not, or not yet."""
        no_due_time = Q(variant__in=Variant.values)
        record = self._task.standings.filter(date__range=(first, last)).exclude(no_due_time)
        beyond = Q(business_date__lt=self._oldest_date, skip_count__lte=1)
        executions = (
            Execution.objects.without_items()
            .filter(beyond | Q(admitted=True) | Q(finished_at=None))
            .filter(task=self._task, business_date__range=(first, last))
            .exclude(no_due_time)
        )
        stored = map(unsettled_or_ended, executions.select_related("task").defer("result"))
        return sorted([*record.defer("outputs"), *stored], key=lambda row: row.execution_id)

    def _is_due_time(self, moment: datetime) -> bool:
        coming = (table.run_after(moment - TICK) for table in self._tables.values())
        return any(due and due.at == moment for due in coming)

    def _silence_is_proof(self, due_at: datetime, day: date) -> bool:
        """Whether a due time without any record can be trusted never to have run."""
        schedules = self._tables.keys()
        # The planner has yet to get there, and may then run it.
        if any(row.next_due_at and row.next_due_at <= due_at for row in schedules):
            return False
        if day in self._rescheduled and any(due_at <= row.counts_from for row in schedules):
            return False
        if self._pruned_until is None or due_at > self._pruned_until:
            return True
        began = self._record_began_at
        is_before_record = began and max(due_at, self._task.created_at) < began
        return day >= self._oldest_date and not is_before_record


def _verdict(rows: Sequence[Standing]) -> Known:
    """Spans that disagree do not say which of them a due time belongs to."""
    if any(row.status == Status.LOST and not row.outcome for row in rows):
        # The lost execution still holds its turn, and may yet report a success.
        return Known.UNKNOWN
    successes = {bool(row.outcome) and row.is_success for row in rows}
    if len(successes) > 1:
        return Known.UNKNOWN
    return Known.SUCCEEDED if True in successes else Known.MISSING
