"""How a task stands on a date: the day's record, with the executions that are still live on top."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, datetime
from operator import attrgetter
from typing import NamedTuple

from django.db.models import Max, Q, QuerySet

from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.engine.days.decisions import Decisions
from tasks.engine.days.due import DueDates
from tasks.engine.days.record import RECORDED_FIELDS, standing_of
from tasks.engine.resume_plans import keeps_step
from tasks.models import Execution, InactivePeriod, Reason, Standing, Task
from tasks.models.status import Variant

#: The id of a task, and a business date.
TaskDay = tuple[int, date]

#: From the outcome that a waiter may most rely on to the one that it may least.
_WORSE = [
    Standing.Outcome.SUCCEEDED,
    Standing.Outcome.NOT_NEEDED,
    Standing.Outcome.BRANCH_NOT_TAKEN,
    Standing.Outcome.NOT_RUN,
    Standing.Outcome.FAILED,
]


class Found(NamedTuple):
    """The work of a task that a wait means."""

    #: One for each worker, file or set of values. Empty if it has not been launched.
    standings: Sequence[Standing] = ()
    due_at: datetime | None = None
    is_due: bool = True
    #: Someone has skipped the task for the date.
    is_skipped: bool = False


class DayRecord:
    def __init__(self, due: DueDates) -> None:
        self._due = due
        self._rows: dict[TaskDay, list[Standing]] = {}
        self._skipped: set[TaskDay] = set()
        self._inactive: dict[int, list[InactivePeriod]] = {}

    def read(self, wanted: Collection[TaskDay]) -> None:
        """Read many at once, which `rows` would otherwise read one by one."""
        for some in bulk.batches(sorted(set(wanted) - self._rows.keys()), bulk.BATCH // 2):
            found: dict[TaskDay, dict[str, Standing]] = {pair: {} for pair in some}
            task_ids, dates = {pk for pk, _ in some}, {day for _, day in some}
            for row in [*_stored(task_ids, dates), *self._unsettled(task_ids, dates)]:
                found.get((row.task_id, row.date), {})[row.key] = row
            self._rows |= {pair: list(rows.values()) for pair, rows in found.items()}
            self._follow_skips(some)

    def rows(self, task_id: int, day: date) -> list[Standing]:
        self.read([(task_id, day)])
        return self._rows[task_id, day]

    def work(self, task_id: int, day: date) -> list[Standing]:
        """The rows of the date that stand for work which can be waited for."""
        launch = self._due.tasks[task_id].launch
        rows = [row for row in self.rows(task_id, day) if row.variant != Variant.CHECK]
        rows = [row for row in rows if row.reason != Reason.HOLIDAY and not row.is_outdated]
        if launch == Task.Launch.SCHEDULED:
            return [row for row in rows if row.variant != Variant.BY_HAND]
        if launch == Task.Launch.FILE:
            # Its schedules only check the folder, so their skips stand for no file.
            return [row for row in rows if not row.last_due_at or row.reason != Reason.PAUSED]
        return rows

    def last_date_before(self, task_ids: Collection[int], day: date) -> date | None:
        """The last earlier date on which one of these tasks is known to have been due."""
        no_due_time = Q(variant__in=set(Variant.values) - {Variant.READY})
        no_due_time |= Q(reason=Reason.HOLIDAY)
        stored = Standing.objects.filter(task__in=task_ids, date__lt=day).exclude(no_due_time)
        live = Execution.objects.live().filter(task__in=task_ids, business_date__lt=day)
        lasts = (
            stored.aggregate(last=Max("date")),
            live.exclude(no_due_time).aggregate(last=Max("business_date")),
        )
        return max((each["last"] for each in lasts if each["last"]), default=None)

    def is_expected(self, task_id: int, due_at: datetime) -> bool:
        """Whether a due time of the present schedules was one, though it may have no record."""
        # Before the schedules last changed, only the record knows what the due times were.
        if due_at > (self._due.counts_from(task_id) or due_at):
            return True
        if task_id not in self._inactive:
            self._inactive[task_id] = list(InactivePeriod.objects.filter(task=task_id))
        return any(
            period.starts_at <= due_at and (not period.ends_at or due_at < period.ends_at)
            for period in self._inactive[task_id]
        )

    def find(self, task_id: int, day: date, until: datetime) -> Found:
        """The work of this date that a waiter with the due time `until` must wait for."""
        found = self._find(task_id, day, until)
        return found._replace(is_skipped=True) if (task_id, day) in self._skipped else found

    def run_yet_to_reach(
        self, step_id: int, day: date, until: datetime, found: Found
    ) -> tuple[int, Found] | None:
        """A workflow's id, and a later run of it that makes the step's `found` work stale."""
        workflows = self._due.with_workflows(step_id) - {step_id}
        own = self.work(step_id, day) if workflows and found.standings else []
        if not own or found.is_skipped:
            return None
        for pk in sorted(workflows):
            task, rows = self._due.tasks[pk], self.work(pk, day)
            if task.launch != Task.Launch.SCHEDULED:
                run = Found(_latest(rows) if rows else ())
            elif not (run := self.find(pk, day, until)).due_at or run.due_at > until:
                continue
            elif not run.standings and run.due_at > _last_due(own):
                # An inactive workflow counts only on a date on which it has been at work.
                if rows or (task.active and self.is_expected(pk, run.due_at)):
                    return pk, run
                continue
            if later := [row for row in run.standings if _supersedes(row, own, workflows)]:
                return pk, run._replace(standings=later)
        return None

    def _follow_skips(self, read: Collection[TaskDay]) -> None:
        """On a skipped date, the due times of a span are not needed. No execution can say so."""
        tasks = self._due.tasks
        decisions = Decisions((tasks[pk], day) for pk, day in read if pk in tasks)
        for pair in (pair for pair in read if decisions.skip(*pair)):
            self._skipped.add(pair)
            for row in self._rows[pair]:
                if row.last_due_at and not row.is_success:
                    row.outcome = Standing.Outcome.NOT_NEEDED

    def _find(self, task_id: int, day: date, until: datetime) -> Found:
        task, rows = self._due.tasks[task_id], self.work(task_id, day)
        # What has been launched was due, whatever the schedules have been changed to since.
        if not rows and not task.deleted_at and not self._due.is_due(task_id, day):
            return Found(is_due=False)
        if task.launch == Task.Launch.SCHEDULED:
            return self._of_schedules(task, day, rows, until)
        if task.launch == Task.Launch.FILE:
            return Found(rows)
        return Found(_latest(rows) if rows else self._not_needed_above(task_id, day, until))

    def _unsettled(self, task_ids: set[int], dates: set[date]) -> list[Standing]:
        """The executions that are live, or lost and still holding their place, oldest first."""
        executions = _live_and_lost(task_ids, dates)
        for execution in executions:
            execution.task = self._due.tasks[execution.task_id]
        return [unsettled_or_ended(each) for each in sorted(executions, key=lambda row: row.pk)]

    def _of_schedules(self, task: Task, day: date, rows: list[Standing], until: datetime) -> Found:
        kept = [row for row in rows if row.reason != Reason.OVERLAP]
        passed_over = [row for row in rows if row.reason == Reason.OVERLAP]

        def counts(due_at: datetime | None) -> bool:
            """Whether to wait for a due time of the schedules, though it may have no record."""
            if due_at is None or _at(due_at, passed_over):
                return False
            return not rows or self.is_expected(task.pk, due_at)

        last, first = self._due.last_run(task.pk, day, until), self._due.first_run(task.pk, day)
        while first and (skips := _at(first, passed_over)) and not _at(first, kept):
            first = self._due.first_run(task.pk, day, after=skips[0].last_due_at or first)
        lasts = (self._last_of(row, until) for row in kept if row.due_at <= until)
        earlier = [due_at for due_at in lasts if due_at]
        if last and counts(last):
            earlier.append(last)
        later = [first if first and _covers(row, first) else row.due_at for row in kept]
        if first and counts(first):
            later.append(first)
        if due_at := max(earlier, default=None) or min(later, default=None):
            found = _at(due_at, kept, self._due.runs_at(task.pk, due_at))
            return Found([*found, *_behind(due_at, found, kept, passed_over)], due_at)
        return Found(rows)

    def _last_of(self, row: Standing, until: datetime) -> datetime | None:
        """The last due time that the row stands for, at or before `until`."""
        if not row.last_due_at:
            return row.due_at
        last = self._due.last_run(row.task_id, row.date, min(row.last_due_at, until))
        if last and last >= row.due_at:
            return last
        # A span of several dates begins each with the start of the day, which is no due time.
        starts_at = self._due.tasks[row.task_id].business_days.start_of(row.date)
        return None if row.due_at == starts_at else row.due_at

    def _not_needed_above(self, task_id: int, day: date, until: datetime) -> list[Standing]:
        """A workflow that was not needed launches no members, so its record speaks for them."""
        above = [self.find(parent, day, until) for parent in self._due.parents[task_id]]
        rows = [row for found in above for row in found.standings]
        is_silent = any(found.is_due and not found.standings for found in above)
        unneeded = all(row.reason == Reason.NOT_NEEDED and row.outcome for row in rows)
        return rows if unneeded and not is_silent else []


@prepared
def _stored(task_ids: Collection[int], dates: Collection[date]) -> QuerySet[Standing]:
    return Standing.objects.filter(task__in=task_ids, date__in=dates)


@prepared
def _live_and_lost(task_ids: Collection[int], dates: Collection[date]) -> QuerySet[Execution]:
    """A union instead of an OR, so that each half uses its own small index."""
    dated = Q(business_date__in=dates) | Q(business_date=None)
    mine = Execution.objects.without_items().filter(dated, task__in=task_ids).only(*RECORDED_FIELDS)
    return mine.live().union(mine.filter(admitted=True, finished_at__isnull=False), all=True)


def unsettled_or_ended(execution: Execution) -> Standing:
    """As `standing_of`, but a lost execution has no outcome while it holds its place."""
    row = standing_of(execution)
    if execution.admitted:
        row.outcome = ""
    return row


def _latest(rows: Sequence[Standing]) -> list[Standing]:
    """The rows of the latest launch, and any that is still live."""
    newest = max(rows, key=lambda row: row.execution_id)
    alike = (row for row in rows if newest.target and row.target and row.due_at == newest.due_at)
    found = [newest, *alike, *(row for row in rows if not row.outcome)]
    return list({row.key: row for row in found}.values())


def _last_due(rows: Sequence[Standing]) -> datetime:
    return max(row.last_due_at or row.due_at for row in rows)


def _supersedes(run: Standing, step: Sequence[Standing], workflow_ids: Collection[int]) -> bool:
    """Whether this run of a workflow owes the step an execution that is newer than these."""
    is_due_later = run.due_at > _last_due(step)
    is_launched_later = all(run.execution_id > row.execution_id for row in step)
    if run.outcome:
        # If the step has run since that failure, someone has made up for it.
        has_run_since = not is_launched_later and any(
            not row.outcome or row.finished_at >= run.finished_at for row in step
        )
        is_due_earlier = run.due_at < _last_due(step)
        if run.is_success or run.reason == Reason.OVERLAP or has_run_since or is_due_earlier:
            return False
    if is_due_later or not is_launched_later:
        return is_due_later
    # A Resume keeps what was done.
    stored = Execution.objects.filter(pk=run.execution_id).values_list("resume_plan", flat=True)
    plans = [run.kept_plan] if run.kept_plan else stored
    return not any(keeps_step(plan, step[0].task_id, workflow_ids) for plan in plans)


def _at(due_at: datetime, rows: Sequence[Standing], runs: int = 1) -> list[Standing]:
    """The rows for one due time. If one of its runs has none, also the worst covering span."""
    by_variant = defaultdict(list)
    for row in rows:
        if not row.last_due_at and row.due_at == due_at:
            by_variant[row.variant].append(row)
    own = [row for alike in by_variant.values() for row in _latest(alike)]
    if len(by_variant) >= max(runs, 1):
        return own
    spans = [row for row in rows if _covers(row, due_at)]
    return own + sorted(spans, key=lambda row: _WORSE.index(Standing.Outcome(row.outcome)))[-1:]


def _behind(
    due_at: datetime, found: list[Standing], kept: list[Standing], passed_over: list[Standing]
) -> list[Standing]:
    """With `run_on: every`: the last run of each worker that skipped this due time for overlap."""
    workers = {row.target for row in passed_over if row.target and _covers(row, due_at)}
    workers -= {row.target for row in found}
    earlier = (row for row in kept if row.target in workers and row.due_at < due_at)
    return list({row.target: row for row in sorted(earlier, key=attrgetter("due_at"))}.values())


def _covers(row: Standing, moment: datetime) -> bool:
    return row.last_due_at is not None and row.due_at <= moment <= row.last_due_at
