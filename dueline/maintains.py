"""`@maintain`: naming a function or a callable class so that tasks can run it."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal, TypeVar, overload

from dueline.action import Failure, Outcome
from dueline.context import Context
from dueline.signatures import MaintainParameter, Signature, as_text

MAX_RESULT_BYTES = 5 * 1024 * 1024

Target = TypeVar("Target", bound=Callable[..., Any])
Kind = Literal["python", "sql", "remote"]


@dataclass(frozen=True)
class MaintainInfo:
    """What a catalog says of a maintain."""

    name: str
    description: str
    kind: Kind
    parameters: list[MaintainParameter] = field(default_factory=list)

    @classmethod
    def from_json(cls, data: Mapping[str, Any], kind: Kind) -> "MaintainInfo":
        parameters = [
            MaintainParameter(each["name"], each["type"], each["default"], list(each["choices"]))
            for each in data["parameters"]
        ]
        return cls(data["name"], data["description"], kind, parameters)


@dataclass(frozen=True)
class Maintain:
    name: str
    description: str
    public: bool
    target: Callable[..., Any]

    @property
    def module(self) -> str:
        return self.target.__module__

    def info(self) -> MaintainInfo:
        return MaintainInfo(self.name, self.description, "python", self._signature().describe())

    def run(self, context: Context) -> Outcome:
        positional, named = self._signature().bind(context)
        function = self.target() if isinstance(self.target, type) else self.target
        value = function(*positional, **named)
        if inspect.iscoroutine(value):
            import asyncio

            value = asyncio.run(value)
        if inspect.isgenerator(value):
            value = list(value)
        return _outcome(value)

    def _signature(self) -> Signature:
        if isinstance(self.target, type):
            is_static = isinstance(
                inspect.getattr_static(self.target, "__call__"), staticmethod | classmethod
            )
            return Signature(self.target.__call__, is_method=not is_static)
        return Signature(self.target, is_method=False)


_registered: dict[tuple[str, str, str], Maintain] = {}


@overload
def maintain(target: Target, /) -> Target: ...
@overload
def maintain(
    *, name: str = "", description: str = "", public: bool = False
) -> Callable[[Target], Target]: ...
def maintain(
    target: Target | None = None, /, *, name: str = "", description: str = "", public: bool = False
) -> Target | Callable[[Target], Target]:
    """Register a function, or a class whose instances are callable, and return it unchanged.

    Only a public one can be chosen or run. The name and the description default to its own name
    and the first paragraph of its docstring.
    """

    def register(target: Target) -> Target:
        if not callable(target) or (isinstance(target, type) and "__call__" not in dir(target)):
            raise TypeError(f"@maintain takes a function or a class with __call__, not {target!r}")
        summary = " ".join(inspect.cleandoc(target.__doc__ or "").split("\n\n")[0].split())
        entry = Maintain(name or target.__name__, description or summary, public, target)
        _registered[entry.module, target.__qualname__, entry.name] = entry
        return target

    return register if target is None else register(target)


def public_maintains() -> list[Maintain]:
    """Those of every module that this process has imported."""
    return [entry for entry in _registered.values() if entry.public]


def run_maintain(context: Context, source: str, module: str, name: str) -> Outcome:
    """Run the maintain of `module` that importing `source` registers."""
    import_module(source)
    for entry in public_maintains():
        if (entry.module, entry.name) == (module, name):
            return entry.run(context)
    raise Failure(f"There is no public maintain named {name} in {module}.")


def _outcome(value: object) -> Outcome:
    if value is None:
        return Outcome()
    # The work is done by now, so a result that cannot be kept must not cause a retry.
    try:
        text = (
            value
            if isinstance(value, str)
            else json.dumps(value, ensure_ascii=False, allow_nan=False, default=_jsonable)
        )
    except (TypeError, ValueError, RecursionError) as error:
        return Outcome("warning", f"The result is not kept, since it is not JSON: {error}")
    data = text.encode(errors="replace")
    if len(data) > MAX_RESULT_BYTES:
        limit = MAX_RESULT_BYTES // 2**20
        return Outcome("warning", f"The result is not kept, since it is larger than {limit} MB.")
    return Outcome(result=data.decode(), result_format="text" if isinstance(value, str) else "json")


def _jsonable(value: object) -> object:
    if isinstance(value, set | frozenset):
        return list(value)
    fields = getattr(value, "__dataclass_fields__", None)
    return {name: getattr(value, name) for name in fields} if fields else as_text(value)
