"""Marks: the words that a script on a server puts between the bytes of a stream."""

from collections.abc import Callable

_OPENING = b"\x1e"


def say_function(token: str) -> str:
    """The shell function `say`, which prints its arguments as one mark."""
    return f"""say() {{ printf '\\036{token}%s\\n' "$*"; }}"""


class MarkReader:
    """Takes the marks of one token out of a stream, however it is split."""

    def __init__(
        self, token: str, on_data: Callable[[bytes], None], on_mark: Callable[[str], None]
    ) -> None:
        self._mark = _OPENING + token.encode()
        self._on_data, self._on_mark = on_data, on_mark
        self._held = b""

    def feed(self, data: bytes) -> None:
        data = self._held + data
        while (at := data.find(self._mark)) >= 0 and (end := data.find(b"\n", at)) >= 0:
            self._pass_on(data[:at])
            self._on_mark(data[at + len(self._mark) : end].decode(errors="replace"))
            data = data[end + 1 :]
        if at < 0:
            at = data.rfind(_OPENING, -len(self._mark))
            if at < 0 or not self._mark.startswith(data[at:]):
                at = len(data)
        self._pass_on(data[:at])
        self._held = data[at:]

    def flush(self) -> None:
        """Release what was held back because it might have been the start of a mark."""
        held, self._held = self._held, b""
        self._pass_on(held)

    def _pass_on(self, data: bytes) -> None:
        if data:
            self._on_data(data)
