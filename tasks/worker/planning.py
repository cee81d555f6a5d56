"""The planner's pass, timed so that little is left to do when a due time comes."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta

from django.utils import timezone

from tasks.engine.controls import ticks
from tasks.worker.writer import Writer

#: How long before a due time its runs are drafted. The thread then sleeps until they are due.
LEAD = timedelta(seconds=0.25)


def plan_on_time(writer: Writer, is_stopping: Callable[[], bool]) -> datetime | None:
    """Plan what is due, and what will be within `LEAD`. Returns when to call this again."""
    earliest = ticks.plan(transaction=writer.transaction)
    if earliest and earliest - timezone.now() <= LEAD:
        writer.expect_due_time()
        foresight = ticks.foresee(earliest)
        # No longer than `LEAD`, since the clock may have gone back meanwhile.
        time.sleep(max(min(earliest - timezone.now(), LEAD).total_seconds(), 0))
        if is_stopping():
            return None
        earliest = ticks.plan(foresight, writer.transaction)
    return earliest and earliest - LEAD
