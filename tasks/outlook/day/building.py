"""Makes a Day of a prediction, with only the tasks that the user may view and has asked for."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime

from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.business_days import BusinessDays
from tasks.engine.queries import DueDates
from tasks.models import Task
from tasks.outlook.causes import Causes
from tasks.outlook.day import edges, rows
from tasks.outlook.day.values import Day, DayDeadline, DeadlineState, Row, State
from tasks.outlook.prediction import (
    Assumed,
    Assumption,
    DeadlineOutlook,
    Omitted,
    Prediction,
    Run,
    WhatIf,
)

#: So many deadlines of a day get their path and their cause, the most pressing first.
MAX_DEADLINES_EXPLAINED = 100


class Rows:
    """The rows of one prediction, with the runs and deadlines behind them."""

    def __init__(self, prediction: Prediction, day: date, chosen: Mapping[int, Task]) -> None:
        self.prediction, self.date, self._chosen = prediction, day, chosen
        runs = defaultdict(list)
        for run in prediction.runs:
            if run.date == day and run.task_id in chosen:
                runs[run.task_id].append(run)
        self.telling = {pk: rows.telling_run(chosen[pk], own) for pk, own in runs.items()}
        self.by_id = {
            pk: rows.row_of(chosen[pk], runs[pk], run) for pk, run in self.telling.items()
        }
        self.outlooks: dict[int, DeadlineOutlook] = {
            each.task_id: each
            for each in prediction.deadlines
            if each.date == day and each.task_id in chosen
        }
        for pk in [*self.outlooks, *self._never_ready()]:
            self.include(chosen[pk])
        for pk, outlook in self.outlooks.items():
            self.by_id[pk].deadline = rows.deadline_of(outlook, prediction.now)
        for pk, run in self.telling.items():
            if run.parent and run.parent.task_id in chosen:
                self.by_id[pk].workflow_id = run.parent.task_id
        self._note_caveats()

    def _note_caveats(self) -> None:
        for each in self.prediction.assumptions:
            if each.task_id in self.by_id and each.date in (self.date, None):
                self.by_id[each.task_id].assumed.add(each.code)
        for cut in self.prediction.left_out:
            if cut.code == Omitted.FREQUENT and (row := self.by_id.get(cut.task_id or 0)):
                row.is_thinned = cut.since < row.task.business_days.end_of(self.date)

    def include(self, task: Task) -> None:
        """Give a task a row, even if it has no run."""
        if task.pk not in self.by_id:
            outlook, now = self.outlooks.get(task.pk), self.prediction.now
            self.by_id[task.pk] = rows.row_without_runs(task, self.date, outlook, now)

    def compare_with(self, real: "Rows") -> None:
        """These rows are under a what-if, and `real` are those without it."""
        for pk, before in real.by_id.items():
            self.include(before.task)
            row = self.by_id[pk]
            if row.run.expected_end and before.run.expected_end:
                row.shift = (row.run.expected_end - before.run.expected_end).total_seconds()
            if row.deadline and before.deadline:
                row.deadline.is_broken_by_what_if = _misses(row.deadline) > _misses(before.deadline)

    def _never_ready(self) -> Iterator[int]:
        """Tasks that start when ready and are due, but that have not got ready and will not."""
        ready = [
            pk
            for pk, task in self._chosen.items()
            if task.start_when_ready and task.active and pk not in self.by_id
            if task.created_at < task.business_days.end_of(self.date)
        ]
        if ready and self.by_id:
            due = DueDates(ready)
            yield from (
                pk for pk in ready if due.follows_a_schedule(pk) and due.is_due(pk, self.date)
            )


def day_of(
    found: Rows, links: edges.Links, visible: Mapping[int, Task], what_if: Sequence[WhatIf]
) -> Day:
    kinds = {row.task.business_days for row in found.by_id.values()}
    kinds = kinds or {BusinessDays(timezone.get_default_timezone())}
    day = Day(
        date=found.date,
        now=found.prediction.now,
        starts_at=min(days.start_of(found.date) for days in kinds),
        ends_at=max(days.end_of(found.date) for days in kinds),
        rows=sorted(found.by_id.values(), key=_place),
    )
    cuts = (each for each in found.prediction.left_out if each.code == Omitted.TOO_MANY_RUNS)
    day.is_cut_off = any(cut.since < day.ends_at for cut in cuts)
    day.is_on_standby = Assumption(Assumed.STANDBY_ENDS) in found.prediction.assumptions
    causes = Causes(found.prediction, visible, what_if)
    for row in day.deadlines[:MAX_DEADLINES_EXPLAINED]:
        if row.deadline:
            _explain(row.deadline, found.outlooks[row.task.pk], found, causes)
    path, outlook = _deciding_path(day, found, causes)
    path = [run for run in path if run.date == day.date]
    day.critical_path = _shown(path, found, outlook)
    for pk in day.critical_path:
        found.by_id[pk].is_critical = True
    day.edges = edges.edges_among(found.by_id, links, path)
    return day


def _place(row: Row) -> tuple[datetime, datetime, str]:
    """Of those that start together, a workflow comes before its steps."""
    first = row.runs[0] if row.runs else row.run
    start = first.started_at or first.expected_start or first.expected_end
    never = row.task.business_days.end_of(row.task.business_days.date_of(first.due_at))
    return start or never, first.due_at, f"{row.workflow_id is not None:d} {row.task.name}"


def _misses(deadline: DayDeadline) -> bool:
    """A deadline that is at risk only because something has failed can still be met."""
    is_late = deadline.margin is None or deadline.margin < 0
    return is_late and deadline.state in (DeadlineState.AT_RISK, DeadlineState.MISSED)


def _explain(deadline: DayDeadline, outlook: DeadlineOutlook, found: Rows, causes: Causes) -> None:
    path = [run for run in causes.path_of(outlook) if run.date == found.date]
    deadline.path = _shown(path, found, outlook)
    if deadline.state in (DeadlineState.MISSED, DeadlineState.AT_RISK) and (
        cause := causes.of(outlook)
    ):
        deadline.cause_id = cause.run.task_id if cause.run.task_id in found.by_id else None
        deadline.because = str(cause.sentence).removesuffix(".")
        if not cause.sentence.sentences:
            deadline.because = _("a task that you may not view holds it up")


def _deciding_path(
    day: Day, found: Rows, causes: Causes
) -> tuple[list[Run], DeadlineOutlook | None]:
    """The path to the most pressing deadline, or else to the daily run that ends last."""
    pressing = sorted(day.deadlines, key=lambda row: row.state == State.DONE)
    broken = [row for row in pressing if row.deadline and row.deadline.is_broken_by_what_if]
    for row in broken or pressing:
        if path := causes.path_of(outlook := found.outlooks[row.task.pk]):
            return path, outlook
    once = [run for pk, run in found.telling.items() if found.by_id[pk].run_count == 1]
    ending = [run for run in once or found.telling.values() if run.expected_start]
    last = max(ending, key=lambda run: (run.expected_end or day.now, not run.parent), default=None)
    return last.critical_path() if last else [], None


def _shown(path: Sequence[Run], found: Rows, deadline: DeadlineOutlook | None) -> list[int]:
    """The path to a deadline ends with its task, even if that gets no run."""
    ids = [run.task_id for run in path] + ([deadline.task_id] if deadline and path else [])
    return list(dict.fromkeys(pk for pk in ids if pk in found.by_id))
