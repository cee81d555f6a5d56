"""Writes many rows with one prepared statement.

`bulk_create` and `bulk_update` compile an expression for every cell, which for a burst of wide
rows takes longer than running the commands does. SQLite runs the statement for each row.
PostgreSQL would plan it for each, so it gets all rows at once, as a JSON array of arrays.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import compress
from operator import attrgetter
from typing import Any, TypeVar

from django.db import connections, models
from django.db.backends.base.base import BaseDatabaseWrapper

from servers.fields import EncryptedDictField, EncryptedTextField
from tasks.db import statements
from tasks.db.lock import is_postgresql

Row = TypeVar("Row")
Field = models.Field[Any, Any]
Cells = tuple[Any, ...]
#: Well under the number of variables that either database takes in one statement.
BATCH = 500

_NEEDS_ADAPTING = (
    models.DateField,
    models.TimeField,
    models.JSONField,
    EncryptedDictField,
    EncryptedTextField,
)
#: In characters. PostgreSQL takes 256 MB in one `jsonb`, and a result may be 10 MB.
_LONGEST_JSON = 8_000_000
_FROM_JSON = "FROM jsonb_array_elements(%(rows)s::jsonb) AS cells"


def batches(rows: Iterable[Row], size: int = BATCH) -> Iterator[list[Row]]:
    rows = list(rows)
    for start in range(0, len(rows), size):
        yield rows[start : start + size]


def insert(rows: Sequence[models.Model]) -> None:
    """Insert the rows without setting their `pk`. The stored ids rise in the order of the rows."""
    if rows:
        _inserting(type(rows[0]), is_postgresql()).execute(rows)


def upsert(
    rows: Sequence[models.Model],
    key: tuple[str, ...],
    names: tuple[str, ...],
    unless_less: str = "",
    merged: tuple[tuple[str, str], ...] = (),
) -> None:
    """Insert the rows. Where one with the same unique `key` is stored, set its `names` instead.

    A row whose column `unless_less` is less than the stored one's changes nothing. `merged` has
    further columns, each with the SQL that makes its value of `{stored}` and `{new}`.
    """
    if rows:
        _inserting(type(rows[0]), is_postgresql(), key, names, unless_less, merged).execute(rows)


def update(rows: Sequence[models.Model], names: Iterable[str]) -> None:
    if rows:
        _updating(type(rows[0]), is_postgresql(), *names).execute(rows)


def delete(model: type[models.Model], ids: Iterable[int]) -> None:
    """Delete rows that nothing refers to. It follows no cascade, and sends no signal."""
    meta = model._meta
    for some in batches(ids):
        with connections["default"].cursor() as cursor:
            marks = ", ".join(["%s"] * len(some))
            cursor.execute(f"DELETE FROM {meta.db_table} WHERE {meta.pk.column} IN ({marks})", some)


class _Statement:
    """`sql` has a `{}` for each field. A column that is NULL in every row is not sent."""

    def __init__(self, sql: str, fields: Sequence[Field]) -> None:
        self._sql, self._fields = sql, fields
        self._cells_of = attrgetter(*(field.attname for field in fields))
        self._adapters = [(at, f) for at, f in enumerate(fields) if isinstance(f, _NEEDS_ADAPTING)]
        self._sql_for = lru_cache(64)(self._with_marks)

    def execute(self, rows: Sequence[models.Model]) -> None:
        connection, nulls = connections["default"], (None,) * len(rows)
        columns = list(zip(*map(self._cells_of, rows), strict=True))
        for at, field in self._adapters:
            if columns[at] != nulls:
                columns[at] = _adapted(columns[at], field, connection)
        are_sent = tuple([column != nulls for column in columns])
        table = list(zip(*compress(columns, are_sent), strict=True))
        if _FROM_JSON in self._sql:
            for some in batches(table):
                _send_as_json(self._sql_for(are_sent), some)
        else:
            statements.run_for_each(self._sql_for(are_sent), table)

    def _with_marks(self, are_sent: tuple[bool, ...]) -> str:
        marks = iter(_marks(list(compress(self._fields, are_sent)), _FROM_JSON in self._sql))
        return self._sql.format(*(next(marks) if is_sent else "NULL" for is_sent in are_sent))


def _adapted(column: Cells, field: Field, connection: BaseDatabaseWrapper) -> Cells:
    adapt: Callable[[Any], Any] = partial(field.get_db_prep_save, connection=connection)
    if isinstance(field, models.DateTimeField):
        adapt = statements.adapt_moment
    cells, previous, adapted = [], None, None
    for value in column:
        # In a burst, most rows have the same times and the same empty lists.
        if value is not previous and (value or value != previous):
            previous, adapted = value, adapt(value)
        cells.append(adapted)
    return tuple(cells)


def _send_as_json(sql: str, table: list[Cells]) -> None:
    text = json.dumps(table, ensure_ascii=False, default=_as_text)
    if len(text) > _LONGEST_JSON and (half := len(table) // 2):
        _send_as_json(sql, table[:half])
        _send_as_json(sql, table[half:])
    else:
        statements.run(sql, {"rows": text, "ids": [cells[-1] for cells in table]})


def _as_text(cell: Any) -> str:
    """A time, or psycopg's wrapper of a JSON field's value."""
    return str(cell.dumps(cell.obj) if hasattr(cell, "dumps") else cell)


@cache
def _inserting(
    model: type[models.Model],
    from_json: bool,
    key: tuple[str, ...] = (),
    names: tuple[str, ...] = (),
    unless_less: str = "",
    merged: tuple[tuple[str, str], ...] = (),
) -> _Statement:
    meta = model._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    cells = ", ".join(["{}"] * len(fields))
    source = f"SELECT {cells} {_FROM_JSON}" if from_json else f"VALUES ({cells})"
    if key:
        column_of = {field.name: f'"{field.column}"' for field in fields}
        changes = []
        for name, value in [*((name, "{new}") for name in names), *merged]:
            column = column_of[name]
            stored, new = f"{meta.db_table}.{column}", f"excluded.{column}"
            changes.append(f"{column} = {value.format(stored=stored, new=new)}")
        source += f" ON CONFLICT ({', '.join(column_of[name] for name in key)})"
        source += f" DO UPDATE SET {', '.join(changes)}"
        if unless_less:
            column = column_of[unless_less]
            source += f" WHERE excluded.{column} >= {meta.db_table}.{column}"
    return _Statement(f"INSERT INTO {meta.db_table} ({columns}) {source}", fields)


@cache
def _updating(model: type[models.Model], from_json: bool, *names: str) -> _Statement:
    meta = model._meta
    by_name = {field.name: field for field in meta.concrete_fields}
    fields = [*(by_name[name] for name in names), meta.pk]
    *changes, same_id = (f'"{field.column}" = {{}}' for field in fields)
    # The ids are also passed as an array, so that PostgreSQL knows how few rows it must find.
    which = (
        f"{_FROM_JSON} WHERE {meta.pk.column} = ANY(%(ids)s::bigint[]) AND"
        if from_json
        else "WHERE"
    )
    return _Statement(f"UPDATE {meta.db_table} SET {', '.join(changes)} {which} {same_id}", fields)


def _marks(fields: Sequence[Field], from_json: bool) -> list[str]:
    if not from_json:
        return ["%s"] * len(fields)
    # Strip the length from each type: a cast to `varchar(n)` would cut a longer text silently.
    types = [str(field.db_type(connections["default"])).partition("(")[0] for field in fields]
    return [f"(cells ->> {index})::{type}" for index, type in enumerate(types)]
