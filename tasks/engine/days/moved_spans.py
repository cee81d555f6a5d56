"""Divides the spans of the day's record among new business dates."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from datetime import date, datetime, timedelta

from calendars.business_days import BusinessDays
from calendars.clock import TICK
from calendars.timetable import Timetable
from tasks.db import bulk
from tasks.models import Reason, Standing


def store(spans: Mapping[int, tuple[BusinessDays, Sequence[Timetable]]]) -> None:
    """`spans` has, by a row's id, its new business days and the timetables that it came from."""
    pieces: dict[tuple[int, date, str], Standing] = {}
    for ids in bulk.batches(spans):
        rows = Standing.objects.filter(pk__in=ids)
        for span in rows.order_by("execution_id"):
            for piece in _pieces(span, *spans[span.pk]):
                if other := pieces.get(key := (piece.task_id, piece.date, piece.key)):
                    _join(piece, other)
                pieces[key] = piece
        rows.delete()
    for some in bulk.batches(pieces.values()):
        # A span that stays where it is may have the key of one that arrives.
        staying = Standing.objects.filter(
            task__in={piece.task_id for piece in some},
            key__in={piece.key for piece in some},
        )
        for other in staying:
            if arriving := pieces.get((other.task_id, other.date, other.key)):
                _join(arriving, other)
                other.delete()
        bulk.insert(some)


def _pieces(span: Standing, dates: BusinessDays, tables: Sequence[Timetable]) -> list[Standing]:
    parts = list(_parts(span, dates))
    # A span may reach to the edge of its old date, well beyond its due times. If the schedules have
    # changed since and tell nothing, every part is kept.
    parts = [part for part in parts if _has_due_time(span, tables, *part[1:])] or parts
    length = sum((last - first + TICK for _day, first, last in parts), timedelta())
    pieces, left = [], span.count
    for number, (day, first, last) in enumerate(parts, start=1):
        piece = copy(span)
        piece.date, piece.due_at, piece.last_due_at = day, first, last
        share = left if number == len(parts) else int(span.count * ((last - first) / length))
        piece.count = max(share, 1)
        left -= piece.count
        pieces.append(piece)
    return pieces


def _parts(span: Standing, dates: BusinessDays) -> Iterator[tuple[date, datetime, datetime]]:
    first, last = span.due_at, span.last_due_at or span.due_at
    while first <= last:
        day = dates.date_of(first)
        yield day, first, min(last, dates.end_of(day) - TICK)
        first = dates.end_of(day)


def _has_due_time(
    span: Standing, tables: Sequence[Timetable], first: datetime, last: datetime
) -> bool:
    is_closed = span.reason == Reason.HOLIDAY
    coming = ((table.after if is_closed else table.run_after)(first - TICK) for table in tables)
    return any(due and due.at <= last for due in coming)


def _join(span: Standing, other: Standing) -> None:
    span.last_due_at = max(span.last_due_at or span.due_at, other.last_due_at or other.due_at)
    span.due_at = min(span.due_at, other.due_at)
    span.count += other.count
