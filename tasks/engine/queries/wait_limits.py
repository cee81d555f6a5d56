"""Until when a queued execution will wait."""

from datetime import datetime

from tasks.engine.queue.gates.waits import Waits
from tasks.engine.waits import limits
from tasks.models import Execution


def gives_up_at(execution: Execution) -> datetime | None:
    """When its `wait_until` ends it, if that applies to it and its waits hold it back."""
    return limits.times_out_at(execution) if execution.blocked_by == Waits.name else None
