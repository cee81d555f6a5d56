"""Writes many rows with one prepared statement.

`bulk_create` and `bulk_update` compile an expression for every cell, which for a burst of wide
rows takes longer than running the commands does.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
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
        meta = rows[0]._meta
        fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
        columns = ", ".join(f'"{field.column}"' for field in fields)
        marks = ", ".join(["%s"] * len(fields))
        _execute(f"INSERT INTO {meta.db_table} ({columns}) VALUES ({marks})", rows, fields)


def update(rows: Sequence[models.Model], names: Iterable[str]) -> None:
    if rows:
        meta = rows[0]._meta
        by_name = {field.name: field for field in meta.concrete_fields}
        fields = [by_name[name] for name in names]
        changes = ", ".join(f'"{field.column}" = %s' for field in fields)
        sql = f"UPDATE {meta.db_table} SET {changes} WHERE {meta.pk.column} = %s"
        _execute(sql, rows, [*fields, meta.pk])


def _execute(
    sql: str, rows: Sequence[models.Model], fields: Sequence[models.Field[Any, Any]]
) -> None:
    connection = connections["default"]
    cells_of: Callable[[models.Model], Any] = attrgetter(*(field.attname for field in fields))
    table = [list(cells_of(row)) for row in rows]
    for index, field in enumerate(fields):
        if isinstance(field, _NEEDS_ADAPTING):
            previous = adapted = None
            for cells in table:
                # In a burst, most rows have the same times and the same empty lists.
                value = cells[index]
                if value is not previous and (value or value != previous):
                    previous, adapted = value, field.get_db_prep_save(value, connection)
                cells[index] = adapted
    with connection.cursor() as cursor:
        cursor.executemany(sql, table)
