"""Where work writes what it prints."""

from typing import Literal, Protocol, runtime_checkable

Stream = Literal["stdout", "stderr"]


class Output(Protocol):
    def write(self, data: bytes | str, stream: Stream = "stdout") -> None:
        """Add to the output. Bytes are read as UTF-8, and may end inside a character."""

    def text(self, stream: Stream | None = None) -> str:
        """What was written to one stream, or to both, as far as it is kept."""


@runtime_checkable
class _PartlyKept(Protocol):
    """An attempt's output, whose middle is dropped when it is long."""

    def has_seen(self, text: str) -> bool: ...

    def length(self, stream: Stream) -> int: ...


def contains(output: Output, text: str) -> bool:
    """Whether a stream holds the text: anywhere, if a condition's `texts_sought` named it."""
    if isinstance(output, _PartlyKept) and output.has_seen(text):
        return True
    # Stream by stream, so that a line on one cannot cut a text on the other in two.
    return text in output.text("stdout") or text in output.text("stderr")


def is_whole(output: Output, stream: Stream) -> bool:
    """Whether `text` gives all that was written to the stream."""
    return not isinstance(output, _PartlyKept) or output.length(stream) == len(output.text(stream))


class MemoryOutput:
    """Output that is only wanted as a value, such as the answer of a probe."""

    def __init__(self) -> None:
        self._pieces: list[tuple[Stream, bytes]] = []

    def write(self, data: bytes | str, stream: Stream = "stdout") -> None:
        self._pieces.append(
            (stream, data.encode(errors="replace") if isinstance(data, str) else data)
        )

    def text(self, stream: Stream | None = None) -> str:
        return self.data(stream).decode(errors="replace")

    def data(self, stream: Stream | None = None) -> bytes:
        return b"".join(data for source, data in self._pieces if stream in (None, source))
