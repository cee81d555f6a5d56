"""Says in the output how far a transfer has got."""

import time

from dueline.output import Output

#: The first lines on a large file come this often. Later ones are rarer, to keep the output short.
INTERVAL_SECONDS = 2.0
_LONGEST_INTERVAL = 60.0


class Progress:
    """Of one file."""

    def __init__(self, output: Output, label: str, size: int) -> None:
        self._output, self._label, self._size = output, label, size
        self._began = time.monotonic()
        self._next_at = self._began + INTERVAL_SECONDS
        self.done = 0

    def advance(self, count: int) -> None:
        self.done += count
        if (now := time.monotonic()) > self._next_at:
            seconds = now - self._began
            self._next_at = now + min(max(seconds / 10, INTERVAL_SECONDS), _LONGEST_INTERVAL)
            share = 100 * self.done // max(self._size, 1)
            self._output.write(
                f"{self._label}: {share}%, {in_units(self.done)} of {in_units(self._size)},"
                f" {in_units(self.done / seconds)}/s\n"
            )


def in_units(size: float) -> str:
    for unit, factor in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= factor:
            return f"{size / factor:,.1f} {unit}"
    return f"{size:.0f} B"
