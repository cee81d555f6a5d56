"""The client's operator actions. Each answers with a `Receipt`, and repeating one is harmless."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import quote

from dueline.client_errors import Invalid
from dueline.client_receipt import Receipt

if TYPE_CHECKING:
    from dueline.client_connection import Connection

#: A business date, which as text is like 2027-01-31.
Date: TypeAlias = datetime.date | str


class Actions:
    _connection: Connection

    def note(self, execution_id: int, text: str, *, dry_run: bool = False) -> Receipt:
        """Leave a note for the next shift."""
        return self._act(f"executions/{execution_id:d}/note", note=text, dry_run=dry_run)

    def hold(
        self, name: str, date: Date | None = None, *, note: str = "", dry_run: bool = False
    ) -> Receipt:
        """Make its executions wait, on one business date or on all."""
        return self._act(f"{task_path(name)}/hold", date=date, note=note, dry_run=dry_run)

    def release(
        self, name: str, date: Date | None = None, *, note: str = "", dry_run: bool = False
    ) -> Receipt:
        """Release one business date, or end all of its holds."""
        return self._act(f"{task_path(name)}/release", date=date, note=note, dry_run=dry_run)

    def skip(self, name: str, date: Date, *, note: str = "", dry_run: bool = False) -> Receipt:
        """Declare it not needed on this business date."""
        return self._act(f"{task_path(name)}/skip", date=date, note=note, dry_run=dry_run)

    def unskip(self, name: str, date: Date, *, note: str = "", dry_run: bool = False) -> Receipt:
        """Take back the skip of this business date."""
        return self._act(f"{task_path(name)}/unskip", date=date, note=note, dry_run=dry_run)

    def force(self, execution_id: int, *, note: str = "", dry_run: bool = False) -> Receipt:
        """Take a queued execution past its waits, its hold and its pre-conditions."""
        return self._act(f"executions/{execution_id:d}/force", note=note, dry_run=dry_run)

    def set_ok(
        self,
        execution_id: int,
        note: str,
        outputs: Mapping[str, object] | None = None,
        *,
        dry_run: bool = False,
    ) -> Receipt:
        """Count a failed, stopped or lost execution as a success."""
        path = f"executions/{execution_id:d}/set_ok"
        return self._act(path, note=note, outputs=dict(outputs or {}), dry_run=dry_run)

    def resume_from(
        self, execution_id: int, step: str, *, note: str = "", dry_run: bool = False
    ) -> Receipt:
        """Run that step of the workflow, and all after it, again."""
        path = f"executions/{execution_id:d}/resume"
        return self._act(path, note=note, dry_run=dry_run, **{"from": step})

    def rerun(
        self,
        name: str,
        date: Date,
        *,
        downstream: bool = False,
        note: str = "",
        dry_run: bool = False,
    ) -> Receipt:
        """Run it again for the date and, with `downstream`, then what waits for it."""
        path = f"{task_path(name)}/rerun"
        return self._act(path, date=date, downstream=downstream, note=note, dry_run=dry_run)

    def approval(self, execution_id: int) -> dict[str, Any]:
        """Where its approval stands. For an approver, `runs` says what it would run."""
        return dict(self._connection.request("GET", f"executions/{execution_id:d}/approval"))

    def approve(
        self,
        execution_id: int,
        *,
        fingerprint: str | None = None,
        note: str = "",
        dry_run: bool = False,
    ) -> Receipt:
        """With the `fingerprint` that `approval` gave, only if it would still run the same."""
        path = f"executions/{execution_id:d}/approve"
        return self._act(path, fingerprint=fingerprint, note=note, dry_run=dry_run)

    def reject(self, execution_id: int, *, note: str = "", dry_run: bool = False) -> Receipt:
        return self._act(f"executions/{execution_id:d}/reject", note=note, dry_run=dry_run)

    def acknowledge(
        self, execution_id: int, *, undo: bool = False, note: str = "", dry_run: bool = False
    ) -> Receipt:
        """Take it off the dashboard, or with `undo` put it back."""
        path = f"executions/{execution_id:d}/acknowledge"
        return self._act(path, undo=undo, note=note, dry_run=dry_run)

    def revert(self, name: str, to: int, *, note: str = "", dry_run: bool = False) -> Receipt:
        """Save the task's revision `to` as a new revision."""
        return self._act(f"{task_path(name)}/revert", to=to, note=note, dry_run=dry_run)

    def backfill(
        self,
        name: str,
        start: datetime.datetime | str,
        end: datetime.datetime | str,
        *,
        missing: bool = False,
        note: str = "",
        dry_run: bool = False,
    ) -> dict[str, Any]:
        """Queue the range's due times. It answers as its route does, and not with a receipt."""
        body = {"start": str(start), "end": str(end), "missing": missing, "note": note}
        answer: dict[str, Any] = self._connection.request(
            "POST", f"{task_path(name)}/backfill", body | {"dry_run": dry_run}
        )
        return answer

    def _act(self, path: str, **body: object) -> Receipt:
        given = {key: value for key, value in body.items() if value is not None}
        return Receipt.from_answer(self._connection, self._connection.request("POST", path, given))


def task_path(name: str) -> str:
    # A slash or a lone dot would turn the request into one for another route.
    if not name or "/" in name:
        message = "A task's name is not empty and has no slash."
        raise Invalid(message, fields={"name": message})
    return "tasks/" + quote(name, safe="").replace(".", "%2E")
