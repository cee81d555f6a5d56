"""One transaction that its statements cannot leave, or a transaction for each of them.

The drivers are used directly: Django pastes PostgreSQL's parameters into the text, where one
call can hold several statements, and it turns SQLite dates that it cannot read into NULL.
"""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

from dueline import Failure
from tasks.actions.maintains.rows import LEFT_OPEN, Execute, Rows, StatementFailed
from tasks.actions.maintains.statements import Statement

CONNECT_SECONDS = 30


def transaction_on(
    database: BaseDatabaseWrapper,
    read_only: bool,
    statements: Sequence[Statement],
    atomic: bool = True,
) -> AbstractContextManager[Execute]:
    """Unless it is `atomic`, each statement commits by itself. What is read-only always is."""
    atomic = atomic or read_only
    if database.vendor == "sqlite":
        writes = not all(statement.is_query for statement in statements)
        return _sqlite(Path(database.settings_dict["NAME"]), read_only, writes, atomic)
    if database.vendor == "postgresql":
        return _postgresql(database.get_connection_params(), read_only, atomic)
    if database.vendor == "mysql" and not read_only:
        if not find_spec("pymysql"):
            raise Failure("SQL maintains on MySQL need Dueline's extra `mysql`.")
        from tasks.actions.maintains.mysql import session

        return session(database.get_connection_params(), statements, atomic)
    raise Failure(
        f"SQL maintains run on SQLite, PostgreSQL and MySQL, not on {database.display_name}."
    )


@contextmanager
def _sqlite(path: Path, read_only: bool, writes: bool, atomic: bool) -> Iterator[Execute]:
    address = f"{path.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
    try:
        with closing(
            sqlite3.connect(address, uri=True, timeout=CONNECT_SECONDS, isolation_level=None)
        ) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            # Call back into Python now and then, so that a TERM is handled during a long query.
            connection.set_progress_handler(lambda: 0, 100_000)
            connection.execute("PRAGMA foreign_keys=ON")
            if atomic:
                connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            connection.set_authorizer(partial(_authorize, atomic))
            yield lambda statement, values: Rows.of(
                connection.execute(
                    statement.text, {name: _for_sqlite(value) for name, value in values.items()}
                )
            )
            connection.set_authorizer(None)
            if connection.in_transaction and not atomic:
                raise Failure(LEFT_OPEN)
            connection.commit()
    except (sqlite3.Error, OverflowError) as error:
        raise StatementFailed(str(error)) from None


def _authorize(atomic: bool, action: int, subject: str | None, *_: str | None) -> int:
    # VACUUM begins a transaction of its own, and attaches a temporary database that has no name.
    if not atomic and (action == sqlite3.SQLITE_TRANSACTION or subject == ""):
        return sqlite3.SQLITE_OK
    # ATTACH would open any file on the host, Dueline's own database included.
    is_barred = action in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_TRANSACTION)
    return sqlite3.SQLITE_DENY if is_barred else sqlite3.SQLITE_OK


def _for_sqlite(value: object) -> object:
    if isinstance(value, datetime):
        # As CURRENT_TIMESTAMP and Django write it, so that comparisons hold.
        return value.astimezone(UTC).replace(tzinfo=None).isoformat(" ")
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value


@contextmanager
def _postgresql(parameters: dict[str, Any], read_only: bool, atomic: bool) -> Iterator[Execute]:
    import psycopg

    from tasks.actions.maintains.postgresql_values import read_exactly

    numbers = count(1)

    def execute(statement: Statement, values: Mapping[str, Any]) -> Rows:
        if statement.is_query:
            # A server's cursor gives its rows in batches, and takes nothing but one query.
            cursor = connection.cursor(f"dueline_{next(numbers)}")
            cursor.itersize = 1000
            if not atomic:
                # A named cursor exists only inside a transaction.
                connection.execute("BEGIN")
            cursor.execute(statement.pyformat, values)
            found = Rows(Rows.of(cursor).columns, _closed_after(cursor, commit=not atomic), -1)
            # A query can have no columns, and then nobody else would read it.
            return found if found.columns else Rows([], (), sum(1 for _ in found.rows))
        if not atomic:
            return Rows.of(connection.execute(statement.pyformat, values))
        # In a pipeline the server takes one statement a call, whatever sqlparse made of it.
        with connection.pipeline():
            plain = connection.execute(statement.pyformat, values)
        if connection.info.transaction_status != psycopg.pq.TransactionStatus.INTRANS:
            raise Failure("A statement ended the transaction; those after it were not run.")
        return Rows.of(plain)

    parameters = {"connect_timeout": CONNECT_SECONDS} | parameters
    parameters |= {"context": None, "cursor_factory": None, "autocommit": not atomic}
    try:
        with closing(psycopg.connect(**parameters)) as connection:
            connection.read_only = read_only
            read_exactly(connection)
            connection.add_notice_handler(
                lambda notice: print(f"{notice.severity}: {notice.message_primary}")
            )
            yield execute
            is_idle = connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
            if not (atomic or is_idle):
                raise Failure(LEFT_OPEN)
            # READ ONLY protects only tables, so a read-only transaction is never committed either.
            if not read_only:
                connection.commit()
    except psycopg.Error as error:
        explained = [error.diag.message_primary, error.diag.message_detail, error.diag.message_hint]
        raise StatementFailed(" - ".join(filter(None, explained)) or str(error)) from None


def _closed_after(cursor: Any, commit: bool) -> Iterator[Sequence[Any]]:
    # An open cursor would keep a later statement from altering its table.
    with cursor:
        yield from cursor
    if commit:
        cursor.connection.commit()
