"""Dueline's side of the callback: asking an application for its maintains, and running one."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from dueline.action import Failure, Outcome
from dueline.context import Context
from dueline.host import ConnectionLost, Server
from dueline.maintains import MaintainInfo
from dueline.messages import Message, pack_context, unpack_answer
from dueline.transfer import Abandoned, Broken, Transfer

LIST_SECONDS = 10
#: The application sends a line every second, so this much silence is a lost connection.
SILENCE_SECONDS = 60
#: For the application to take a stop, and as long again for its TERM, its KILL and its answer.
STOP_SECONDS = 10
#: A result of the largest size, with every byte escaped.
MAX_LINE_CHARACTERS = 40 * 1024 * 1024

_MALFORMED = (ValueError, TypeError, KeyError, RecursionError)
_REFUSALS = {
    401: "it refused the token",
    404: "the URL does not lead to dueline.callback.urls, or the application has no token set",
}


def list_maintains(server: Server) -> list[MaintainInfo]:
    """The application's public maintains. A Failure says why they cannot be had."""
    try:
        with _request(server, "GET", "maintains", _after(LIST_SECONDS)) as transfer:
            if transfer.response().status_code != 200:
                raise Failure(_refusal(server, transfer)[0])
            listing = next(_messages(transfer))["maintains"]
            return [MaintainInfo.from_json(each, "remote") for each in listing]
    except Abandoned:
        raise Failure(f"{server.name} did not answer within {LIST_SECONDS} s.") from None
    except Broken as error:
        raise Failure(f"Cannot reach {server.name}: {error}.") from None
    except (*_MALFORMED, StopIteration):
        raise Failure(f"The URL of {server.name} does not answer as a callback does.") from None


def run_remotely(server: Server, name: str, context: Context) -> Outcome:
    call = _call_id(name, context)
    body = {"call": call, "maintain": name, "context": pack_context(context)}
    transfer = _request(server, "POST", "run", _Stopper(server, call, context), json=body)
    try:
        with transfer:
            if transfer.response().status_code != 200:
                reason, is_certain = _refusal(server, transfer)
                raise Failure(reason) if is_certain else ConnectionLost(reason)
            for message in _messages(transfer):
                if "outcome" in message:
                    return unpack_answer(message, context)
                for stream in ("stdout", "stderr"):
                    if stream in message:
                        context.output.write(str(message[stream]), stream)
            cause = "the answer ended early"
    except Abandoned:
        cause = "it did not confirm that the maintain was ended"
    except Broken as error:
        cause = str(error)
    except _MALFORMED:
        raise Failure(f"The URL of {server.name} does not answer as a callback does.") from None
    if not transfer.was_sent:
        raise Failure(f"Cannot reach {server.name}: {cause}.")
    raise ConnectionLost(f"The connection to {server.name} was lost: {cause}.")


class _Stopper:
    """On a timeout or Stop, tells the application and gives it a while to answer."""

    def __init__(self, server: Server, call: str, context: Context) -> None:
        self._server, self._call, self._context = server, call, context
        self._is_overdue: Callable[[], bool] | None = None

    def __call__(self) -> bool:
        if self._is_overdue is None and self._context.interrupted():
            body, patience = {"call": self._call}, _after(STOP_SECONDS)
            # Should this not arrive, the application ends the maintain when the connection goes.
            with (
                suppress(Abandoned, Broken),
                _request(self._server, "POST", "stop", patience, json=body) as transfer,
            ):
                transfer.response()
            self._is_overdue = _after(STOP_SECONDS)
        return self._is_overdue is not None and self._is_overdue()


def _call_id(name: str, context: Context) -> str:
    """The due time tells apart equal execution ids from two instances, or after a restore."""
    attempt = [context.task, context.execution, context.attempt, context.due_at, context.report]
    return hashlib.sha256(json.dumps([name, *attempt], default=str).encode()).hexdigest()


def _after(seconds: float) -> Callable[[], bool]:
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() > deadline


def _request(
    server: Server, method: str, path: str, interrupted: Callable[[], bool], **body: Any
) -> Transfer:
    if not server.token.isprintable():
        # httpx would quote the header in its own error.
        raise Failure(f"The token of {server.name} has a line break or a control character.")
    return Transfer(
        method,
        f"{server.url.rstrip('/')}/{path}",
        interrupted,
        server.certificate,
        SILENCE_SECONDS,
        headers={"Authorization": f"Bearer {server.token}".strip().encode()},
        **body,
    )


def _messages(transfer: Transfer) -> Iterator[Message]:
    pending: list[str] = []
    size = 0
    for text in transfer.text():
        *ends, rest = text.split("\n")
        for end in ends:
            yield json.loads("".join([*pending, end]))
            pending, size = [], 0
        pending.append(rest)
        size += len(rest)
        if size > MAX_LINE_CHARACTERS:
            raise ValueError("a line is too long")


def _refusal(server: Server, transfer: Transfer) -> tuple[str, bool]:
    """Why the call was not answered, and whether it is certain that nothing ran."""
    status = transfer.response().status_code
    reason = _REFUSALS.get(status, "")
    with suppress(*_MALFORMED, StopIteration, Broken):
        reason = str(next(_messages(transfer))["error"])[:1000]
    sentence = f"{server.name} answered with status {status}{': ' if reason else ''}{reason}."
    # 409 is a call that was started before. A gateway's 502 and 504 can come mid-run.
    return sentence, status not in (409, 502, 504)
