"""A database connection for the quick look-up of a running attempt.

Django gives each thread its own and keeps it open. With a thread for each attempt, a few hundred
of them would take all that PostgreSQL has.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from django.db import Error, connection

from servers.outages import patiently

Value = TypeVar("Value")

_BORROWED_AT_ONCE = 4
_LINGER_SECONDS = 1.0
_turns = threading.Semaphore(_BORROWED_AT_ONCE)


@contextmanager
def borrowed_connection() -> Iterator[None]:
    """Connect for the block, which must be quick, since other threads wait for their turn.

    A thread that already has a connection keeps it.
    """
    if connection.connection is not None:
        yield
        return
    with _turns:
        try:
            connection.ensure_connection()
            yield
        finally:
            connection.close()


def look_up(query: Callable[[], Value], interrupted: Callable[[], bool]) -> Value:
    """Ask on a borrowed connection, again and again while the database is away.

    So a restart of the database fails no attempt. A thread with a connection of its own asks once.
    """
    if connection.connection is not None:
        return query()
    return patiently(borrowed_connection()(query), interrupted)


class Clerk:
    """Makes other threads' queries on one borrowed connection, for as long as they keep coming.

    For work that writes a thousand times in a row, where connecting would cost more than writing.
    """

    def __init__(self) -> None:
        self._inbox: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self._lock = threading.Lock()
        self._is_at_work = False

    def ask(self, query: Callable[[], Value]) -> Value:
        if connection.connection is not None:
            return query()
        answer: Future[Value] = Future()
        with self._lock:
            self._inbox.put((query, answer))
            if not self._is_at_work:
                threading.Thread(target=self._work, name="clerk", daemon=True).start()
                self._is_at_work = True
        return answer.result()

    def _work(self) -> None:
        with _turns:
            while order := self._next_order():
                query, answer = order
                try:
                    answer.set_result(query())
                except BaseException as error:
                    answer.set_exception(error)
                    # The connection may be broken, or lead to a database that is read-only now.
                    with suppress(Error):
                        connection.close()
            connection.close()

    def _next_order(self) -> tuple[Callable[[], Any], Future[Any]] | None:
        with suppress(Empty):
            return self._inbox.get(timeout=_LINGER_SECONDS)
        with self._lock:
            self._is_at_work = not self._inbox.empty()
            return self._inbox.get() if self._is_at_work else None
