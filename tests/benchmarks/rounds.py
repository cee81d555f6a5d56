"""Has a contender run jobs at their due times, and reads their lag from the journal."""

import math
import time
from contextlib import contextmanager
from typing import NamedTuple

from tests.benchmarks.bench import say
from tests.benchmarks.jobs import SLOTS, Journal

#: Run before anything is timed, so that every thread, child and connection exists.
WARM_UPS = 2 * SLOTS
#: The least time between the warm-up and the first due time.
CALM = 1
TRIES = 3


class Outcome(NamedTuple):
    contender: object
    #: What the offsets count from.
    origin: int
    lags: list[float]
    lost: int
    repeated: int


class Round:
    """`offsets` has a job's due time, in whole seconds, for each job."""

    def __init__(self, new_contender, offsets):
        self._new_contender, self._offsets = new_contender, offsets
        self._lead = None

    @contextmanager
    def played(self):
        """Gives the outcome while the contender still runs.

        Due times are stored before the contender starts, so how long that takes must be guessed.
        A round in which it was not ready in time is thrown away.
        """
        for _ in range(TRIES):
            with self._new_contender() as contender:
                if outcome := self._play(contender):
                    yield outcome
                    return
            say("  It was not ready in time, and starts again.")
        raise TimeoutError(f"The contender was not ready in time in {TRIES} tries.")

    def _play(self, contender):
        count, began = len(self._offsets), time.time()
        origin = math.ceil(began + CALM + (self._lead or contender.seconds_to_start(count)))
        warm_up, journal = (Journal(contender.folder / name) for name in ("warm-up", "timed"))
        contender.store(
            [warm_up.job(number, int(began)) for number in range(WARM_UPS)]
            + [journal.job(number, origin + offset) for number, offset in enumerate(self._offsets)]
        )
        contender.start()
        assert warm_up.wait_for(WARM_UPS, patience=180), "the contender did not start"
        self._lead = 1.25 * (time.time() - began) + 0.5
        if time.time() > origin - CALM:
            return None
        time.sleep(origin + max(self._offsets) - time.time())
        journal.wait_for(count)
        starts = journal.starts()
        contender.confirm(WARM_UPS + len(starts))
        lags = [moment - origin - self._offsets[number] for number, moment in starts.items()]
        return Outcome(contender, origin, lags, count - len(starts), len(journal) - len(starts))
