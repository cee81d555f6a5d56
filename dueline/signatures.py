"""A maintain's parameters, read from its signature, and the values that fill them."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NewType, Union, get_args, get_origin

from dueline.action import Failure
from dueline.context import Context

#: Annotates a maintain's parameter whose value is a secret.
Secret = NewType("Secret", str)

#: The spellings of yes and no, in lower case, wherever Dueline reads one.
BOOLEANS = dict.fromkeys(["true", "yes", "on", "y", "1"], True) | dict.fromkeys(
    ["false", "no", "off", "n", "0"], False
)
_TYPES: dict[Any, tuple[str, Callable[[str], Any]]] = {
    str: ("text", str),
    Secret: ("secret", str),
    int: ("integer", int),
    Decimal: ("decimal", Decimal),
    float: ("decimal", float),
    bool: ("boolean", lambda text: BOOLEANS[text.strip().lower()]),
    date: ("date", lambda text: datetime.fromisoformat(text).date()),
    datetime: ("datetime", datetime.fromisoformat),
}
_NOT_NAMED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class MaintainParameter:
    name: str
    type: str = "text"
    default: str = ""
    choices: list[str] = field(default_factory=list)


def as_text(value: object) -> str:
    if isinstance(value, Enum):
        return as_text(value.value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return format(value, "f")
    return "" if value is None else str(value)


class _Argument:
    def __init__(self, parameter: inspect.Parameter, namespace: dict[str, Any]) -> None:
        self.name = parameter.name
        self.default = parameter.default
        self.by_position = parameter.kind is parameter.POSITIONAL_ONLY
        self.required = parameter.default is parameter.empty
        annotation = parameter.annotation
        if annotation is parameter.empty and type(self.default) in _TYPES:
            annotation = type(self.default)
        self.annotation, self.optional = _plain(annotation, namespace)
        self.is_context = self.name == "context" or self.annotation is Context
        self.choices = _choices(self.annotation)
        self._parse: Callable[[str], Any] | None
        self.type, self._parse = _TYPES.get(self.annotation, ("text", None))
        if self.choices:
            self.type, self._parse = "choice", self.choices.__getitem__

    def describe(self) -> MaintainParameter:
        default = "" if self.required or self.type == "secret" else as_text(self.default)
        return MaintainParameter(self.name, self.type, default, list(self.choices))

    def value(self, context: Context) -> Any:
        if self.is_context:
            return context
        value = context.parameters.get(self.name)
        if value is None or (value == "" and self.type not in ("text", "secret")):
            if self.required and not self.optional:
                raise Failure(f"The maintain needs a value for its parameter {self.name}.")
            return None if self.required else self.default
        if self._parse is None or type(value) is self.annotation:
            return value
        # The task may hold the value under another type, most often as text.
        try:
            value = self._parse(as_text(value))
        except (ValueError, KeyError, ArithmeticError):
            wanted = f"one of {', '.join(self.choices)}" if self.choices else f"a valid {self.type}"
            raise Failure(f"The parameter {self.name} must be {wanted}.") from None
        if isinstance(value, datetime) and value.tzinfo is None:
            return value.replace(tzinfo=context.due_at.tzinfo)
        return value


def _plain(annotation: Any, namespace: dict[str, Any]) -> tuple[Any, bool]:
    """The annotation without its wrappings, and whether it allows None."""
    if isinstance(annotation, str):
        # One by one, unlike get_type_hints: a name imported for type checkers spoils no other.
        try:
            annotation = eval(annotation, namespace)
        except NameError:
            return Context if annotation.endswith("Context") else Any, False
    if get_origin(annotation) is Annotated:
        return _plain(get_args(annotation)[0], namespace)
    if get_origin(annotation) in (Union, UnionType):
        kinds = [kind for kind in get_args(annotation) if kind is not NoneType]
        plain = _plain(kinds[0], namespace)[0] if len(kinds) == 1 else Any
        return plain, NoneType in get_args(annotation)
    return annotation, False


def _choices(annotation: Any) -> Mapping[str, Any]:
    if get_origin(annotation) is Literal:
        return {as_text(choice): choice for choice in get_args(annotation)}
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return {as_text(member): member for member in annotation}
    return {}


class Signature:
    def __init__(self, function: Callable[..., Any], is_method: bool) -> None:
        parameters = list(inspect.signature(function).parameters.values())[int(is_method) :]
        namespace = getattr(inspect.unwrap(function), "__globals__", {})
        self._takes_the_rest = any(each.kind is each.VAR_KEYWORD for each in parameters)
        self._arguments = [
            _Argument(each, namespace) for each in parameters if each.kind not in _NOT_NAMED
        ]

    def describe(self) -> list[MaintainParameter]:
        return [each.describe() for each in self._arguments if not each.is_context]

    def bind(self, context: Context) -> tuple[list[Any], dict[str, Any]]:
        named = dict(context.parameters) if self._takes_the_rest else {}
        named |= {each.name: each.value(context) for each in self._arguments}
        return [named.pop(each.name) for each in self._arguments if each.by_position], named
