"""Decides when results may wait for more, so that a burst's starts get the processor first.

The risk is that an execution counts as running until its result is stored, and so could make its
task's next due time skip. So nothing gathers around a due time.
"""

from math import inf

#: It is a burst while at least so many attempts end between two rounds of the writer.
BURST = 50
#: In seconds: how long results gather at most, and for how long a due time rules that out.
LONGEST = 1.5
PAUSE = 0.5


class Gathering:
    """All times are readings of `time.monotonic()`."""

    def __init__(self) -> None:
        self._count = 0
        self._began_at = inf
        self._paused_until = -inf

    def goes_on(self, results: int, now: float) -> bool:
        """Whether the writer may leave out this round. If not, it must store all `results`."""
        is_burst = results - self._count >= BURST
        if is_burst and self._paused_until <= now < self._began_at + LONGEST:
            self._count, self._began_at = results, min(self._began_at, now)
            return True
        self._count, self._began_at = 0, inf
        return False

    def expect_due_time(self, now: float) -> None:
        self._paused_until = now + PAUSE
