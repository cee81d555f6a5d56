"""What a statement gives, on whichever database."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tasks.actions.maintains.statements import Statement

LEFT_OPEN = "The statements left a transaction open, and what it held was rolled back."


class StatementFailed(Exception):
    """With the database's own message."""

    #: Why the rollback left changes behind, if it did.
    kept = ""


@dataclass(frozen=True)
class Rows:
    columns: list[str]
    #: They must be read to their end before the next statement.
    rows: Iterable[Sequence[Any]]
    #: Negative if the statement is of a kind that changes no rows.
    changed: int

    @classmethod
    def of(cls, cursor: Any) -> "Rows":
        columns = [column[0] for column in cursor.description or []]
        return cls(columns, cursor, cursor.rowcount)


Execute = Callable[[Statement, Mapping[str, Any]], Rows]
