"""An SQL maintain's statements on MySQL or MariaDB.

These commit by themselves at statements such as CREATE, and some kinds of table know no rollback.
So after a failure the server is asked whether all was undone.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import pymysql
from pymysql.constants import ER, FIELD_TYPE, SERVER_STATUS
from pymysql.converters import conversions
from pymysql.cursors import SSCursor

from dueline import Failure
from servers.databases.mysql.connection import Connection
from tasks.actions.maintains.cells import Printed
from tasks.actions.maintains.rows import LEFT_OPEN, Execute, Rows, StatementFailed
from tasks.actions.maintains.statements import Statement

_START = "dueline_start"
_COMMITTED = "the database had committed by itself, as it does at CREATE, ALTER and DROP"
_NO_ROLLBACK = "a table that was changed has no transactions"


def _moment(value: datetime, _mapping: object = None) -> str:
    """In the session's zone, as NOW() and TIMESTAMP columns are."""
    in_utc = value.astimezone(UTC).replace(tzinfo=None).isoformat(" ")
    return f"CONVERT_TZ(TIMESTAMP '{in_utc}', '+00:00', @@session.time_zone)"


# A TIME can be negative or above 24 hours, and a timedelta would be written in Python's syntax.
_CONVERSIONS = {**conversions, datetime: _moment, FIELD_TYPE.TIME: Printed}


@contextmanager
def session(
    parameters: dict[str, Any], statements: Sequence[Statement], atomic: bool
) -> Iterator[Execute]:
    try:
        connection = Connection(parameters | {"conv": _CONVERSIONS, "autocommit": not atomic})
    except pymysql.Error as error:
        raise _failed(error) from None
    running = _Session(connection, atomic)
    with closing(running):
        try:
            running.begin(statements)
            yield running.execute
            running.commit()
        except pymysql.Error as error:
            failure = _failed(error)
            failure.kept = running.roll_back(error.args[:1] == (ER.LOCK_DEADLOCK,))
            raise failure from None
        except StatementFailed as failure:
            connection.abort()
            failure.kept = _COMMITTED if running.has_committed else ""
            raise
        except BaseException:
            connection.abort()
            raise


class _Cursor(SSCursor):
    """It reads rows as they are asked for, so that a result past its limit is never held."""

    def __del__(self) -> None:
        """PyMySQL's would read the rest of the rows, which may never end."""


class _Session:
    def __init__(self, connection: Connection, atomic: bool) -> None:
        self._connection, self._atomic = connection, atomic
        self._cursor = _Cursor(connection)
        self.has_committed = False

    def begin(self, statements: Sequence[Statement]) -> None:
        # The driver pastes values into the text, so both sides must agree on where a string ends.
        is_standard = self._has(SERVER_STATUS.SERVER_STATUS_NO_BACKSLASH_ESCAPES)
        if is_standard and any(re.search(r"""\\['"]""", each.text) for each in statements):
            raise Failure("With NO_BACKSLASH_ESCAPES, put no backslash right before a quote.")
        if self._atomic:
            self._connection.begin()
            self._cursor.execute(f"SAVEPOINT {_START}")

    def execute(self, statement: Statement, values: Mapping[str, Any]) -> Rows:
        self._cursor.execute(statement.pyformat, dict(values))
        found = Rows.of(self._cursor)
        if found.columns:
            return Rows(found.columns, self._rows(), -1)
        self._finish_statement()
        if self._atomic and not self._has(SERVER_STATUS.SERVER_STATUS_IN_TRANS):
            self.has_committed = True
        return found

    def commit(self) -> None:
        if self._atomic:
            self._connection.commit()
            return
        # Only an answer without rows tells the driver the state of the session.
        self._cursor.execute("DO 0")
        if self._has(SERVER_STATUS.SERVER_STATUS_IN_TRANS):
            raise Failure(LEFT_OPEN)

    def roll_back(self, is_deadlock: bool) -> str:
        """Why changes stay, if they do."""
        if not self._atomic:
            return ""
        kept = ""
        try:
            # A commit removes the savepoint. So does a deadlock, which has rolled back already.
            self._cursor.execute(f"ROLLBACK TO SAVEPOINT {_START}")
            warnings = self._connection.show_warnings()  # type: ignore[no-untyped-call]
            codes = {code for _level, code, _text in warnings}
            kept = _NO_ROLLBACK if ER.WARNING_NOT_COMPLETE_ROLLBACK in codes else ""
        except pymysql.Error as error:
            if error.args[:1] == (ER.SP_DOES_NOT_EXIST,) and not is_deadlock:
                self.has_committed = True
        with suppress(pymysql.Error):
            self._connection.rollback()
        return _COMMITTED if self.has_committed else kept

    def close(self) -> None:
        # An unfinished result would try to read its rest when it is collected.
        if result := getattr(self._connection, "_result", None):
            result.unbuffered_active = False
        with suppress(pymysql.Error):
            self._connection.close()

    def _rows(self) -> Iterator[Sequence[Any]]:
        yield from iter(self._cursor.fetchone, None)
        self._finish_statement()

    def _finish_statement(self) -> None:
        """A procedure can give several results, and fail after the first."""
        while self._cursor.nextset():
            while self._cursor.description and self._cursor.fetchone() is not None:
                pass

    def _has(self, flag: int) -> bool:
        return bool(getattr(self._connection, "server_status", 0) & flag)


def _failed(error: pymysql.Error) -> StatementFailed:
    return StatementFailed(str(error.args[-1] if error.args else "") or "the connection is closed")
