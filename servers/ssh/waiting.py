"""Waits before a command has started, in a form that its timeout or a Stop can interrupt."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar

from dueline import Failure
from servers.intervals import CHECK_SECONDS

Value = TypeVar("Value")
Interrupted = Callable[[], bool]


def never() -> bool:
    """A condition that never holds, for a wait that nothing interrupts."""
    return False


class NotStarted(Failure):
    """The wait was interrupted. It says nothing about the server."""

    def __init__(self) -> None:
        super().__init__("The command was not started.")


class Denied(Failure):
    """The server has answered no. The connection is sound, and a new one would do no better."""


def within(
    seconds: float,
    interrupted: Interrupted,
    step: Callable[[], Value],
    discard: Callable[[Value], object] = lambda _late: None,
) -> Value:
    """Run a step in a thread, since neither paramiko's waits nor a DNS lookup can be interrupted.

    An abandoned step goes on until its connection closes. `discard` gets its late result.
    """
    outcome: Future[Value] = Future()

    def run() -> None:
        try:
            outcome.set_result(step())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    give_up = time.monotonic() + seconds
    while not wait([outcome], CHECK_SECONDS).done:
        if interrupted() or time.monotonic() > give_up:
            outcome.add_done_callback(lambda late: late.exception() or discard(late.result()))
            raise NotStarted if interrupted() else TimeoutError
    return outcome.result()


@contextmanager
def turn(semaphore: threading.Semaphore, interrupted: Interrupted) -> Iterator[None]:
    while not semaphore.acquire(timeout=CHECK_SECONDS):
        if interrupted():
            raise NotStarted
    try:
        yield
    finally:
        semaphore.release()
