"""Finds all that a rerun concerns. It writes nothing."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from tasks.details import Detail, TaskRef, Wording
from tasks.engine.controls import dated_launches, dated_work
from tasks.engine.controls.dated_work import Work
from tasks.engine.days.due import DueDates
from tasks.engine.days.reading import DayRecord
from tasks.engine.lifecycle.step_tree import StepTree
from tasks.errors import Refused
from tasks.models import Execution, Task, Wait
from tasks.models.status import Variant

MAX_RERUN = 1000

LEFT_OUT = Wording("left_out_of_rerun", gettext_noop("{path} is {status}, and is left out."))


@dataclass
class Part:
    """A task that is launched again, with the steps that run again marked in its tree."""

    task: Task
    work: list[Work]
    tree: StepTree
    #: The step through which the rerun first reached it, or the task itself.
    start: Task

    @property
    def is_whole(self) -> bool:
        return self.task.pk in self.tree.redone


class Scope:
    def __init__(
        self, task: Task, day: date, downstream: bool, check: Callable[[Task], None], now: datetime
    ) -> None:
        self.day, self._check, self._now = day, check, now
        #: By a task's id, those that are waited for before their waiters.
        self.parts: dict[int, Part] = {}
        #: The ids of all tasks that will end anew, steps too.
        self.ending_anew: set[int] = set()
        self.left_out: dict[int, Detail] = {}
        self._work: dict[int, list[Work]] = {}
        self._trees: dict[int, StepTree] = {}
        self._to_follow: deque[tuple[int, Part]] = deque()
        self._start_at(task, downstream)
        while downstream and self._to_follow:
            self._follow(*self._to_follow.popleft())

    def _start_at(self, task: Task, downstream: bool) -> None:
        due = DueDates([task.pk])
        workflows = [due.tasks[pk] for pk in sorted(due.with_workflows(task.pk) - {task.pk})]
        tops = [top for top in (task, *(workflows if downstream else ())) if self._work_of(top)]
        if tops and (downstream or not workflows):
            latest = max(tops, key=lambda top: max(work.latest_id for work in self._work[top.pk]))
            if latest == task or self._has_begun(latest):
                self._add(latest, task)
                return
        live = Execution.objects.live().filter(task__in=workflows, business_date=self.day)
        for above in live.filter(parent=None).light():
            if not Execution.objects.filter(root=above, task=task).exists():
                message = _("%(task)s is a step of execution %(id)d, which has not ended.")
                raise Refused(message % {"task": task.name, "id": above.pk})
        self._work[task.pk] = dated_work.launched_by_hand(task, self.day) or self._first_run(task)
        self._add(task, task)

    def _first_run(self, task: Task) -> list[Work]:
        if task.launch != Task.Launch.MANUAL or self.day > task.business_days.date_of(self._now):
            message = _("%(task)s has had nothing to run for %(date)s, so nothing can run again.")
            raise Refused(message % {"task": task.name, "date": self.day})
        dated = dated_launches.for_date(task, self.day, {}, self._now)
        return [Work(dated.due_at, dated.variant, dated.values)]

    def _follow(self, awaited_id: int, upstream: Part) -> None:
        waits = Wait.objects.filter(awaited=awaited_id, date=Wait.Date.SAME, task__deleted_at=None)
        waiter_ids = sorted(set(waits.values_list("task", flat=True)))
        due = DueDates(waiter_ids)
        for waiter in (due.tasks[pk] for pk in waiter_ids):
            for top in (due.tasks[pk] for pk in sorted(due.with_workflows(waiter.pk))):
                if self._is_concerned(top, waiter, awaited_id, upstream):
                    self._add(top, waiter)

    def _is_concerned(self, top: Task, waiter: Task, awaited_id: int, upstream: Part) -> bool:
        """Whether the waiter has run, or is queued, in `top` with a wait for the upstream work."""
        # Inside a workflow, a wait for one of its steps is followed by that workflow's own tree.
        if awaited_id in self._tree_of(top).tasks or not (work := self._work_of(top)):
            return False
        if (top != waiter and not self._has_begun(top)) or _means_earlier_run(work, upstream):
            return False
        if not any(each.executions or each.standing for each in work):
            return False
        if top != waiter and self._was_passed_over(waiter, work):
            return False
        is_live = any(row.is_live for each in work for row in each.executions)
        for task in (top, waiter):
            if not task.active or (task.is_paused(self._now) and not is_live):
                status = _("paused") if task.active else _("inactive")
                self.left_out[task.pk] = LEFT_OUT(path=[TaskRef(task.pk, task.name)], status=status)
                return False
        return True

    def _was_passed_over(self, step: Task, work: list[Work]) -> bool:
        """Whether its workflow has succeeded without it, as when its group was not needed."""
        if not all(each.has_succeeded for each in work):
            return False
        launched = step.executions.filter(business_date=self.day)
        return not (step.standings.filter(date=self.day).exists() or launched.exists())

    def _add(self, top: Task, step: Task) -> None:
        self._check(top)
        self._check(step)
        new = Part(top, self._work[top.pk], self._tree_of(top), step)
        part = self.parts.setdefault(top.pk, new)
        if sum(len(each.work) for each in self.parts.values()) > MAX_RERUN:
            raise Refused(
                _("That would run more than %s executions again. Nothing was queued.")
                % f"{MAX_RERUN:,}"
            )
        for task_id in sorted(part.tree.redo(step.pk)):
            self.ending_anew.add(task_id)
            self._to_follow.append((task_id, part))

    def _has_begun(self, workflow: Task) -> bool:
        """False for one that has launched no step and never will, so has none to repeat."""
        for work in self._work[workflow.pk]:
            if any(row.is_live or row.resume_plan for row in work.executions):
                return True
            if Execution.objects.filter(parent__in=work.executions).exists():
                return True
            pruned = None if work.executions else work.standing
            if pruned and pruned.started_at and not pruned.reason:
                return True
        return False

    def _work_of(self, task: Task) -> list[Work]:
        if task.pk not in self._work:
            record = DayRecord(DueDates([task.pk]))
            try:
                self._work[task.pk] = dated_work.work_of(task, self.day, record, self._now)
            except Refused:
                # The refusal names the task.
                self._check(task)
                raise
        return self._work[task.pk]

    def _tree_of(self, task: Task) -> StepTree:
        if task.pk not in self._trees:
            self._trees[task.pk] = StepTree(task)
        return self._trees[task.pk]


def _means_earlier_run(work: list[Work], upstream: Part) -> bool:
    """Whether its wait goes by an earlier due time of the date than the one that runs again."""
    task, rerun_at = upstream.task, upstream.work[0].due_at
    if task.launch != Task.Launch.SCHEDULED or upstream.work[0].variant == Variant.BY_HAND:
        return False
    if any(each.due_at >= rerun_at for each in work):
        return False
    first = DueDates([task.pk]).first_run(task.pk, task.business_days.date_of(rerun_at))
    return first is not None and first < rerun_at
