"""The program that maintains run in, one call at a time. dueline.process is its other end.

Each call brings its own pipes for stdout and stderr, so nothing that one call leaves behind can
write into the output of the next.
"""

from __future__ import annotations

import json
import logging
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pkgutil import resolve_name
from types import TracebackType
from typing import TYPE_CHECKING, NoReturn

from dueline.action import Failure, Outcome
from dueline.context import Context
from dueline.messages import Message, pack_answer, unpack_context
from dueline.output import MemoryOutput, Stream

if TYPE_CHECKING:
    from django.db.backends.base.base import BaseDatabaseWrapper

MAX_WARNINGS = 100
MAX_MESSAGE_CHARACTERS = 10_000

_is_busy = False


class _PrintedOutput(MemoryOutput):
    def write(self, data: bytes | str, stream: Stream = "stdout") -> None:
        encoded = data.encode(errors="replace") if isinstance(data, str) else data
        (sys.stdout if stream == "stdout" else sys.stderr).buffer.write(encoded)


class _CallContext(Context):
    #: Why the datasource may not be used. A maintain that needs none runs all the same.
    refusal = ""

    @property
    def connection(self) -> BaseDatabaseWrapper:
        if self.refusal:
            raise Failure(self.refusal)
        return super().connection


class _Terminated(SystemExit):
    """As a SystemExit, it runs `finally` blocks and makes psycopg cancel a running query."""


def _terminate(*_: object) -> NoReturn:
    raise _Terminated(128 + signal.SIGTERM)


def main() -> None:
    # Started with sudo, it may be in a directory that its user cannot read, and so not return to.
    if not os.access(".", os.R_OK | os.X_OK):
        os.chdir("/")
    channel = socket.socket(fileno=int(sys.argv[1]))
    channel.set_inheritable(False)
    threading.Thread(target=_end_with_parent, args=[os.dup(0)], daemon=True).start()
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    lines = channel.makefile("rb")
    setup = json.loads(lines.readline())
    failure = _set_up(setup)
    channel.sendall(b"\n")
    own_id = os.getpid()
    while pipes := socket.recv_fds(channel, 1, 2)[1]:
        for standard, pipe in enumerate(pipes, start=1):
            os.dup2(pipe, standard)
            os.close(pipe)
        request = json.loads(lines.readline())
        answer = pack_answer(Outcome("error", failure)) if failure else _serve(request)
        if os.getpid() != own_id:
            # A maintain forked, and both sides returned. Only one may answer.
            break
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)
        channel.sendall(json.dumps(answer).encode() + b"\n")
    # A thread that a maintain left running would hold up an ordinary exit.
    os._exit(0)


def _end_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    if _is_busy:
        os.killpg(0, signal.SIGKILL)


def _set_up(setup: Message) -> str:
    try:
        resolve_name(setup["function"])(**setup["arguments"])
    except Exception as error:
        return f"The maintain's process could not be set up. {_sentence(error)}"
    root = logging.getLogger()
    if not any(getattr(each, "stream", None) in (sys.stdout, sys.stderr) for each in root.handlers):
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
        root.addHandler(handler)
    root.setLevel(min(root.level, logging.INFO))
    return ""


def _serve(request: Message) -> Message:
    global _is_busy
    context = unpack_context(request["context"], _CallContext)
    assert isinstance(context, _CallContext)
    context.output, context.refusal = _PrintedOutput(), request.get("refusal", "")
    environment, directory = dict(os.environ), os.open(".", os.O_RDONLY)
    streams, threads = (sys.stdout, sys.stderr), threading.active_count()
    os.environ.update(request.get("environment", {}))
    signal.signal(signal.SIGTERM, _terminate)
    _is_busy = True
    outcome = _call(request, context)
    _is_busy = False
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # After an error the process may be in any state, so it is not used again.
    reusable = (
        outcome.status != "error"
        and threading.active_count() <= threads
        and (sys.stdout, sys.stderr) == streams
        and not any(stream.closed for stream in streams)
        and not _has_children()
    )
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    os.environ.clear()
    os.environ.update(environment)
    os.fchdir(directory)
    os.close(directory)
    warnings = [_short(warning) for warning in context.warnings[:MAX_WARNINGS]]
    return pack_answer(outcome, warnings, context.outputs) | {"reusable": reusable}


def _call(request: Message, context: Context) -> Outcome:
    try:
        with _connections(context.database, request.get("database")):
            outcome: Outcome = resolve_name(request["function"])(context, **request["arguments"])
            return outcome
    except Failure as failure:
        return Outcome("error", _short(str(failure)))
    except _Terminated:
        os._exit(128 + signal.SIGTERM)
    except SystemExit as ending:
        return Outcome("error", _short(f"The maintain called exit({ending.code!r})."))
    except BaseException as error:
        with suppress(Exception):
            traceback.print_exception(error.with_traceback(_own_frames_dropped(error)))
        return Outcome("error", _sentence(error))


@contextmanager
def _connections(alias: str, database: Message | None) -> Iterator[None]:
    """Close them after the call. A database that came with the call has the alias until then."""
    from django.db import connections

    usual = connections.settings

    def switch_to(settings: Message) -> None:
        connections.settings = settings
        with suppress(AttributeError):
            del connections[alias]

    if database:
        switch_to(connections.configure_settings(usual | {alias: database}))
    try:
        yield
    finally:
        connections.close_all()
        if database:
            switch_to(usual)


def _own_frames_dropped(error: BaseException) -> TracebackType | None:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") in ("dueline", "importlib"):
        frames = frames.tb_next
    return frames


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _sentence(error: BaseException) -> str:
    return _short(f"{type(error).__name__}: {error}".removesuffix(": "))


def _short(text: str) -> str:
    return text[:MAX_MESSAGE_CHARACTERS].encode(errors="replace").decode()


if __name__ == "__main__":
    main()
