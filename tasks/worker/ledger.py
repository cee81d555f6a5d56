"""The ledger of a running attempt, in the database."""

from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

from dueline import Failure
from dueline.ledger import Facts
from servers.borrowing import Clerk
from servers.outages import patiently
from tasks.engine.controls import ledgers
from tasks.runtime.spec import ClaimedAttempt

Value = TypeVar("Value")

_GIVEN_UP = "It could not go on, since its worker had been given up for dead."
_clerk = Clerk()


class StoredLedger:
    """A `dueline.ledger.Ledger`. It waits for a database that is away, until it is interrupted."""

    def __init__(
        self, attempt: ClaimedAttempt, worker_id: int, interrupted: Callable[[], bool]
    ) -> None:
        self._attempt, self._worker_id, self._interrupted = attempt, worker_id, interrupted

    def read(self, prefix: str = "") -> dict[str, Facts]:
        return self._patiently(lambda: ledgers.read(self._attempt, prefix))

    def write(self, changes: Mapping[str, Facts | None], lasting: Collection[str] = ()) -> None:
        owner = (self._attempt, self._worker_id)
        if not self._patiently(lambda: ledgers.write(*owner, changes, lasting)):
            raise Failure(_GIVEN_UP)

    def claim(self, key: str) -> bool:
        is_held = self._patiently(lambda: ledgers.claim(self._attempt, self._worker_id, key))
        if is_held is None:
            raise Failure(_GIVEN_UP)
        return is_held

    def _patiently(self, query: Callable[[], Value]) -> Value:
        return patiently(lambda: _clerk.ask(query), self._interrupted)
