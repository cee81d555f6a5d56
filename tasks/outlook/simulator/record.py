"""The day's record and the workflows as they are expected to be, for the engine's rules to read."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from datetime import date, datetime
from typing import Any

from django.db.models import QuerySet

from tasks.db.new_rows import new_row
from tasks.db.prepared import prepared
from tasks.details import Detail, Wording
from tasks.engine.queries import rules
from tasks.models import Execution, Reason, Standing, Status, Task
from tasks.outlook.simulator.estate import Estate

#: Expected executions are numbered from here, so that they come after every real one.
FIRST_EXPECTED_ID = 10**15
#: A date with more rows has its older successes folded into a span, as the real record has.
_FOLDED_FROM = 60
_NEWEST_KEPT = 20


class ExpectedRecord(rules.DayRecord):
    """The stored rows of each date that is asked about, with the simulation's on top."""

    def __init__(self, estate: Estate) -> None:
        super().__init__(estate)
        self._estate = estate
        self._stored: dict[date, list[Standing]] = {}
        #: An execution becomes a standing only when it is read. Most never are.
        self._by_key: dict[rules.TaskDay, dict[str, Standing | Execution]] = defaultdict(dict)
        self._verdicts: dict[rules.TaskDay, dict[Hashable, rules.Verdict] | None] = {}

    def stored(self, day: date) -> list[Standing]:
        """What has really ended on the date."""
        if day not in self._stored:
            rows = _standings_on([day])
            self._stored[day] = [row for row in rows if row.task_id in self._estate.tasks]
            for row in self._stored[day]:
                self._by_key[row.task_id, day][row.key] = row
        return self._stored[day]

    def read(self, wanted: Collection[rules.TaskDay]) -> None:
        for pair in wanted:
            self.stored(pair[1])
            mine = self._by_key[pair]
            for key, row in mine.items():
                if isinstance(row, Execution):
                    mine[key] = rules.unsettled_or_ended(row)
            if len(mine) > _FOLDED_FROM:
                _fold(mine)
            self._rows[pair] = list(mine.values())  # type: ignore[arg-type]
            if (task := self._estate.tasks.get(pair[0])) and self._estate.is_skipped(task, pair[1]):
                self._follow_skips([pair])

    def rows(self, task_id: int, day: date) -> list[Standing]:
        if (task_id, day) not in self._rows:
            self.read([(task_id, day)])
        return self._rows[task_id, day]

    def _find(self, task_id: int, day: date, until: datetime) -> rules.Found:
        if only := self._only_due_time(task_id, day):
            return rules.Found(self.rows(task_id, day), only)
        return super()._find(task_id, day, until)

    def _only_due_time(self, task_id: int, day: date) -> datetime | None:
        """Most tasks are due once a date and run once. There is then nothing to choose among."""
        only = self._estate.only_due_time(task_id, day)
        self.stored(day)
        rows = self._by_key[task_id, day].values()
        return (
            only if only and len(rows) < 2 and all(_is_plain_run(r, only) for r in rows) else None
        )

    def shared_verdicts(self, task_id: int, day: date) -> dict[Hashable, rules.Verdict] | None:
        """Where to keep verdicts on this work until it changes. None if waiters differ on it.

        They do where their own due times or their workflows decide which work is meant.
        """
        if (pair := (task_id, day)) not in self._verdicts:
            task = self._estate.tasks.get(task_id)
            is_shared = task is not None and not self._estate.parents[task_id]
            if task and task.launch == Task.Launch.SCHEDULED:
                is_shared = self._only_due_time(task_id, day) is not None
            self._verdicts[pair] = {} if is_shared else None
        return self._verdicts[pair]

    def forget_verdicts(self) -> None:
        self._verdicts.clear()

    def is_empty(self, task_id: int, day: date) -> bool:
        self.stored(day)
        return not self._by_key[task_id, day]

    def is_only_live(self, task_id: int, day: date) -> bool:
        """Whether all that the date has is one execution, which has not ended."""
        return (row := self.only_execution(task_id, day)) is not None and row.finished_at is None

    def only_execution(self, task_id: int, day: date) -> Execution | None:
        """The date's one execution, unless it has more, or that has become a standing."""
        if len(rows := self._by_key[task_id, day]) != 1:
            return None
        (row,) = rows.values()
        return row if isinstance(row, Execution) else None

    def _changed(self, pair: rules.TaskDay) -> None:
        self.stored(pair[1])
        self._rows.pop(pair, None)
        self._verdicts.pop(pair, None)

    def has(self, task_id: int, day: date, work_key: str) -> bool:
        self.stored(day)
        return work_key in self._by_key[task_id, day]

    def note(self, execution: Execution, work_key: str) -> None:
        """The execution has been launched, or has ended."""
        pair = (execution.task_id, execution.date)
        self._changed(pair)
        mine = self._by_key[pair]
        if execution.reason != Reason.OVERLAP or execution.id < FIRST_EXPECTED_ID:
            mine[work_key] = execution
            return
        last = next(reversed(mine.values()), None)
        if isinstance(last, Standing) and last.key.startswith(f"overlap {execution.target} "):
            last.last_due_at = execution.due_at
        else:
            span = rules.unsettled_or_ended(execution)
            span.key, span.last_due_at = f"overlap {execution.target} {execution.pk}", span.due_at
            mine[span.key] = span

    def forget(self, row: Standing) -> None:
        self._changed((row.task_id, row.date))
        self._by_key[row.task_id, row.date].pop(row.key, None)

    def note_unplayed(self, task_id: int, day: date, first: datetime, last: datetime) -> None:
        """Take the due times of a frequent task that are not played to succeed."""
        self._changed((task_id, day))
        span = _span(task_id, day, first, last, count=1)
        self._by_key[task_id, day][span.key] = span


