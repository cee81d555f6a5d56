"""Queries that the ORM compiles once.

Building and compiling a queryset takes many times as long as running it, and some twenty queries
lie between a due time and its result. Elsewhere, use a plain queryset.

The risk is that a prepared function runs only for its first call, so whatever it reads besides its
arguments is frozen. Times, random values and reads of the database are noticed and refused. A
setting or a global that changes later cannot be noticed.
"""

import inspect
import json
import re
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import wraps
from typing import Any, NoReturn, ParamSpec, TypeVar, get_type_hints

from django.core.exceptions import EmptyResultSet
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from tasks.db import statements
from tasks.db.row_reader import CannotPrepare, Cells, Reader

Arguments = ParamSpec("Arguments")
Row = TypeVar("Row")

#: Every prepared function that has been imported. A test compares each with its plain queryset.
REGISTRY: dict[Callable[..., list[Any]], "_Compiled"] = {}

_ARRAYS = {Collection[int]: "bigint[]", Collection[str]: "text[]", Collection[date]: "date[]"}
_KINDS = (int, str, bool, datetime, *_ARRAYS)
_as_json = json.JSONEncoder(default=str, check_circular=False).encode
#: How a date or a time begins once Django has made text of it for SQLite.
_TIME_AS_TEXT = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d")


def prepared(build: Callable[Arguments, QuerySet[Any, Row]]) -> Callable[Arguments, list[Row]]:
    """Make a function that returns a queryset return its rows: models, or a `values_list`.

    The function gets stand-ins for its arguments, so it may only hand them to lookups. They are
    given by position, and are never None. A `Collection` is for `__in`, and may be of any length.
    """
    compiled = _Compiled(build)

    @wraps(build)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> list[Row]:
        reader, stored = compiled.fetch(arguments, keywords)
        return reader.read(stored)

    REGISTRY[run] = compiled
    return run


def by_cells(
    query: Callable[..., list[Row]], known: dict[Cells, Row], *arguments: object
) -> dict[Cells, Row]:
    """A prepared query's rows, in order, each under its cells as the database gave them.

    A row with exactly the cells of one in `known` is taken out of that, and is not built again.
    """
    reader, stored = REGISTRY[query].fetch(arguments, {})
    return {cells: known.pop(cells, None) or reader.read([cells])[0] for cells in stored}


def queryset_of(
    query: Callable[Arguments, list[Row]],
) -> Callable[Arguments, QuerySet[Any, Row]]:
    """The function that a prepared query was made from, for use inside another query."""
    build: Callable[Arguments, QuerySet[Any, Row]] = inspect.unwrap(query)
    return build


