"""Which predictions are worth a warning, given the ordinary variation of durations.

Hours ahead, a prediction is off by minutes either way. To report each narrow miss at once would
wake someone on many nights that end in time, so it gets the benefit of the doubt. Just before the
deadline there is no time left to find out, and the doubt counts against it.
"""

from collections.abc import Collection, Iterator
from datetime import date, timedelta
from functools import cached_property

from tasks.outlook.estimates import Estimates
from tasks.outlook.prediction import Assumed, DeadlineOutlook, Prediction, Run, WhatIf
from tasks.outlook.simulator import predict

#: However much a task's durations vary, no more than this share of its time is doubted.
_MOST_DOUBTED = 0.1
#: From this long before a deadline, no miss is doubted, and a thin margin is a risk.
_LAST_CALL = timedelta(minutes=10)
#: A margin above this is never thin.
_THIN_SECONDS = 120


def is_suspect(deadline: DeadlineOutlook, prediction: Prediction) -> bool:
    """Whether it could be worth a warning at all. This reads nothing from the database."""
    if deadline.at <= prediction.now:
        return False
    if deadline.at_risk or deadline.run is None or deadline.margin is None:
        return deadline.at_risk
    is_to_come = deadline.is_met is None and deadline.run.succeeds
    is_near = deadline.at - prediction.now <= _LAST_CALL
    return is_to_come and is_near and 0 <= deadline.margin <= _THIN_SECONDS


class Doubt:
    def __init__(
        self, prediction: Prediction, dates: Collection[date], estimates: Estimates
    ) -> None:
        self._prediction, self._dates, self._estimates = prediction, dates, estimates
        self._now = prediction.now

    def calls_for_warning(self, suspect: DeadlineOutlook, is_raised: bool) -> bool:
        """A raised risk stays for as long as it is suspect, so that it does not flicker."""
        if is_raised or suspect.failed:
            return True
        if not suspect.at_risk:
            return (suspect.margin or 0) < sum(map(self._could_lose, self._work_left(suspect)))
        if suspect.at - self._now <= _LAST_CALL:
            return True
        gain = sum(map(self._could_gain, self._work_left(suspect)))
        if suspect.margin is not None and -suspect.margin < gain:
            return False
        return (suspect.task_id, suspect.date) not in self._met_if_quick

    @cached_property
    def _met_if_quick(self) -> set[tuple[int, date]]:
        """A few seconds can decide who gets a pool or a slot first, and so move the end far."""
        quick = [
            WhatIf(pk, -seconds)
            for pk in self._estimates.spreads
            if (seconds := self._spread(pk) * self._estimates.duration(pk).seconds)
        ]
        if not quick:
            return set()
        deadlines = predict(self._now, dates=self._dates, what_if=quick).deadlines
        return {(each.task_id, each.date) for each in deadlines if not each.at_risk}

    @cached_property
    def _overrunning(self) -> set[tuple[int | None, date | None]]:
        assumed = self._prediction.assumptions
        return {(each.task_id, each.date) for each in assumed if each.code == Assumed.OVERRUNNING}

    def _work_left(self, deadline: DeadlineOutlook) -> Iterator[Run]:
        for run in deadline.run.critical_path() if deadline.run else ():
            # A workflow's time is that of its steps, which are on the path too.
            if run.last_step is None and run.expected_end and run.expected_end >= self._now:
                yield run

    def _could_gain(self, run: Run) -> float:
        left = ((run.expected_end or self._now) - self._now).total_seconds()
        return min(_length(run) * self._spread(run.task_id), left)

    def _could_lose(self, run: Run) -> float:
        """A run that has passed its usual time may well need as much again as it is over."""
        seconds = _length(run) * self._spread(run.task_id)
        if (run.task_id, run.date) in self._overrunning:
            seconds += max(_length(run) - self._estimates.duration(run.task_id).seconds, 0)
        return seconds

    def _spread(self, task_id: int) -> float:
        return min(self._estimates.spreads.get(task_id, 0), _MOST_DOUBTED)


def _length(run: Run) -> float:
    if run.expected_start is None or run.expected_end is None:
        return 0
    return (run.expected_end - run.expected_start).total_seconds()
