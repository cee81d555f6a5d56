"""An execution, as the client hands it out."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dueline.client_connection import Connection

_LONGEST_POLL_SECONDS = 2.0

logger = logging.getLogger("dueline.client")


@dataclass(frozen=True)
class Execution:
    """An execution as it was when fetched. A method that changes it returns a newer one."""

    id: int
    task: str
    status: str
    reason: str | None
    detail: str
    due_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    exit_code: int | None
    #: None in a history, and without the permission to view output.
    result: str | None
    worker: str | None
    parent: int | None
    parameters: dict[str, str]
    #: It ended `ok` or `warning`, and no step of its workflow failed; or it was set to OK.
    succeeded: bool
    _connection: Connection = field(repr=False, compare=False)
    # Dueline 0.1.0 sends none of the rest.
    business_date: date | None = None
    #: Set if it is an item of its parent's `for_each`.
    item: str | None = None
    #: While it is queued: the kind of thing that holds it back, if any, and why in a sentence.
    blocked_by: str | None = None
    waits_for: str | None = None
    #: None without the permission to view output, and in a history if they are long.
    outputs: dict[str, str] | None = None
    set_ok_by: str | None = None

    @classmethod
    def from_answer(cls, connection: Connection, answer: Mapping[str, Any]) -> Execution:
        # A newer Dueline may say more than is known here.
        values: dict[str, Any] = {
            each.name: answer.get(each.name) for each in fields(cls) if each.compare
        }
        for name in ("due_at", "started_at", "finished_at"):
            values[name] = values[name] and datetime.fromisoformat(values[name])
        if values["business_date"]:
            values["business_date"] = date.fromisoformat(values["business_date"])
        return cls(**values, _connection=connection)

    @property
    def not_needed(self) -> bool:
        """It was skipped because there was nothing to do. That is no failure."""
        return self.status == "skipped" and self.reason == "not_needed"

    def refresh(self) -> Execution:
        return self._ask("GET", "")

    def wait(self, timeout: float | None = None) -> Execution:
        """The execution once it has ended. On TimeoutError it goes on running.

        What holds it back meanwhile is logged at the level INFO, and named in that error.
        """
        give_up = time.monotonic() + (float("inf") if timeout is None else timeout)
        execution, pause, told = self, 0.05, None
        while execution.finished_at is None:
            if execution.blocked_by and execution.waits_for != told:
                told = execution.waits_for
                logger.info("%s #%d is queued. %s", self.task, self.id, told)
            left = give_up - time.monotonic()
            time.sleep(max(min(pause, left), 0))
            execution, pause = self.refresh(), min(pause * 1.5, _LONGEST_POLL_SECONDS)
            if left <= 0 and execution.finished_at is None:
                text = f"{self.task} #{self.id} is still {execution.status} after {timeout} s."
                raise TimeoutError(f"{text} {execution.waits_for or ''}".rstrip())
        return execution

    def log(self, attempt: int | None = None) -> str:
        """What it has printed so far, on both streams; by default in its latest attempt."""
        query: dict[str, int | None] = {"attempt": attempt, "after": 0}
        texts = []
        while True:
            page = self._connection.request("GET", f"executions/{self.id}/log", query=query)
            texts.append(page["text"])
            if not page["more"]:
                return "".join(texts)
            query = {"attempt": page["attempt"], "after": page["position"]}

    def stop(self, *, note: str = "") -> Execution:
        """Ask it to stop; `wait` tells when it has."""
        return self._ask("POST", "/stop", noted(note) or None)

    def resume(
        self,
        parameters: Mapping[str, object] | None = None,
        *,
        note: str = "",
        from_step: str | None = None,
    ) -> Execution:
        """A new execution that runs what this failed workflow left undone.

        With `from_step`, that step and all after it run again, even if the workflow succeeded.
        """
        body = {"parameters": dict(parameters or {}), **noted(note)}
        return self._ask("POST", "/resume", body | ({"from": from_step} if from_step else {}))

    def _ask(self, method: str, path: str, body: object = None) -> Execution:
        answer = self._connection.request(method, f"executions/{self.id}{path}", body)
        return self.from_answer(self._connection, answer)


def noted(note: str) -> dict[str, str]:
    """Dueline 0.1.0 refuses the key `note`, even if it is empty."""
    return {"note": note} if note else {}
