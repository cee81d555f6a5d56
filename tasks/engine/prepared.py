"""Queries that the ORM compiles once.

Building and compiling a queryset takes ten to thirty times as long as running it, and some
twenty queries lie between a due time and its result.
"""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from functools import wraps
from typing import Any, ParamSpec, TypeVar, get_type_hints

from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.query import (  # type: ignore[attr-defined]
    FlatValuesListIterable,
    ModelIterable,
    get_related_populators,
)

Arguments = ParamSpec("Arguments")
Row = TypeVar("Row")

_ARRAYS = {Collection[int]: "bigint[]", Collection[str]: "text[]"}


def prepared(build: Callable[Arguments, QuerySet[Any, Row]]) -> Callable[Arguments, list[Row]]:
    """Make a function that returns a queryset return its rows: models, or a `values_list`.

    It is called once, with stand-ins, so it may only hand its arguments to lookups. They are
    given by position. A `Collection` is for `__in`, and may be of any length.
    """
    queries: dict[str, _Query] = {}

    @wraps(build)
    def run(*arguments: Arguments.args, **_: Arguments.kwargs) -> list[Row]:
        connection = connections["default"]
        if connection.vendor not in queries:
            queries[connection.vendor] = _Query(build, connection)
        return queries[connection.vendor].rows(arguments, connection)

    return run


@dataclass(frozen=True)
class _Argument:
    position: int
    kind: object

    def stand_in(self, vendor: str) -> RawSQL:
        if self.kind not in _ARRAYS:
            return RawSQL("%s", [self])
        if vendor == "sqlite":
            return RawSQL("SELECT value FROM json_each(%s)", [self])
        return RawSQL(f"SELECT unnest(%s::{_ARRAYS[self.kind]})", [self])

    def value(self, arguments: tuple[Any, ...], connection: BaseDatabaseWrapper) -> Any:
        value = arguments[self.position]
        if self.kind is datetime:
            return connection.ops.adapt_datetimefield_value(value)
        if self.kind in _ARRAYS:
            return json.dumps(list(value)) if connection.vendor == "sqlite" else list(value)
        return value


class _Query:
    def __init__(
        self, build: Callable[..., QuerySet[Any, Any]], connection: BaseDatabaseWrapper
    ) -> None:
        kinds = [kind for name, kind in get_type_hints(build).items() if name != "return"]
        queryset = build(
            *(_Argument(*pair).stand_in(connection.vendor) for pair in enumerate(kinds))
        )
        self._shape = queryset._iterable_class
        compiler = self._compiler = queryset.query.get_compiler(connection=connection)
        self._sql, self._parameters = compiler.as_sql()
        columns = [column for column, _, _ in compiler.select]
        self._converters = compiler.get_converters(columns)
        if self._shape is ModelIterable:
            self._model = queryset.model
            self._names = [
                columns[at].target.attname for at in compiler.klass_info["select_fields"]
            ]
            self._related = get_related_populators(compiler.klass_info, compiler.select, "default")

    def rows(self, arguments: tuple[Any, ...], connection: BaseDatabaseWrapper) -> list[Any]:
        values = [
            each.value(arguments, connection) if isinstance(each, _Argument) else each
            for each in self._parameters
        ]
        with connection.cursor() as cursor:
            cursor.execute(self._sql, values)
            rows = self._compiler.apply_converters(cursor.fetchall(), self._converters)
        if self._shape is ModelIterable:
            return [self._instance(row) for row in rows]
        return [row[0] if self._shape is FlatValuesListIterable else tuple(row) for row in rows]

    def _instance(self, row: list[Any]) -> object:
        instance = self._model.from_db("default", self._names, row[: len(self._names)])
        for related in self._related:
            related.populate(row, instance)
        return instance
