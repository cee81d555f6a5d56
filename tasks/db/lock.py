"""The engine's one lock.

SQLite has one writer at a time. On PostgreSQL an advisory lock makes the engine's transactions take
turns in the same way, so admission, workflows and edits of the graph need no lock order, cannot
deadlock, and behave alike on both. There, claims, heartbeats, a running attempt's inputs and
output, and the outbox's tries are written without the lock.

Every worker waits while the lock is held. So do slow work (hashing, files, the network, parsing)
before the transaction, and inside it only check that what the work was based on still holds.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

from django.db import connection, transaction

from tasks.db import lock_times

#: `engine_transaction`, or something that adds to it.
Transaction = Callable[[], AbstractContextManager[None]]

ADVISORY_LOCK = 0x4475656C696E65
#: PostgreSQL ends the session of a holder that froze, so that the other workers go on.
_LIMIT_IDLING = "SET LOCAL idle_in_transaction_session_timeout = '10s'"

_DEADLOCK_SQLSTATE = "40P01"

_sqlite_writer = threading.RLock()


class _ThisThread(threading.local):
    holds_lock = False


_this_thread = _ThisThread()


@cache
def is_postgresql() -> bool:
    return connection.vendor == "postgresql"


def is_deadlock(error: Exception) -> bool:
    """Whether PostgreSQL has rolled the transaction back to let another go on."""
    return getattr(error.__cause__, "sqlstate", None) == _DEADLOCK_SQLSTATE


def drop_connection() -> None:
    """Make this thread connect anew. After a failover, its old session may stay read-only."""
    if not connection.in_atomic_block:
        connection.close()


def turn_to_write() -> AbstractContextManager[object]:
    """Queue behind this process's other writers. SQLite's own way to wait is to sleep and retry."""
    # Inside a transaction this thread has SQLite's lock already. Queueing behind a thread that
    # waits for that lock would be a deadlock.
    return nullcontext() if is_postgresql() or connection.in_atomic_block else _sqlite_writer


def engine_transaction() -> AbstractContextManager[None]:
    """A transaction during which nothing else changes tasks or ends executions. It nests."""
    return _timed(_transaction(f"{_LIMIT_IDLING}; SELECT pg_advisory_xact_lock({ADVISORY_LOCK})"))


@contextmanager
def held_across_transactions(key: int = ADVISORY_LOCK) -> Iterator[None]:
    """Hold the engine's lock, or another advisory one, around code that makes its own transactions.

    On SQLite it does nothing: there, each transaction takes the engine's lock anyway.
    """
    if not is_postgresql():
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [key])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [key])


def side_transaction() -> AbstractContextManager[None]:
    """For writes that do not need the engine's lock, but may lock rows that the engine wants.

    On SQLite it takes the lock all the same, as every transaction does.
    """
    side = _transaction(_LIMIT_IDLING)
    return side if is_postgresql() else _timed(side)


def holds_lock() -> bool:
    """Whether this thread has taken the engine's lock through one of the functions above."""
    return _this_thread.holds_lock


@contextmanager
def _transaction(on_postgresql: str) -> Iterator[None]:
    with turn_to_write(), transaction.atomic():
        if is_postgresql():
            with connection.cursor() as cursor:
                cursor.execute(on_postgresql)
        yield


@contextmanager
def _timed(locking: AbstractContextManager[None]) -> Iterator[None]:
    """Record the time spent waiting for and holding the lock, commit included, unless nested."""
    if _this_thread.holds_lock:
        with locking:
            yield
        return
    asked_at, taken_at = time.monotonic(), None
    try:
        with locking:
            taken_at = time.monotonic()
            lock_times.waits.add(asked_at, taken_at)
            _this_thread.holds_lock = True
            yield
    finally:
        _this_thread.holds_lock = False
        if taken_at is None:
            # The wait ended in an error, such as SQLite's timeout.
            lock_times.waits.add(asked_at, time.monotonic())
        else:
            lock_times.holds.add(taken_at, time.monotonic())
