"""A context and an outcome as JSON, on their way to another process or another host.

The other side may be of version 0.1.0. It passes over keys that it does not know in a context and
beside an outcome, but not inside an outcome, and it sends no business date and no outputs.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from dueline.action import Outcome
from dueline.context import Context
from dueline.outputs import Outputs
from dueline.signatures import as_text

Message = dict[str, Any]

_PLAIN_FIELDS: dict[str, Any] = {
    "task": str,
    "project": str,
    "execution": int,
    "attempt": int,
    "file": str | None,
    "user": str,
    "environment": dict,
    "database": str,
    "report": dict | None,
}


def _moment(text: str) -> datetime:
    moment, _, zone = text.partition(" ")
    parsed = datetime.fromisoformat(moment)
    try:
        return parsed.astimezone(ZoneInfo(zone)) if zone else parsed
    except (KeyError, OSError):
        # This host does not know the zone; the offset still gives the same instant.
        return parsed


_READERS: dict[str, Callable[[str], Any]] = {
    "datetime": _moment,
    "date": date.fromisoformat,
    "decimal": Decimal,
}


def _pack_value(value: object) -> object:
    if isinstance(value, datetime):
        return ["datetime", f"{value.isoformat()} {getattr(value.tzinfo, 'key', '')}"]
    if isinstance(value, date | Decimal):
        return ["date" if isinstance(value, date) else "decimal", as_text(value)]
    return value


def _unpack_value(value: Any) -> Any:
    if isinstance(value, list | dict):
        kind, text = value
        return _READERS[kind](text)
    return value


def pack_context(context: Context) -> Message:
    return {name: getattr(context, name) for name in _PLAIN_FIELDS} | {
        "environment": dict(context.environment),
        "report": None if context.report is None else dict(context.report),
        "due_at": _pack_value(context.due_at),
        "business_date": context.business_date.isoformat(),
        "parameters": {name: _pack_value(value) for name, value in context.parameters.items()},
        "secret_names": sorted(context.secret_names),
    }


def unpack_context(message: Any, kind: type[Context] = Context) -> Context:
    """Raises ValueError unless the message is one that `pack_context` makes."""
    try:
        fields = {name: message[name] for name in _PLAIN_FIELDS}
        fields["due_at"] = _unpack_value(message["due_at"])
        for name, wanted in (_PLAIN_FIELDS | {"due_at": datetime}).items():
            if not isinstance(fields[name], wanted):
                raise ValueError(f"the context's {name} has the wrong type")
        if "business_date" in message:
            fields["business_date"] = date.fromisoformat(message["business_date"])
        return kind(
            **fields,
            parameters={name: _unpack_value(each) for name, each in message["parameters"].items()},
            secret_names=frozenset(message["secret_names"]),
        )
    except (TypeError, KeyError, AttributeError, ArithmeticError):
        raise ValueError("the context is incomplete or malformed") from None


def pack_answer(
    outcome: Outcome, warnings: list[str] | None = None, outputs: Outputs | None = None
) -> Message:
    answer: Message = {"outcome": asdict(outcome), "warnings": warnings or []}
    if outputs and (texts := outputs.texts):
        answer |= {"outputs": texts, "outputs_problem": outputs.problem}
    return answer


def unpack_answer(answer: Mapping[str, Any], context: Context) -> Outcome:
    """The outcome; the answer's warnings and outputs go to the context."""
    outcome = Outcome(**answer["outcome"])
    if outcome.status not in ("ok", "warning", "error"):
        raise ValueError("the answer has an unknown status")
    for warning in answer["warnings"]:
        context.warn(warning)
    context.outputs.refuse(str(answer.get("outputs_problem", "")))
    for name, text in dict(answer.get("outputs", {})).items():
        context.set_output(name, text)
    return outcome
