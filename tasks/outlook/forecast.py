"""What the simulator expects in a span of time, by task, for the tasks that a reader may view."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from tasks.db.snapshot import snapshot
from tasks.models import Reason
from tasks.outlook.prediction import Omitted, Run
from tasks.outlook.simulator import predict

#: A task with more runs than this is drawn as bands.
_MOST_BARS = 50
#: Runs of such a task that are closer than this part of the span share a band.
_BAND_GAP = 1 / 48
#: Likewise for spells with too few slots.
_SHORTAGE_GAP = 1 / 200
#: A shorter wait for a slot is no shortage. Thousands of quick tasks due together make such waits.
_SHORTEST_SHORTAGE = timedelta(seconds=1)
#: Skips that someone has asked for. They are left out, like the times when nothing is due.
_CHOSEN = (Reason.PAUSED, Reason.INACTIVE, Reason.HOLIDAY, Reason.NOT_NEEDED)


class Span(NamedTuple):
    start: datetime
    end: datetime


class Shortage(NamedTuple):
    span: Span
    #: The most runs that wait for a slot at once.
    most: int


class Forecast:
    """Every task is simulated, since each takes slots. Only the `visible` ones are told of."""

    def __init__(self, visible: Collection[int], span: Span, now: datetime) -> None:
        self.span = span = Span(span.start.astimezone(UTC), span.end.astimezone(UTC))
        with snapshot():
            self.prediction = predict(now, span.end, since=max(span.start, now))
        self._visible = visible
        self.runs: dict[int, list[Run]] = defaultdict(list)
        for run in self.prediction.runs:
            if run.task_id in visible and self._is_coming(run):
                self.runs[run.task_id].append(run)
        left_out = self.prediction.left_out
        self._thinned = {each.task_id: each for each in left_out if each.code == Omitted.FREQUENT}
        cuts = [each.since for each in left_out if each.code == Omitted.TOO_MANY_RUNS]
        #: From when on nothing was simulated, if that is within the span.
        self.cut_at = min((since for since in cuts if since < span.end), default=None)

    def is_frequent(self, task_id: int) -> bool:
        return task_id in self._thinned or len(self.runs.get(task_id, ())) > _MOST_BARS

    @property
    def has_thinned(self) -> bool:
        return any(task_id in self.runs for task_id in self._thinned)

    def bands(self, task_id: int) -> list[Span]:
        """When a frequent task runs."""
        spans = []
        thinned = self._thinned.get(task_id)
        for run in self.runs.get(task_id, ()):
            if start := run.expected_start:
                end = run.expected_end or self.span.end
                if thinned and thinned.stretch and run.due_at >= thinned.since:
                    # This run stands for the due times of its stretch, which were not played.
                    end = max(end, start + thinned.stretch)
                spans.append(Span(start, end))
        return _merged(spans, self._length * _BAND_GAP)

    def shortages(self) -> list[Shortage]:
        changes: dict[datetime, int] = defaultdict(int)
        for wait in self.prediction.slot_waits:
            since, until = max(wait.since, self.span.start), min(wait.until, self.span.end)
            if wait.task_id in self._visible and until - since >= _SHORTEST_SHORTAGE:
                changes[since] += 1
                changes[until] -= 1
        found: list[Shortage] = []
        waiting = 0
        for start, end in pairwise(sorted(changes)):
            if most := (waiting := waiting + changes[start]):
                if found and start - found[-1].span.end < self._length * _SHORTAGE_GAP:
                    earlier = found.pop()
                    start, most = earlier.span.start, max(most, earlier.most)
                found.append(Shortage(Span(start, end), most))
        return found

    @property
    def _length(self) -> timedelta:
        return self.span.end - self.span.start

    def _is_coming(self, run: Run) -> bool:
        is_over = run.finished_at is not None and not run.is_assumed_rerun
        ends_before = run.expected_end is not None and run.expected_end < self.span.start
        return not (is_over or ends_before or run.reason in _CHOSEN) and run.due_at < self.span.end


def _merged(spans: Iterable[Span], gap: timedelta) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start - joined[-1].end < gap:
            earlier = joined.pop()
            start, end = earlier.start, max(end, earlier.end)
        joined.append(Span(start, end))
    return joined