@prepared
def _standings_on(dates: Collection[date]) -> QuerySet[Standing]:
    return Standing.objects.filter(date__in=dates).order_by("due_at", "pk")


def _is_plain_run(row: Standing | Execution, due_at: datetime) -> bool:
    is_outdated = isinstance(row, Standing) and row.is_outdated
    return row.due_at == due_at and not (
        row.variant or row.reason or row.last_due_at or is_outdated
    )


def _span(task_id: int, day: date, first: datetime, last: datetime, count: int) -> Standing:
    return new_row(
        Standing,
        task_id=task_id,
        date=day,
        key=f"successes {first.timestamp()}",
        due_at=first,
        last_due_at=last,
        count=count,
        outcome=Standing.Outcome.SUCCEEDED,
        status=Status.OK,
        execution_id=FIRST_EXPECTED_ID,
    )


def _fold(rows: dict[str, Any]) -> None:
    older = list(rows.values())[1:-_NEWEST_KEPT]
    done = [row for row in older if row.outcome == Standing.Outcome.SUCCEEDED and not row.target]
    if not done[1:]:
        return
    first, last = (
        min(row.due_at for row in done),
        max(row.last_due_at or row.due_at for row in done),
    )
    span = _span(done[0].task_id, done[0].date, first, last, sum(row.count for row in done))
    # What was skipped for overlap between these is passed over, and the span answers for it.
    between = (row for row in older if row.reason == Reason.OVERLAP and not row.target)
    for row in (*done, *(row for row in between if first < row.due_at < last)):
        del rows[row.key]
    rows[span.key] = span


class ExpectedWorkflows(rules.Workflows):
    def __init__(self, estate: Estate) -> None:
        super().__init__((), (), estate)
        self._steps: dict[tuple[Any, ...], list[Execution]] = defaultdict(list)
        self._by_id: dict[int, Execution] = {}
        self._by_root: dict[int | None, list[Execution]] = defaultdict(list)

    def family_of(self, row: Execution) -> list[Execution]:
        return self._by_root[row.root_id or row.pk]

    def add(self, step: Execution) -> None:
        self._by_id[step.pk] = step
        if step.parent_id:
            self._by_root[step.root_id].append(step)
        if step.parent_id and step.item is None:
            super().add(step)
            self._steps[step.parent_id, step.parent_attempt, step.step].append(step)

    def _root(self, pk: int) -> Execution:
        return self._by_id[pk]

    def _children(
        self, parent: Execution, index: int | None, plan: rules.ResumePlan
    ) -> list[Execution]:
        if "live" in plan:
            return [self._by_id[pk] for pk in plan["live"] if pk in self._by_id]
        return self._steps.get((parent.pk, parent.attempt, index), [])


class _UnwordedWait(rules.TaskWait):
    """Wording a verdict takes longer than reaching it, and nobody reads these."""

    def say(self, wording: Wording, **values: Any) -> Detail:
        return _NOTHING

    def _time(self, moment: datetime) -> str:
        return ""


_NOTHING = Detail()


class UnwordedLookup(rules.WaitLookup):
    question = _UnwordedWait
