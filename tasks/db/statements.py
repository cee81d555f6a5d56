"""Runs ready-made SQL with little overhead.

On SQLite, Django's cursor takes as long as a simple query does: it is made anew, wraps each call,
and rewrites the statement's marks each time. So these functions hand the statement to the driver,
unless queries are being logged or wrapped. Marks, errors and transactions are Django's either way.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from tasks.db.lock import is_postgresql

_MARK = re.compile(r"%(?:\((\w+)\)s|s|%)")


def run(sql: str, values: Sequence[Any] | Mapping[str, Any]) -> list[tuple[Any, ...]]:
    """Returns the statement's rows, if it gives any."""
    connection = connections["default"]
    if _may_use_driver(connection):
        with connection.wrap_database_errors:
            return list(connection.connection.execute(_for_sqlite(sql), values))
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor.fetchall()) if cursor.description else []


def run_for_each(sql: str, rows: Sequence[Sequence[Any]]) -> None:
    connection = connections["default"]
    if _may_use_driver(connection):
        with connection.wrap_database_errors:
            connection.connection.executemany(_for_sqlite(sql), rows)
    else:
        with connection.cursor() as cursor:
            cursor.executemany(sql, rows)


def adapt_moment(moment: datetime | None) -> object:
    """A time as the database takes it. Django's checks take longer than the conversion does."""
    if moment is not None and moment.tzinfo is UTC and not is_postgresql():
        return moment.isoformat(" ").removesuffix("+00:00")
    return connections["default"].ops.adapt_datetimefield_value(moment)


def _may_use_driver(connection: BaseDatabaseWrapper) -> bool:
    if connection.vendor != "sqlite" or connection.connection is None:
        return False
    # Django's cursor is the one that refuses to go on in a broken transaction.
    return not (
        connection.needs_rollback or connection.execute_wrappers or connection.queries_logged
    )


@lru_cache(512)
def _for_sqlite(sql: str) -> str:
    return _MARK.sub(lambda mark: {"%s": "?", "%%": "%"}.get(mark[0]) or f":{mark[1]}", sql)
