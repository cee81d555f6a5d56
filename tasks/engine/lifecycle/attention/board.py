"""Opens and closes rows of attention in bulk, and keeps each task's summary of them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date, datetime

from django.db.models import OuterRef, Q, QuerySet, Subquery

from tasks.db import bulk
from tasks.db.new_rows import new_row
from tasks.db.prepared import prepared
from tasks.details import Detail, storage
from tasks.models import Attention, Execution, TaskState
from tasks.signals import attention_closed

Kind = Attention.Kind

PUT_RIGHT = "It was put right."

_RANKS: dict[str, int] = {
    Kind.LATE: 1,
    Kind.AT_RISK: 2,
    Kind.MISSED: 2,
    Kind.PAUSED: 3,
    Kind.RECOVERED: 4,
}
_CHANGING = [
    *("kind", "rank", "at", "count", "detail", "detail_codes", "cause"),
    *("execution_id", "work_key", "due_at", "target", "lineage"),
]
_SUMMARY = [
    *("attention", "attention_at", "attention_detail", "attention_codes"),
    *("attention_execution_id", "summarized_at"),
]


class Board:
    """The rows of some tasks on some dates, and their pauses. Nothing is written before `save`."""

    def __init__(self, task_ids: Collection[int] = (), dates: Collection[date] = ()) -> None:
        self._rows: dict[tuple[int, date | None], list[Attention]] = defaultdict(list)
        self._changed: dict[int, Attention] = {}
        self._closed: list[tuple[Attention, str]] = []
        self._read_ids: set[int] = set()
        self.read(task_ids, dates)

    def read(self, task_ids: Collection[int], dates: Collection[date]) -> None:
        for ids in bulk.batches(task_ids):
            for row in Attention.objects.filter(Q(date__in=dates) | Q(date=None), task__in=ids):
                if row.pk not in self._read_ids:
                    self._read_ids.add(row.pk)
                    self._rows[row.task_id, row.date].append(row)

    def rows(self, task_id: int, day: date | None, *kinds: str) -> list[Attention]:
        return [row for row in self._rows.get((task_id, day), ()) if row.kind in kinds]

    def open(self, task_id: int, day: date | None, now: datetime) -> Attention:
        """A new row, which must then be given to `describe`."""
        row = new_row(Attention, task_id=task_id, date=day, since=now)
        self._rows[task_id, day].append(row)
        return row

    def describe(
        self,
        row: Attention,
        kind: str,
        detail: Detail | str,
        execution: Execution | None,
        now: datetime,
    ) -> Attention:
        row.at = now
        row.detail, row.detail_codes = storage.encode(Detail.of(detail))
        if execution:
            row.execution_id, row.work_key = execution.pk, execution.work_key
            row.due_at, row.target = execution.due_at, execution.target
            # A step that is run again on its own stays with the workflow that it failed in.
            row.lineage = execution.lineage or row.lineage
        self.set_kind(row, kind)
        return row

    def set_kind(self, row: Attention, kind: str) -> None:
        row.kind, row.rank = kind, _RANKS.get(kind, 0)
        self._changed[row.pk] = row

    def flag(
        self,
        task_id: int,
        day: date | None,
        kind: str,
        detail: Detail | str,
        execution: Execution | None,
        now: datetime,
    ) -> Attention:
        """Open or update the row of a kind of which a date has only one."""
        (row, *_) = self.rows(task_id, day, kind) or [self.open(task_id, day, now)]
        return self.describe(row, kind, detail, execution, now)

    def close(self, rows: Iterable[Attention], why: str) -> None:
        for row in list(rows):
            if row in (neighbours := self._rows.get((row.task_id, row.date), [])):
                neighbours.remove(row)
            self._changed.pop(row.pk, None)
            self._closed.append((row, why))

    def save(self) -> None:
        """Call this after the signals that may hold a report for one of the rows."""
        changed, closed = list(self._changed.values()), [row for row, _why in self._closed]
        bulk.update([row for row in changed if not row._state.adding], _CHANGING)
        bulk.insert([row for row in changed if row._state.adding])
        for ids in bulk.batches(row.pk for row in closed):
            Attention.objects.filter(pk__in=ids).delete()
        summarize({row.task_id for row in (*changed, *closed)})
        if closed:
            attention_closed.send(Attention, reasons={row.pk: why for row, why in self._closed})


def close(rows: Iterable[Attention], why: str) -> None:
    board = Board()
    board.close(rows, why)
    board.save()


def summarize(task_ids: Collection[int]) -> None:
    """Copy each task's most pressing row into its state, which lists and the API read."""
    if not task_ids:
        return
    states = {pk: new_row(TaskState, task_id=pk) for pk in task_ids}
    for row in _most_pressing(task_ids):
        state = states[row.task_id]
        state.attention = TaskState.Attention.FAILING if row.kind == Kind.STUCK else row.kind
        state.attention_at = state.summarized_at = row.at
        state.attention_detail, state.attention_codes = row.detail, row.detail_codes
        state.attention_execution_id = row.execution_id
    bulk.update(list(states.values()), _SUMMARY)


@prepared
def _most_pressing(task_ids: Collection[int]) -> QuerySet[Attention]:
    its_rows = Attention.objects.filter(task=OuterRef("pk")).order_by("rank", "-at")
    firsts = TaskState.objects.filter(pk__in=task_ids).values(
        first=Subquery(its_rows.values("pk")[:1])
    )
    return Attention.objects.filter(pk__in=firsts)
