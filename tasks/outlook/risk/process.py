"""The process in which a worker simulates.

In a thread, a simulation would hold the interpreter's lock, and each step of a start would wait for
it. This process only reads, runs at a low priority, and ends when its worker closes the socket.
"""

import os
import socket
import subprocess
import sys
import traceback
from contextlib import suppress
from datetime import datetime
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

import django
from django.db import OperationalError, connection

from servers.environment import starting_environment

if TYPE_CHECKING:
    from tasks.engine.controls.risks import Foreseen

#: A simulation takes about a second, so one that takes this long is stuck.
_PATIENCE_SECONDS = 120
_NICENESS = 5


class Simulating:
    """The worker's end. It starts the process when first asked, and again after any trouble."""

    def __init__(self) -> None:
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None

    def _channel(self) -> Connection:
        if self._child and self._child[0].poll() is not None:
            self.close()
        if self._child is None:
            near, far = socket.socketpair()
            with near, far:
                process = subprocess.Popen(
                    # With -P, no folder in the worker's directory is taken for Dueline's `tasks`.
                    [sys.executable, "-P", "-m", __name__, str(far.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[far.fileno()],
                    env=starting_environment(),
                    # A Ctrl-C is for the worker, which then drains.
                    start_new_session=True,
                )
                self._child = process, Connection(near.detach())
        return self._child[1]

    def foresee(self, now: datetime) -> "list[Foreseen]":
        channel = self._channel()
        try:
            channel.send(now)
            if not channel.poll(_PATIENCE_SECONDS):
                raise TimeoutError(f"The simulation did not end within {_PATIENCE_SECONDS} s.")
            answer: list[Foreseen] | Exception = channel.recv()
        except (OSError, EOFError):
            self.close()
            raise
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child[0].kill()
            child[0].wait()
            child[1].close()


def _serve(channel: Connection) -> None:
    os.nice(_NICENESS)
    django.setup()
    from servers.outages import is_outage
    from tasks.outlook.risk.foresight import foresee

    while True:
        now = channel.recv()
        answer: list[Foreseen] | Exception
        try:
            answer = foresee(now)
        except Exception as error:
            told = OperationalError(str(error)), RuntimeError(traceback.format_exc())
            answer = told[0] if is_outage(error) else told[1]
        connection.close()
        channel.send(answer)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
