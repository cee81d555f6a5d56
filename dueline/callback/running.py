"""One call's answer: lines of JSON with its output, signs of life, and last its outcome."""

import codecs
import json
import time
from collections.abc import AsyncIterator, Generator
from contextlib import closing, suppress

from asgiref.sync import sync_to_async

from dueline.action import Failure, Outcome
from dueline.callback.application import start_process
from dueline.callback.ledger import Entry
from dueline.messages import Message, pack_answer

HEARTBEAT_SECONDS = 1

Lines = Generator[bytes, None, None]

_Decoder = codecs.getincrementaldecoder("utf-8")


def line(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"


def lines(request: Message, entry: Entry) -> Lines:
    """The server closes this when Dueline's connection goes, and that ends the maintain."""
    answer = pack_answer(Outcome("error", "The maintain was ended before it was done."))
    try:
        if not entry.should_stop():
            answer = (yield from _run(request, entry)) or answer
    except Failure as failure:
        answer = pack_answer(Outcome("error", f"The application cannot run it: {failure}."))
    finally:
        # A full disk must not hide the outcome. A repeated call is still refused.
        with suppress(OSError):
            entry.record(answer)
    yield line(answer)


async def without_blocking(source: Lines) -> AsyncIterator[bytes]:
    """Under ASGI, Django would read a plain generator to its end before it sent a byte."""

    def step() -> bytes:
        return next(source, b"")

    try:
        while piece := await sync_to_async(step)():
            yield piece
    finally:
        await sync_to_async(source.close)()


def _run(request: Message, entry: Entry) -> Generator[bytes, None, Message | None]:
    decoders = {stream: _Decoder(errors="replace") for stream in ("stdout", "stderr")}
    process = start_process()
    beat = 0.0
    try:
        with closing(process.call(request)) as pieces:
            for piece in pieces:
                if piece:
                    yield line({piece[0]: decoders[piece[0]].decode(piece[1])})
                if time.monotonic() - beat > HEARTBEAT_SECONDS:
                    beat = time.monotonic()
                    yield line({})
                if entry.should_stop():
                    return None
        return process.answer
    finally:
        if process.answer is None or not process.is_alive:
            process.end()
        process.close()
