"""Tells when Dueline's own database is away, and lets an attempt wait for it."""

import time
from collections.abc import Callable
from typing import TypeVar

from django.db import Error, InterfaceError, OperationalError

from dueline import Failure

Value = TypeVar("Value")

_READ_ONLY_SQLSTATE = "25006"
_PAUSE_SECONDS = 0.5


def is_outage(error: Exception) -> bool:
    """Whether the database takes nothing for now, as opposed to refusing this one statement."""
    is_read_only = getattr(error.__cause__, "sqlstate", None) == _READ_ONLY_SQLSTATE
    return is_read_only or isinstance(error, OperationalError | InterfaceError)


def patiently(query: Callable[[], Value], interrupted: Callable[[], bool]) -> Value:
    """Repeat the query during an outage. It must connect anew each time."""
    while True:
        try:
            return query()
        except Error as error:
            if not is_outage(error):
                raise
        if interrupted():
            raise Failure("It could not go on, since the database was away.")
        time.sleep(_PAUSE_SECONDS)
