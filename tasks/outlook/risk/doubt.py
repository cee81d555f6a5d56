"""Whether a predicted miss is more than the ordinary variation of durations could make up.

Hours ahead, a prediction is off by minutes either way. To report each narrow miss at once would
wake someone on many nights that end in time. The doubt shrinks with the work that is left, so a
miss that stays is still reported before its deadline.
"""

from datetime import datetime

from tasks.outlook.estimates import Estimates
from tasks.outlook.prediction import DeadlineOutlook, Run

#: However much a task's durations vary, no more than this share of its time is doubted.
_MOST_DOUBTED = 0.1


def is_beyond_doubt(deadline: DeadlineOutlook, estimates: Estimates, now: datetime) -> bool:
    if deadline.failed or deadline.run is None or deadline.margin is None:
        return True
    # A workflow's time is that of its steps, which are on the path too.
    runs = (run for run in deadline.run.critical_path() if run.last_step is None)
    doubt = sum(
        _seconds_left(run, now) * min(estimates.spreads.get(run.task_id, 0), _MOST_DOUBTED)
        for run in runs
    )
    return -deadline.margin >= doubt


def _seconds_left(run: Run, now: datetime) -> float:
    if run.expected_start is None or run.expected_end is None:
        return 0
    return max((run.expected_end - max(run.expected_start, now)).total_seconds(), 0)