class _Compiled:
    """A prepared function, compiled for each kind of database at its first call there."""

    def __init__(self, build: Callable[..., QuerySet[Any, Any]]) -> None:
        self._build, self._name = build, f"{build.__module__}.{build.__qualname__}"
        self._declared = _arguments_of(build, self._name)
        self._queries: dict[str, _Query] = {}

    def fetch(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[Reader, list[Cells]]:
        name, declared = self._name, self._declared
        # The ORM would turn None into IS NULL, which is another statement.
        if keywords or len(arguments) != len(declared) or None in arguments:
            names = ", ".join(each.name for each in declared)
            raise CannotPrepare(f"{name} takes exactly ({names}), by position, and never None.")
        connection = connections["default"]
        if connection.vendor not in self._queries:
            try:
                self._queries[connection.vendor] = _Query(self._build, declared, connection)
            except CannotPrepare as error:
                raise CannotPrepare(f"{name} cannot be prepared: {error}") from error
        query = self._queries[connection.vendor]
        return query.reader, query.fetch(arguments, connection)


def _arguments_of(build: Callable[..., object], name: str) -> list["_Argument"]:
    hints, arguments = get_type_hints(build), []
    for position, each in enumerate(inspect.signature(build).parameters.values()):
        refusal = f"{name} cannot be prepared: `{each.name}` must"
        is_positional = each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
        if not is_positional or each.default is not each.empty:
            raise CannotPrepare(f"{refusal} be one positional argument, without a default.")
        if hints.get(each.name) not in _KINDS:
            raise CannotPrepare(
                f"{refusal} be hinted as int, str, bool, datetime, or a Collection of int, str "
                "or date."
            )
        arguments.append(_Argument(position, each.name, hints[each.name]))
    return arguments


@dataclass(frozen=True)
class _Argument:
    position: int
    name: str
    kind: object

    def stand_in(self, vendor: str) -> "_StandIn":
        if self.kind not in _ARRAYS:
            return _StandIn("%s", [self])
        if vendor == "sqlite":
            return _StandIn("SELECT value FROM json_each(%s)", [self])
        return _StandIn(f"%s::{_ARRAYS[self.kind]}", [self])

    def value(self, arguments: tuple[Any, ...], connection: BaseDatabaseWrapper) -> Any:
        value = arguments[self.position]
        if self.kind is datetime:
            return statements.adapt_moment(value)
        if self.kind in _ARRAYS:
            return _as_json([*value]) if connection.vendor == "sqlite" else list(value)
        return value


class _StandIn(RawSQL):
    """An argument's place in the statement. It has no value, so looking at it is refused."""

    def _refuse(self, *_: object) -> NoReturn:
        raise CannotPrepare(
            f"it branches on `{self.params[0].name}`, or computes with it. An argument may only "
            "be handed to a lookup: let the caller do the rest."
        )

    __str__ = __lt__ = __le__ = __gt__ = __ge__ = _combine = _refuse
    __hash__ = RawSQL.__hash__

    def __bool__(self) -> bool:
        return _is_asked_by_django() or self._refuse()

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) if _is_asked_by_django() else self._refuse()


def _is_asked_by_django() -> bool:
    """Django tests and compares expressions too, which is no branch on an argument's value."""
    module: str = sys._getframe(2).f_globals["__name__"]
    return module.startswith("django.")


def _compile(
    build: Callable[..., QuerySet[Any, Any]],
    declared: list[_Argument],
    connection: BaseDatabaseWrapper,
) -> Reader:
    def refuse_query(*_: object) -> NoReturn:
        raise CannotPrepare("it reads the database as it is built. Use a subquery or an argument.")

    # Connecting makes queries of its own.
    connection.ensure_connection()
    try:
        with connection.execute_wrapper(refuse_query):
            queryset = build(*(each.stand_in(connection.vendor) for each in declared))
    except CannotPrepare:
        raise
    except (AttributeError, TypeError) as error:
        raise CannotPrepare(f"an argument may only be handed to a lookup ({error}).") from error
    if not isinstance(queryset, QuerySet):
        raise CannotPrepare("it must return a queryset.")
    try:
        return Reader(queryset)
    except EmptyResultSet:
        raise CannotPrepare("it can never match a row.") from None


def _is_time(value: object) -> bool:
    is_time_as_text = isinstance(value, str) and _TIME_AS_TEXT.match(value) is not None
    return is_time_as_text or isinstance(value, date | time)


class _Query:
    def __init__(
        self,
        build: Callable[..., QuerySet[Any, Any]],
        declared: list[_Argument],
        connection: BaseDatabaseWrapper,
    ) -> None:
        self.reader = _compile(build, declared, connection)
        sql, parameters = self.reader.statement
        if any(map(_is_time, parameters)):
            raise CannotPrepare("a time in it would be frozen. Make it an argument, or use Now().")
        # By `repr`, since psycopg's wrappers of JSON values are never equal.
        if repr(_compile(build, declared, connection).statement) != repr(self.reader.statement):
            raise CannotPrepare("a value in it changes, and would be frozen. Make it an argument.")
        if unused := [each.name for each in declared if each not in parameters]:
            raise CannotPrepare(f"`{unused[0]}` does not reach the statement.")
        # An array instead of a subquery, which PostgreSQL would apply only after its joins if its
        # statistics were stale.
        self._sql = sql.replace(" IN (%s::", " = ANY(%s::")
        self._parameters = parameters

    def fetch(self, arguments: tuple[Any, ...], connection: BaseDatabaseWrapper) -> list[Cells]:
        values = [
            each.value(arguments, connection) if isinstance(each, _Argument) else each
            for each in self._parameters
        ]
        return statements.run(self._sql, values)
