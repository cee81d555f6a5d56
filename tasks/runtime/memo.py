"""What an attempt began with, as text, so that an adopter goes on with that and not with an edit.

A later release reads it, so it is JSON with a format number. Fields that the reader does not know
are passed over, and new ones need a default.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import fields
from datetime import date, datetime
from typing import Any, TypeVar

from calendars.days import Days
from dueline.host import Server
from servers.encryption import decrypt, encrypt
from tasks.runtime.spec import (
    ClaimedAttempt,
    FanOutSpec,
    ParameterSpec,
    RunSpec,
    ServerSpec,
    TaskSpec,
)

FORMAT = 1

Value = TypeVar("Value")


class Unreadable(Exception):
    """The message says why, in a sentence."""


def write(attempt: ClaimedAttempt, spec: RunSpec, settings: Collection[str]) -> str:
    """With only these of the task's settings: a command's text and input can be a megabyte."""
    config = {name: value for name, value in spec.task.config.items() if name in settings}
    task = vars(spec.task) | {"config": config, "only_if": (), "preconditions": ()}
    memo = {"format": FORMAT, "attempt": vars(attempt), "spec": vars(spec) | {"task": task}}
    return _encode(memo)


def sealed(attempt: ClaimedAttempt, spec: RunSpec, settings: Collection[str]) -> str:
    """For a file. Encrypting shows in a burst, so a memo that has no values at all is spared it."""
    text = write(attempt, spec, settings)
    values = (spec.parameters, spec.server, spec.task.config_secrets)
    return encrypt(text) if any(values) or attempt.given or attempt.secret_values else text


def read(text: str) -> tuple[ClaimedAttempt, RunSpec]:
    """Takes what `write` or `sealed` gave."""
    try:
        plain = text if text.startswith("{") else decrypt(text)
    except Exception:
        raise Unreadable("No key of this worker decrypts what it began with.") from None
    try:
        memo = json.loads(plain)
        if memo["format"] > FORMAT:
            raise Unreadable("It was started by a later version of Dueline.")
        return _attempt(memo["attempt"]), _spec(memo["spec"])
    except (ValueError, TypeError, KeyError, AttributeError):
        raise Unreadable("The note of what it began with is damaged.") from None


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, frozenset):
        return list(value)
    plain = {field.name: getattr(value, field.name) for field in fields(value)}
    # What was read from a secret file is never stored. An adopter reads the file again.
    return plain | {name: "" for name, _path in plain.get("secret_files", ())}


_encode = json.JSONEncoder(default=_plain, separators=(",", ":")).encode


def _build(kind: type[Value], stored: Mapping[str, Any], **converted: Any) -> Value:
    known = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in stored.items() if name in known} | converted)


def _attempt(stored: Mapping[str, Any]) -> ClaimedAttempt:
    return _build(
        ClaimedAttempt,
        stored,
        due_at=datetime.fromisoformat(stored["due_at"]),
        business_date=date.fromisoformat(stored["business_date"]),
    )


def _spec(stored: Mapping[str, Any]) -> RunSpec:
    task, server, calendar = stored["task"], stored["server"], stored["calendar"]
    fan_out = task["fan_out"] and _build(FanOutSpec, task["fan_out"])
    return _build(
        RunSpec,
        stored,
        task=_build(TaskSpec, task, fan_out=fan_out),
        parameters=[_build(ParameterSpec, each) for each in stored["parameters"]],
        server=server and _build(ServerSpec, server, connection=_server(server["connection"])),
        calendar=calendar and _days(calendar),
    )


def _server(stored: Mapping[str, Any]) -> Server:
    via = stored.get("via")
    return _build(
        Server,
        stored,
        via=via and _server(via),
        become=tuple(stored.get("become", ())),
        secret_files=tuple(map(tuple, stored.get("secret_files", ()))),
    )


def _days(stored: Mapping[str, Any]) -> Days:
    return _build(
        Days,
        stored,
        dates=frozenset((date.fromisoformat(day), name) for day, name in stored["dates"]),
        weekend=frozenset(stored["weekend"]),
        categories=tuple(stored["categories"]),
        open_dates=frozenset(map(date.fromisoformat, stored["open_dates"])),
    )
