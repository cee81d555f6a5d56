"""The engine's one lock.

SQLite has one writer at a time. On PostgreSQL an advisory lock makes the engine's transactions
take turns in the same way, so admission, workflows and edits of the graph need no lock order,
cannot deadlock, and behave alike on both. Only claims, heartbeats and output go past it.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import connection, transaction

_ADVISORY_LOCK = 0x4475656C696E65
#: PostgreSQL ends the session of a holder that froze, so that the other workers go on.
_FROZEN_AFTER = "10s"

_sqlite_writer = threading.RLock()


def is_postgresql() -> bool:
    return connection.vendor == "postgresql"


def turn_to_write() -> AbstractContextManager[object]:
    """Queue behind this process's other writers, which SQLite would await by sleeping."""
    # Inside a transaction this thread has SQLite's lock already, and the others wait for it.
    return nullcontext() if is_postgresql() or connection.in_atomic_block else _sqlite_writer


@contextmanager
def engine_transaction() -> Iterator[None]:
    """A transaction during which nothing else changes tasks or ends executions. It nests."""
    with turn_to_write(), transaction.atomic():
        if is_postgresql():
            with connection.cursor() as cursor:
                cursor.execute(
                    "SELECT set_config('idle_in_transaction_session_timeout', %s, true),"
                    " pg_advisory_xact_lock(%s)",
                    [_FROZEN_AFTER, _ADVISORY_LOCK],
                )
        yield
