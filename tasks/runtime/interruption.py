"""Whether an attempt must end before its time, and why."""

import time
from math import inf

from servers.work import Ending
from tasks.models import Status


class Interruption:
    """Why an attempt must end early. Times are monotonic, so the wall clock moves no timeout."""

    def __init__(self, seconds_left: float | None) -> None:
        self._began = time.monotonic()
        self._deadline = inf if seconds_left is None else self._began + seconds_left
        self._stopped_at: float | None = None
        #: What the attempt ends as. Set once the work has been told that it is interrupted.
        self.status: str | None = None
        self.is_for_leaving = False

    @property
    def seconds_left(self) -> float | None:
        return None if self._deadline == inf else self._deadline - time.monotonic()

    @property
    def due_since(self) -> float:
        """When its timeout or a Stop came, or is to come."""
        return max(min(self._deadline, self._stopped_at or inf), self._began)

    def stop(self) -> None:
        self._stopped_at = self._stopped_at or time.monotonic()

    def check(self, has_lapsed: bool, must_make_way: bool) -> bool:
        """`has_lapsed`: another worker may repeat it. `must_make_way`: its worker is leaving."""
        if not self.status:
            if self._stopped_at:
                self.status = Status.STOPPED
            elif time.monotonic() >= self._deadline:
                self.status = Status.TIMEOUT
            elif has_lapsed:
                self.status = Status.LOST
            elif must_make_way:
                self.status, self.is_for_leaving = Status.LOST, True
        return bool(self.status)

    def go_by(self, ending: Ending) -> None:
        """The work's place knows whether it was interrupted. This worker may have looked late."""
        # Post-conditions get the time that was left when the work ended.
        self._deadline += max(time.time() - ending.at, 0)
        if ending.interruption != "stopped":
            self.status = ending.interruption
        else:
            # Whatever interrupts a worker, it asks the place to stop the work.
            self.status = self.status or Status.STOPPED

    def detail(self, timeout: int | None) -> str:
        if self.status == Status.TIMEOUT:
            return f"It did not end within its timeout of {timeout:,} s."
        if self.status == Status.STOPPED:
            return "Stopped, because its worker was shut down."
        if self.is_for_leaving:
            return "It was cut off as its worker left, so the outcome is unknown."
        return "It was ended, since its worker was gone or cut off from the database."
