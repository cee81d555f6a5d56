"""Builds models and tuples from the rows of a compiled query, without the ORM's overhead."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import BooleanField, DateTimeField, JSONField, Model, QuerySet
from django.db.models.base import ModelState
from django.db.models.query import FlatValuesListIterable, ModelIterable, ValuesListIterable

Cells = tuple[Any, ...]


class CannotPrepare(TypeError):
    """The query would not give what its plain queryset gives."""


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
