"""Work that the passing of time makes due, together with the query that finds it.

The sweep runs all its checks' queries as one, and runs the checks only if that finds something.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from django.db.models import QuerySet

from tasks.db.lock import engine_transaction
from tasks.db.prepared import queryset_of

Row = TypeVar("Row")


class TimedCheck(NamedTuple):
    #: `run` has nothing to do while this is empty. It becomes part of a prepared query.
    pending: Callable[[datetime], QuerySet[Any, Any]]
    run: Callable[[datetime], None]


def in_batches(
    find: Callable[[datetime], list[Row]], handle: Callable[[list[Row], datetime], None]
) -> TimedCheck:
    """`find` is a prepared query. `handle` gets its rows under the lock, until there are none."""

    def run(now: datetime) -> None:
        while find(now):
            with engine_transaction():
                handle(find(now), now)

    return TimedCheck(queryset_of(find), run)
