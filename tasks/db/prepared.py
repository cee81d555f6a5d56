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
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import wraps
from typing import Any, NoReturn, ParamSpec, TypeVar, get_type_hints

from django.core.exceptions import EmptyResultSet
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import BooleanField, DateTimeField, JSONField, Model, QuerySet
from django.db.models.base import ModelState
from django.db.models.expressions import RawSQL
from django.db.models.query import FlatValuesListIterable, ModelIterable, ValuesListIterable

from tasks.db import statements

Arguments = ParamSpec("Arguments")
Row = TypeVar("Row")
Cells = tuple[Any, ...]

#: Every prepared function that has been imported. A test compares each with its plain queryset.
REGISTRY: dict[Callable[..., list[Any]], "_Compiled"] = {}

_ARRAYS = {Collection[int]: "bigint[]", Collection[str]: "text[]", Collection[date]: "date[]"}
_KINDS = (int, str, bool, datetime, *_ARRAYS)
_as_json = json.JSONEncoder(default=str, check_circular=False).encode
#: How a date or a time begins once Django has made text of it for SQLite.
_TIME_AS_TEXT = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d")


class CannotPrepare(TypeError):
    """The query would not give what its plain queryset gives."""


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
    ) -> tuple["Reader", list[Cells]]:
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
) -> "Reader":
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


class Reader:
    """Turns the database's rows into what the queryset would give, again and again."""

    def __init__(self, queryset: QuerySet[Any, Any]) -> None:
        _require_readable(queryset)
        self._shape = queryset._iterable_class
        compiler = queryset.query.get_compiler("default")
        self.statement = compiler.as_sql()
        if compiler.has_extra_select:
            raise CannotPrepare("with distinct(), it may only be ordered by what it selects.")
        self.columns = [column for column, _, _ in compiler.select]
        self._converters = [
            (at, _quickest(convert, column, compiler.connection))
            for at, (converters, column) in compiler.get_converters(self.columns).items()
            for convert in converters
        ]
        if self._shape is ModelIterable:
            self._build = _builder(compiler.klass_info, self.columns)

    def read(self, stored: Iterable[Sequence[Any]]) -> list[Any]:
        rows = [list(row) for row in stored]
        for row in rows:
            for at, convert in self._converters:
                if row[at] is not None:
                    row[at] = convert(row[at])
        if self._shape is ModelIterable:
            return [self._build(row) for row in rows]
        return [row[0] if self._shape is FlatValuesListIterable else tuple(row) for row in rows]


def _quickest(
    convert: Callable[..., Any], column: Any, connection: BaseDatabaseWrapper
) -> Callable[[Any], Any]:
    """Django's converter of a cell, with short cuts for the commonest cells of wide rows."""

    def in_full(cell: Any) -> Any:
        return convert(cell, column, connection)

    kind, is_sqlites = type(column.output_field), getattr(convert, "__self__", 0) is connection.ops
    if kind is JSONField and not column.output_field.decoder:
        return lambda text: [] if text == "[]" else {} if text == "{}" else in_full(text)
    if kind is BooleanField and is_sqlites:
        return bool
    if kind is DateTimeField and is_sqlites:
        return lambda cell: cell.replace(tzinfo=UTC) if type(cell) is datetime else in_full(cell)
    return in_full


def _require_readable(queryset: QuerySet[Any, Any]) -> None:
    shape, query = queryset._iterable_class, queryset.query
    if shape not in (ModelIterable, ValuesListIterable, FlatValuesListIterable):
        raise CannotPrepare("rows cannot be dicts or named tuples. Use a plain values_list().")
    if shape is ModelIterable and (query.annotation_select or query.extra_select):
        raise CannotPrepare("models would lose their annotations. Use alias() or values_list().")
    if queryset._prefetch_related_lookups:  # type: ignore[attr-defined]
        raise CannotPrepare("nothing would be prefetched. Use select_related() or a second query.")
    if queryset.db != "default":
        raise CannotPrepare("only the default database can be read.")


def _builder(selected: dict[str, Any], columns: list[Any]) -> Callable[[list[Any]], Model | None]:
    """A function that fills a model as unpickling does. `__init__` is five times slower if wide."""
    model, positions = selected["model"], selected["select_fields"]
    names = [columns[at].target.attname for at in positions]
    related = [
        (each["local_setter"], _builder(each, columns))
        for each in selected.get("related_klass_infos", ())
    ]

    def build(row: list[Any]) -> Model | None:
        instance: Model = model.__new__(model)
        instance.__dict__.update(zip(names, row[positions[0] :], strict=False), _state=ModelState())
        instance._state.adding, instance._state.db = False, "default"
        for attach, build_related in related:
            attach(instance, build_related(row))
        return None if instance.pk is None else instance

    return build
