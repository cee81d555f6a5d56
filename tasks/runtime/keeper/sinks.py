"""Where the keeper puts what a process prints: in the spool, or straight to its worker."""

from __future__ import annotations

from binascii import b2a_base64
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tasks.masking import Masker
from tasks.runtime.chunks import Chunk, Chunker
from tasks.runtime.keeper.journal import Facts
from tasks.runtime.keeper.segments import SegmentWriter

if TYPE_CHECKING:
    from dueline.output import Stream

#: A process must wait while its worker has not taken this many pieces of its output.
_PIECES_UNDER_WAY = 8
_SECRET_IN_OUTPUTS = "holds a secret. Outputs are stored and shown in the clear."


class Relay:
    """For a process that does not outlive its worker. The worker gets its output raw."""

    def __init__(self, tell: Callable[..., None]) -> None:
        self._tell = tell
        self._has_reader = True
        self.under_way = 0

    @property
    def is_full(self) -> bool:
        return self._has_reader and self.under_way >= _PIECES_UNDER_WAY

    def write(self, data: bytes, stream: Stream) -> None:
        if self._has_reader:
            self.under_way += 1
            self._tell("output", stream, b2a_base64(data).decode())

    def let_go(self) -> None:
        self._has_reader = False


class Recording:
    """For an attempt's work. Only masked text reaches the disk."""

    is_full = False

    def __init__(self, spool: Path, token: str, terms: Facts, tell: Callable[..., None]) -> None:
        self._spool, self._token, self._tell = spool, token, tell
        self._is_wanted: bool = terms["is_output_wanted"]
        self._chunker = Chunker(terms["secrets"], self._add)
        self._chunker.skip_to(terms["offset"])
        self._chunker.is_found = dict.fromkeys(terms["sought"], False)
        self._segments: SegmentWriter | None = None
        self._last: list[Chunk] | None = None
        self._trouble = ""
        self._was_open = self._is_announced = False

    def write(self, data: bytes, stream: Stream) -> None:
        self._chunker.write(data, stream)

    def tick(self) -> None:
        """Spool text that has waited for a whole tick. A short command so never needs a file."""
        if not self._is_announced:
            # The worker then knows of the start, whatever becomes of the journal.
            self._is_announced = True
            self._tell("running")
        if self._was_open:
            self._chunker.seal()
        self._was_open = self._chunker.has_open_chunk

    def close(self) -> Facts:
        """The facts of the output. They hold its last chunk if no file does, as on a full disk."""
        self._last = []
        self._chunker.flush()
        self._chunker.seal()
        return {
            "size": self._chunker.size,
            "lengths": self._chunker.lengths,
            "found": [text for text, is_found in self._chunker.is_found.items() if is_found],
            "last": self._last,
            "has_files": self._segments is not None,
            "trouble": self._trouble,
        }

    def without_secrets(self, ending: Facts) -> Facts:
        """The ending for the journal. An output that held a secret is refused."""
        if not self._chunker.secrets or not ending.keys() & {"file", "answer"}:
            return ending
        masker, safe = Masker(self._chunker.secrets), dict(ending)
        if (text := ending.get("file", "")) != masker.feed(text, final=True):
            safe |= {"file": "", "file_problem": f"It {_SECRET_IN_OUTPUTS}"}
        if answer := ending.get("answer"):
            outcome = answer["outcome"]
            texts = {name: _masked(outcome[name], masker) for name in ("detail", "result")}
            safe["answer"] = answer | {
                "outcome": outcome | texts,
                "warnings": _masked(answer["warnings"], masker),
            }
            for name, text in answer.get("outputs", {}).items():
                if (masked := _masked([name, text], masker)) != [name, text]:
                    problem = f"The output {masked[0]} {_SECRET_IN_OUTPUTS}"
                    safe["answer"] |= {"outputs": {}, "outputs_problem": problem}
        return safe

    def _add(self, chunk: Chunk) -> None:
        self._was_open = False
        if not self._is_wanted:
            return
        if self._segments is None:
            if self._last is not None:
                self._last.append(chunk)
                return
            self._segments = SegmentWriter(self._spool / self._token)
            self._tell("spooled")
        try:
            self._segments.add(chunk)
        except OSError as error:
            if self._last is not None:
                self._last.append(chunk)
            elif not self._trouble:
                # The work goes on: to end it halfway would do more harm than a gap in its output.
                self._trouble = str(error.strerror)
                self._tell("trouble", self._trouble)


def _masked(value: Any, masker: Masker) -> Any:
    if isinstance(value, list):
        return [_masked(each, masker) for each in value]
    return masker.feed(value, final=True) if isinstance(value, str) else value
