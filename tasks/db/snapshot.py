"""Reads the database as it was at one moment, while everyone else goes on writing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction

from tasks.db.lock import is_postgresql


@contextmanager
def snapshot() -> Iterator[None]:
    """A transaction that takes no lock, and must not write. Inside another one it does nothing."""
    if connection.in_atomic_block:
        yield
    elif is_postgresql():
        with transaction.atomic():
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
    else:
        with _beginning_without_the_write_lock(), transaction.atomic():
            yield


@contextmanager
def _beginning_without_the_write_lock() -> Iterator[None]:
    sqlite: Any = connection
    # Connecting sets the mode, so it must come first.
    sqlite.ensure_connection()
    usual, sqlite.transaction_mode = sqlite.transaction_mode, "DEFERRED"
    try:
        yield
    finally:
        sqlite.transaction_mode = usual
