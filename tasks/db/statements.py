"""Runs ready-made SQL with little overhead.

On SQLite, Django's cursor takes as long as a simple query does: it is made anew, wraps each call,
and rewrites the statement's marks each time. On PostgreSQL it sends the values inside the text, so
the server must plan each statement anew, which takes longer than running it. So these functions go
to the driver, unless queries are being logged or wrapped. Marks, errors and transactions are
Django's either way.
"""

import re
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

from tasks.db.lock import is_postgresql

_MARK = re.compile(r"%(?:\((\w+)\)s|s|%)")
#: PostgreSQL keeps a statement's plan until its tables are analysed. One that was made for a small
#: table may scan all of it, so plans are dropped this often, in seconds.
_PLANS_LAST = 2.0
_plans_dropped_at: WeakKeyDictionary[object, float] = WeakKeyDictionary()
_is_direct: WeakKeyDictionary[object, bool] = WeakKeyDictionary()
_keeps_plans = False

Values = Sequence[Any] | Mapping[str, Any]


def keep_plans() -> None:
    """Have PostgreSQL keep this process's plans, unless there is a pooler between."""
    global _keeps_plans
    _keeps_plans = True


def run(sql: str, values: Values) -> list[tuple[Any, ...]]:
    """Returns the statement's rows, if it gives any."""
    connection = connections["default"]
    if not _may_use_driver(connection):
        with connection.cursor() as cursor:
            cursor.execute(sql, values)
            return list(cursor.fetchall()) if cursor.description else []
    with connection.wrap_database_errors:
        if is_postgresql():
            return _run_with_kept_plan(connection.connection, sql, values)
        return list(connection.connection.execute(_for_sqlite(sql), values))


def run_for_each(sql: str, rows: Sequence[Sequence[Any]]) -> None:
    connection = connections["default"]
    if _may_use_driver(connection) and not is_postgresql():
        with connection.wrap_database_errors:
            connection.connection.executemany(_for_sqlite(sql), rows)
    else:
        with connection.cursor() as cursor:
            cursor.executemany(sql, rows)


def adapt_moment(moment: datetime | None) -> object:
    """A time as the database takes it. Django's checks take longer than the conversion does."""
    if moment is None:
        return None
    if moment.tzinfo is UTC and not is_postgresql():
        return moment.isoformat(" ").removesuffix("+00:00")
    return connections["default"].ops.adapt_datetimefield_value(moment)


def _may_use_driver(connection: BaseDatabaseWrapper) -> bool:
    if connection.connection is None or (is_postgresql() and not _keeps_plans):
        return False
    # Django's cursor is the one that refuses to go on in a broken transaction.
    if connection.needs_rollback or connection.execute_wrappers or connection.queries_logged:
        return False
    return not is_postgresql() or _has_own_session(connection)


def _has_own_session(connection: BaseDatabaseWrapper) -> bool:
    """A pooler may share sessions, where a kept statement's name can stand for another client's.

    It gives itself away by the process id that it makes up at the login.
    """
    driver = connection.connection
    if driver not in _is_direct:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_backend_pid()")
            _is_direct[driver] = cursor.fetchone()[0] == driver.info.backend_pid
    return _is_direct[driver]


def _run_with_kept_plan(driver: Any, sql: str, values: Values) -> list[tuple[Any, ...]]:
    # The driver is an extra.
    from psycopg import Cursor

    now = time.monotonic()
    if now - _plans_dropped_at.setdefault(driver, now) > _PLANS_LAST:
        _plans_dropped_at[driver] = now
        driver.execute("DISCARD PLANS")
    # Django turns prepared statements off. Its own cursors make none, whatever this says.
    driver.prepare_threshold = 2
    with Cursor(driver) as cursor:
        cursor.execute(sql, values)
        return cursor.fetchall() if cursor.rownumber is not None else []


@lru_cache(512)
def _for_sqlite(sql: str) -> str:
    return _MARK.sub(lambda mark: {"%s": "?", "%%": "%"}.get(mark[0]) or f":{mark[1]}", sql)
