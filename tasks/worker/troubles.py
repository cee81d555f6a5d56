"""Which parts of a worker are failing, for its log and for the health check."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from servers.outages import is_outage
from tasks.db.lock import drop_connection
from tasks.models.worker import HEARTBEAT, LEASE

logger = logging.getLogger(__name__)

#: A part counts as lastingly failing once every try has failed for this long.
PATIENCE_SECONDS = 2 * HEARTBEAT.total_seconds()
#: A part that has not been tried for this long, as in an idle Celery process, no longer counts as
#: failing.
_FORGET_SECONDS = 2 * LEASE.total_seconds()
_KINDS_LOGGED = 20


@dataclass
class _Streak:
    first_at: float
    last_at: float
    kinds: set[tuple[type, str]] = field(default_factory=set)


class Troubles:
    """The failure streak of each part of a worker. Each part reports from one thread at a time."""

    def __init__(self) -> None:
        self._streaks: dict[str, _Streak] = {}

    @contextmanager
    def contain(self, part: str) -> Iterator[None]:
        """Record whether the block succeeds, and swallow its error."""
        try:
            yield
        except Exception as error:
            self.note_failure(part, error)
        else:
            self.note_success(part)

    def note_failure(self, part: str, error: Exception) -> None:
        """Log each kind of error once in a streak, and make this thread connect anew."""
        now = time.monotonic()
        streak = self._streaks.setdefault(part, _Streak(now, now))
        streak.last_at = now
        # Compare errors without their numbers, since an id or a time would make each a new kind.
        kind = (type(error), re.sub(r"\d+", "", str(error).partition("\n")[0]))
        if kind not in streak.kinds and len(streak.kinds) < _KINDS_LOGGED:
            streak.kinds.add(kind)
            if is_outage(error):
                logger.warning("The %s waits for the database: %s", part, str(error).strip())
            else:
                logger.error("The %s failed, and will go on trying.", part, exc_info=error)
        drop_connection()

    def note_success(self, part: str) -> None:
        if self._streaks.pop(part, None):
            logger.info("The %s works again.", part)

    def is_failing(self, part: str) -> bool:
        return part in self._streaks

    def lasting(self) -> list[str]:
        """The parts that keep failing."""
        now = time.monotonic()
        return sorted(
            part
            for part, streak in self._streaks.copy().items()
            if streak.last_at - streak.first_at >= PATIENCE_SECONDS
            and now - streak.last_at < _FORGET_SECONDS
        )
