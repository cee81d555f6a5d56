"""What `Client.apply` sends, and what it hands out."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self, TypeAlias

from dueline.client_errors import Invalid
from dueline.definition_files import File, Reader, Unreadable

#: A file, a folder, or what a definition file would hold.
Source: TypeAlias = str | os.PathLike[str] | Mapping[str, object]

#: No more than this fits into a request, so more is refused without sending it.
_LARGEST_REQUEST = 10 * 1024 * 1024


@dataclass(frozen=True)
class Applied:
    #: Whether anything changed or, if nothing was to be saved, would change.
    changed: bool
    dry_run: bool
    #: Each has `action`, `kind`, `name` and `difference`.
    changes: list[dict[str, Any]]
    unchanged: int
    notes: list[str]
    #: The difference and the summary, as `dueline apply` prints them.
    text: str

    @classmethod
    def from_answer(cls, answer: Mapping[str, Any]) -> Self:
        return cls(**{field.name: answer[field.name] for field in fields(cls)})


def body_for(sources: Iterable[Source], env: Mapping[str, str]) -> dict[str, object]:
    reader = Reader(_LARGEST_REQUEST)
    try:
        layers = [
            [_as_file(source, number)] if isinstance(source, Mapping) else reader.layer(source)
            for number, source in enumerate(sources, start=1)
        ]
    except Unreadable as error:
        raise Invalid(str(error)) from error
    # Bytes that are not UTF-8 arrive as they are, so that the server's one reader judges them.
    sent = [
        [{"name": name, "text": data.decode(errors="surrogateescape")} for name, data in layer]
        for layer in layers
    ]
    body: dict[str, object] = {"layers": sent, "env": dict(env)}
    if len(json.dumps(body)) > _LARGEST_REQUEST:
        raise Invalid("As JSON, the definitions are over the 10 MiB that a request may have.")
    return body


def _as_file(definition: Mapping[str, object], number: int) -> File:
    return File(f"<argument {number}>", json.dumps(dict(definition), default=str).encode())
