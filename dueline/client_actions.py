"""The client's operator actions. Each answers with a `Receipt`, and repeating one is harmless."""

from __future__ import annotations

import datetime
from typing import TYPE_CHECKING, TypeAlias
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

    def _act(self, path: str, **body: object) -> Receipt:
        given = {key: value for key, value in body.items() if value is not None}
        return Receipt.from_answer(self._connection, self._connection.request("POST", path, given))


def task_path(name: str) -> str:
    # A slash or a lone dot would turn the request into one for another route.
    if not name or "/" in name:
        message = "A task's name is not empty and has no slash."
        raise Invalid(message, fields={"name": message})
    return "tasks/" + quote(name, safe="").replace(".", "%2E")
