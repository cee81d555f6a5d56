"""Writes many rows with one prepared statement.

`bulk_create` and `bulk_update` compile an expression for every cell, which for a burst of wide
rows takes longer than running the commands does.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar

from django.db import connections, models

from servers.fields import EncryptedDictField, EncryptedTextField

Row = TypeVar("Row")
#: Well under the number of variables that either database takes in one statement.
BATCH = 500

_NEEDS_ADAPTING = (
    models.DateTimeField,
    models.TimeField,
    models.JSONField,
    EncryptedDictField,
    EncryptedTextField,
)


def batches(rows: Iterable[Row], size: int = BATCH) -> Iterator[list[Row]]:
    rows = list(rows)
    for start in range(0, len(rows), size):
        yield rows[start : start + size]


def insert(rows: Sequence[models.Model]) -> None:
    """The rows do not learn their ids."""
    if rows:
        _inserting(type(rows[0])).execute(rows)


def update(rows: Sequence[models.Model], names: Iterable[str]) -> None:
    if rows:
        _updating(type(rows[0]), *names).execute(rows)


class _Statement:
    def __init__(self, sql: str, fields: Sequence[models.Field[Any, Any]]) -> None:
        self._sql = sql
        self._cells_of = attrgetter(*(field.attname for field in fields))
        self._adapted = [pair for pair in enumerate(fields) if isinstance(pair[1], _NEEDS_ADAPTING)]

    def execute(self, rows: Sequence[models.Model]) -> None:
        connection = connections["default"]
        table = [list(self._cells_of(row)) for row in rows]
        for index, field in self._adapted:
            previous = adapted = None
            for cells in table:
                # In a burst, most rows have the same times and the same empty lists.
                value = cells[index]
                if value is not previous and (value or value != previous):
                    previous, adapted = value, field.get_db_prep_save(value, connection)
                cells[index] = adapted
        with connection.cursor() as cursor:
            cursor.executemany(self._sql, table)


@cache
def _inserting(model: type[models.Model]) -> _Statement:
    meta = model._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    marks = ", ".join(["%s"] * len(fields))
    return _Statement(f"INSERT INTO {meta.db_table} ({columns}) VALUES ({marks})", fields)


@cache
def _updating(model: type[models.Model], *names: str) -> _Statement:
    meta = model._meta
    by_name = {field.name: field for field in meta.concrete_fields}
    fields = [by_name[name] for name in names]
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    sql = f"UPDATE {meta.db_table} SET {changes} WHERE {meta.pk.column} = %s"
    return _Statement(sql, [*fields, meta.pk])
