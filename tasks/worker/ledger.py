"""The ledger of a running attempt, in the database."""

import time
from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

from django.db import Error

from dueline import Failure
from dueline.ledger import Facts
from servers.borrowing import Clerk
from tasks.db.lock import is_outage
from tasks.engine.controls import ledgers
from tasks.runtime.spec import ClaimedAttempt

Value = TypeVar("Value")

_PAUSE_SECONDS = 0.5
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
        while True:
            try:
                return _clerk.ask(query)
            except Error as error:
                if not is_outage(error):
                    raise
            if self._interrupted():
                raise Failure("It could not go on, since the database was away.")
            time.sleep(_PAUSE_SECONDS)
