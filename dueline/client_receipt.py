"""What an operator action answers, as the client hands it out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from dueline.client_execution import Execution

if TYPE_CHECKING:
    from dueline.client_connection import Connection


@dataclass(frozen=True)
class Receipt:
    #: What was done or, for a repeat, who had done it and when.
    message: str
    #: It had been done already, so nothing changed.
    repeated: bool
    dry_run: bool
    acted_by: str
    acted_at: datetime
    #: Which executions start, are queued or end: in words, and one by one.
    effect: str
    changes: list[dict[str, Any]]
    #: The execution that was acted on or launched, if there is one.
    execution: Execution | None

    @classmethod
    def from_answer(cls, connection: Connection, answer: Mapping[str, Any]) -> Receipt:
        names = ("message", "repeated", "dry_run", "acted_by", "effect", "changes")
        return cls(
            **{name: answer[name] for name in names},
            acted_at=datetime.fromisoformat(answer["acted_at"]),
            execution=Execution.from_answer(connection, answer) if "id" in answer else None,
        )
