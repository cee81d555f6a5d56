"""Why a deadline is missed or at risk: the one thing on its critical path that costs the most."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from tasks.details import Detail, TaskRef, Wording
from tasks.models import Dependency, Execution, Reason, Status, Task, Wait
from tasks.models.status import LIVE, Purpose
from tasks.outlook import wordings
from tasks.outlook.estimates import Estimates, read_estimates
from tasks.outlook.phrases import about
from tasks.outlook.prediction import DeadlineOutlook, Prediction, Run, WhatIf

#: Gates whose wait is only the work before it.
_IN_ORDER = ("waits", "workflow")
#: Gates that a person opens. The path leads through them to the work before.
_BY_PEOPLE = ("hold", "approval")
#: Less than this is the ordinary time between two runs, and explains nothing.
_NOTICEABLE_SECONDS = 2


class Cause(NamedTuple):
    run: Run
    #: Empty if its task may not be named.
    sentence: Detail
    #: How much time it costs.
    seconds: float = 0


def _will_time_out(run: Run) -> bool:
    """Its own work, and not its wait or its steps."""
    is_own_work = run.expected_start is not None and run.last_step is None
    return is_own_work and run.outcome == Status.TIMEOUT and run.status in (None, *LIVE)


@dataclass
class Causes:
    prediction: Prediction
    #: The tasks that may be named.
    tasks: Mapping[int, Task]
    what_if: Collection[WhatIf] = ()
    _losses: dict[Run, list[Cause]] = field(default_factory=dict)

    def path_of(self, deadline: DeadlineOutlook) -> list[Run]:
        """If its task gets no run, the path to the undone work that would have launched it."""
        if deadline.run:
            return deadline.run.critical_path()
        seen: set[int] = set()
        level = {deadline.task_id}
        while level := {other for pk in level for other in self._launchers[pk]} - seen:
            seen |= level
            runs = [run for pk in sorted(level) for run in self._runs.get((pk, deadline.date), ())]
            if undone := [run for run in runs if not run.succeeds and run.reason != Reason.OVERLAP]:
                return undone[-1].critical_path()
            level -= {run.task_id for run in runs}
        return []

    def of(self, deadline: DeadlineOutlook) -> Cause | None:
        if not (path := self.path_of(deadline)):
            return None
        start, end = path[-1].expected_start or path[-1].finished_at, deadline.expected_end
        if start and end and start > end:
            # A rerun has replaced the run that missed it, and says nothing of why that did.
            return None
        supposed = {each.task_id: each for each in self.what_if}
        changed = [(run, supposed[run.task_id]) for run in path if run.task_id in supposed]
        changed = [(run, change) for run, change in changed if run.status in (None, *LIVE)]
        if doomed := next((run for run, change in changed if change.fails), None):
            return self._cause(doomed, wordings.WOULD_FAIL)
        if deadline.failed:
            return self._of_undone(deadline.failed)
        if deadline.expected_end is None:
            undone = (run for run in path if not run.succeeds and run.gate not in _IN_ORDER)
            return self._of_undone(next(chain(filter(_will_time_out, path), undone), path[-1]))
        longer = [
            self._cause(run, wordings.WOULD_TAKE_LONGER, change.seconds)
            for run, change in changed
            if change.seconds > 0
        ]
        for run in path:
            if run not in self._losses:
                self._losses[run] = list(self._losses_of(run))
        lost = [loss for run in path for loss in self._losses[run]]
        # Lost time is the cause only if it is a fair part of the miss. Otherwise the plan is.
        is_enough = 2 * sum(loss.seconds for loss in lost) >= -(deadline.margin or 0)
        found = longer or (lost if is_enough else []) or list(self._lengths_of(path))
        return max(found, key=lambda cause: cause.seconds, default=None)

    def _of_undone(self, run: Run) -> Cause:
        if run.reason == Reason.PAUSED:
            return self._cause(run, wordings.IS_PAUSED)
        if run.status in (Status.STOPPED, Status.SKIPPED):
            return self._cause(run, wordings.DID_NOT_RUN)
        if run.status not in (None, *LIVE):
            return self._cause(run, wordings.FAILED)
        if run.outcome == Status.TIMEOUT:
            return self._cause(run, wordings.WILL_TIME_OUT)
        return self._cause(run, wordings.BY_GATE.get(run.gate or "", wordings.WILL_NOT_RUN))

    def _losses_of(self, run: Run) -> Iterator[Cause]:
        if run.expected_start is None:
            return
        late = (run.expected_start - self._ready_at(run)).total_seconds()
        if late >= _NOTICEABLE_SECONDS:
            gate = wordings.BY_GATE.get(run.gate or "") or wordings.BY_GATE.get(
                run.blocked_by or ""
            )
            started = wordings.REPAIRED if self._is_repair(run) else wordings.STARTED_LATE
            wording = started if run.started_at else gate or wordings.HAS_NOT_STARTED
            yield self._cause(run, wording, late)
        usual = self.estimates.duration(run.task_id)
        if run.started_at and self._is_own_work(run) and not usual.is_guess:
            took = ((run.finished_at or self.prediction.now) - run.started_at).total_seconds()
            if (extra := took - usual.seconds) >= _NOTICEABLE_SECONDS:
                yield self._cause(
                    run, wordings.TOOK_LONGER if run.finished_at else wordings.IS_OVERRUNNING, extra
                )

    def _lengths_of(self, path: Sequence[Run]) -> Iterator[Cause]:
        for run in path:
            if run.expected_start and run.expected_end and run.last_step is None:
                seconds = (run.expected_end - run.expected_start).total_seconds()
                yield self._cause(run, wordings.USUAL_LENGTH, seconds)

    def _ready_at(self, run: Run) -> datetime:
        """When it could have started, had it waited for nothing but the work before it."""
        moments = [run.due_at, run.parent and run.parent.expected_start]
        if run.after and run.gate in _IN_ORDER + _BY_PEOPLE and run.after is not run.parent:
            moments.append(run.after.expected_end)
        for task_id in self._awaited.get(run.task_id, ()):
            moments += (other.expected_end for other in self._runs.get((task_id, run.date), ()))
        start = run.expected_start or run.due_at
        return max((moment for moment in moments if moment and moment <= start), default=start)

    def _is_repair(self, run: Run) -> bool:
        return bool(run.started_at) and run.execution_id in self._repairs

    def _is_own_work(self, run: Run) -> bool:
        task = self._all_tasks[run.task_id]
        return run.last_step is None and not task.is_group and not task.item_name

    def _cause(self, run: Run, wording: Wording, seconds: float = 0) -> Cause:
        if run.task_id not in self.tasks:
            return Cause(run, Detail(), seconds)
        subject = [TaskRef(run.task_id, self.tasks[run.task_id].name)]
        sentence = wording(subject=subject, length=about(seconds), status=str(run.status))
        return Cause(run, sentence, seconds)

    @cached_property
    def estimates(self) -> Estimates:
        return read_estimates(self._all_tasks.values(), self.prediction.now)

    @cached_property
    def _repairs(self) -> set[int]:
        """Their steps are left out: one of those starts late for a reason of its own."""
        ids = [run.execution_id for run in self.prediction.runs if run.execution_id] or [0]
        # The range keeps the database from reading the whole history.
        repairs = Execution.objects.filter(purpose=Purpose.REPAIR, pk__range=(min(ids), max(ids)))
        return set(repairs.filter(parent=None).values_list("pk", flat=True))

    @cached_property
    def _all_tasks(self) -> dict[int, Task]:
        others = {run.task_id for run in self.prediction.runs} - self.tasks.keys()
        return {**self.tasks, **Task.with_deleted.defer("config_secrets").in_bulk(others)}

    @cached_property
    def _awaited(self) -> dict[int, list[int]]:
        awaited = defaultdict(list)
        waits = Wait.objects.filter(awaited__isnull=False, date=Wait.Date.SAME).order_by()
        for task_id, awaited_id in waits.values_list("task", "awaited"):
            awaited[task_id].append(awaited_id)
        return awaited

    @cached_property
    def _launchers(self) -> dict[int, list[int]]:
        """By task: its workflows, and what it waits for if it starts when ready."""
        launchers: dict[int, list[int]] = defaultdict(list)
        for pk in Task.objects.filter(start_when_ready=True).values_list("pk", flat=True):
            launchers[pk] += self._awaited.get(pk, ())
        for child, parent in Dependency.objects.values_list("child", "parent"):
            launchers[child].append(parent)
        return launchers

    @cached_property
    def _runs(self) -> dict[tuple[int, date], list[Run]]:
        runs = defaultdict(list)
        for run in self.prediction.runs:
            runs[run.task_id, run.date].append(run)
        return runs
