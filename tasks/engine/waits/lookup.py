"""Finds the work that a wait for a task means, and has it judged.

The engine gives it what the database holds, and the simulator what it expects.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date, datetime
from itertools import product

from tasks.details import Detail
from tasks.engine.days.due import DueDates
from tasks.engine.days.previous import PreviousDates
from tasks.engine.days.reading import DayRecord, TaskDay
from tasks.engine.waits import wordings
from tasks.engine.waits.steps import Workflows
from tasks.engine.waits.tasks import TaskWait
from tasks.engine.waits.verdicts import State, Verdict
from tasks.models import Execution, Wait


class WaitLookup:
    question = TaskWait

    def __init__(
        self, due: DueDates, record: DayRecord, workflows: Workflows, previous: PreviousDates
    ) -> None:
        self._due, self._record = due, record
        self._workflows, self._previous = workflows, previous

    def date_planned(self, waiter: Execution, wait: Wait) -> date | None:
        """The date of the awaited work, by the present schedules."""
        if wait.date == Wait.Date.SAME:
            return waiter.date
        return self._previous.planned(wait.awaited_id or 0, waiter.date)

    def verdict(self, waiter: Execution, wait: Wait, needs: set[TaskDay], now: datetime) -> Verdict:
        """Also adds to `needs` what could change the verdict, by being launched or by ending."""
        if (awaited := self._due.tasks.get(wait.awaited_id or 0)) is None:
            # Only version 0.1.0 removes the row of a deleted task that is still awaited.
            return Verdict(State.BLOCKED, Detail.of("It waits for a task that has been deleted."))
        is_same = wait.date == Wait.Date.SAME
        day = waiter.date if is_same else self._previous.known(awaited.pk, waiter.date)
        question = self.question(waiter, wait, awaited, day or waiter.date, now)
        # A launch makes an unknown date known, and a step's standing can follow from a workflow's.
        days = filter(None, {day, self.date_planned(waiter, wait) or question.day})
        needs.update(product(self._due.with_workflows(awaited.pk), days))
        if is_same and (step := self._workflows.find(waiter, awaited.pk)):
            return replace(question.on_step(step), is_settled_inside=step.is_settled_inside)
        if day:
            until = waiter.due_at if is_same else awaited.business_days.end_of(day)
            verdict = self._on_record(question, until)
            # Work that someone has marked as done has no use for what it would have waited for.
            is_waived = verdict.state != State.MET and "by_hand" in waiter.resume_plan
            return Verdict(State.MET) if is_waived else verdict
        # Without a known failure, a handler has nothing to handle.
        state = State.NOT_NEEDED if wait.ends == Wait.Ends.FAILURE else State.MET
        return Verdict(state, question.say(wordings.PREVIOUS_UNKNOWN))

    def _on_record(self, question: TaskWait, until: datetime) -> Verdict:
        work = (question.awaited.pk, question.day, until)
        found = self._record.find(*work)
        if later := self._record.run_yet_to_reach(*work, found):
            workflow_id, run = later
            return question.on_later_run(self._due.tasks[workflow_id], run)
        return question.on_record(found)

    def latest_ended(self, waiter: Execution, waits: Iterable[Wait]) -> datetime | None:
        """The latest due time of the waiter's date for which a task that it waits for has ended."""
        same = (wait for wait in waits if wait.date == Wait.Date.SAME)
        awaited = self._due.tasks.keys() & {wait.awaited_id or 0 for wait in same}
        rows = (row for pk in awaited for row in self._record.work(pk, waiter.date))
        return max(
            (row.due_at for row in rows if row.outcome and not row.last_due_at), default=None
        )
