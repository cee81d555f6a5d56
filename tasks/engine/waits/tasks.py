"""Judges a wait for a task, given how the awaited work stands. It reads and writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

from django.utils.translation import gettext as _

from tasks.details import Detail, TaskRef, Wording
from tasks.engine.days.reading import Found
from tasks.engine.waits import wordings
from tasks.engine.waits.steps import Step
from tasks.engine.waits.verdicts import State, Verdict
from tasks.models import Execution, Reason, Standing, Status, Task, Wait

Outcome = Standing.Outcome


@dataclass(frozen=True)
class TaskWait:
    waiter: Execution
    wait: Wait
    awaited: Task
    #: The date of the awaited work.
    day: date
    now: datetime

    def on_record(self, found: Found) -> Verdict:
        if not found.is_due:
            if self.wait.if_not_due == Wait.IfNotDue.GO:
                return Verdict(State.MET, self.say(wordings.WENT_WITHOUT))
            return Verdict(State.NEVER, self.say(wordings.NOT_DUE))
        if not found.standings and found.is_skipped and not self.awaited.active:
            is_handler = self.wait.ends == Wait.Ends.FAILURE
            why = self.say(wordings.NO_FAILURE)
            return Verdict(State.NOT_NEEDED, why) if is_handler else Verdict(State.MET)
        if not found.standings:
            return self._before_launch(found.due_at)
        verdict = self._of(found.standings)
        if self.awaited.launch == Task.Launch.FILE and not found.is_skipped:
            return self._with_count(verdict, found.standings)
        return verdict

    def on_step(self, step: Step) -> Verdict:
        if not step.standings:
            why = self.say(wordings.NOT_REACHED)
            return Verdict(State.PENDING, why, execution_id=step.launcher_id)
        verdict = self._of(step.standings)
        if verdict.state != State.BLOCKED:
            return verdict
        # Nothing puts a step right while its workflow is live, but a lost one may yet be let go.
        worst = _worst(step.standings)
        if not worst.outcome and self.wait.ends != Wait.Ends.SUCCESS:
            return verdict
        how = _("was %s") % _how_not_run(worst) if worst.outcome == Outcome.NOT_RUN else _("failed")
        why = self.say(wordings.STEP_ENDED_OTHERWISE, how=how, execution=worst.execution_id)
        return Verdict(State.NEVER, why)

    def on_later_run(self, workflow: Task, run: Found) -> Verdict:
        """The step has run, but not yet in this later run of its workflow."""
        live = [row for row in run.standings if not row.outcome and row.status != Status.LOST]
        if live:
            return self.on_step(Step(launcher_id=live[0].execution_id))
        for_success = replace(self, wait=Wait(date=self.wait.date), awaited=workflow)
        if not run.standings:
            return for_success._before_launch(run.due_at)
        return for_success._of(run.standings)

    def say(self, wording: Wording, **values: Any) -> Detail:
        return wording(
            subject=[TaskRef(self.waiter.task_id, self.waiter.task.name)],
            path=[TaskRef(self.awaited.pk, self.awaited.name)],
            of="" if self.day == self.waiter.date else _(" of %s") % self.day,
            date=str(self.day),
            cause=f"task:{self.awaited.pk}:{self.day}",
            **values,
        )

    def _of(self, rows: Sequence[Standing]) -> Verdict:
        ends, outcomes = self.wait.ends, {row.outcome for row in rows}
        if "" in outcomes:
            return self._unsettled(next(row for row in rows if not row.outcome))
        is_success = all(row.is_success for row in rows)
        is_untaken = outcomes == {Outcome.BRANCH_NOT_TAKEN}
        if ends == Wait.Ends.FAILURE:
            if is_success:
                return Verdict(State.NOT_NEEDED, self.say(wordings.NO_FAILURE))
            if Outcome.FAILED in outcomes:
                return Verdict(State.MET)
        elif ends == Wait.Ends.SUCCESS and is_untaken and self.wait.date == Wait.Date.SAME:
            return Verdict(State.NOT_NEEDED, self.say(wordings.FOLLOWS_HANDLER))
        elif is_success or ends == Wait.Ends.ANY:
            return Verdict(State.MET, outputs=_outputs(rows) if is_success else None)
        worst = _worst(rows)
        if worst.outcome == Outcome.FAILED:
            wording, values = wordings.FAILED, {"time": self._time(worst.finished_at)}
        else:
            wording, values = wordings.DID_NOT_RUN, {"status": _how_not_run(worst)}
        return Verdict(State.BLOCKED, self.say(wording, execution=worst.execution_id, **values))

    def _unsettled(self, row: Standing) -> Verdict:
        if row.status == Status.LOST:
            return Verdict(State.BLOCKED, self.say(wordings.IS_LOST, execution=row.execution_id))
        status = _("queued") if row.status == Status.QUEUED else _("running")
        why = self.say(wordings.IS_LIVE, status=status, execution=row.execution_id)
        return Verdict(State.PENDING, why, execution_id=row.execution_id)

    def _before_launch(self, due_at: datetime | None) -> Verdict:
        task = self.awaited
        if not task.active or task.is_paused(max(due_at or self.now, self.now)):
            status = _("paused") if task.active else _("inactive")
            why = self.say(wordings.IS_OFF, status=_("deleted") if task.deleted_at else status)
            return Verdict(State.BLOCKED, why)
        if due_at and due_at >= self.now:
            return Verdict(State.PENDING, self.say(wordings.IS_DUE, time=self._time(due_at)))
        why = self.say(wordings.NOT_LAUNCHED)
        return Verdict(State.PENDING, why, unlaunched=(task.pk, self.day))

    def _with_count(self, verdict: Verdict, rows: Sequence[Standing]) -> Verdict:
        """A file task is done only with `count` files, and until then may yet fail."""
        is_handled = verdict.state == State.MET and self.wait.ends == Wait.Ends.FAILURE
        if verdict.state not in (State.MET, State.NOT_NEEDED) or is_handled:
            return verdict
        # With `run_on: every`, a file has a row for each worker.
        per_worker: dict[str, int] = {}
        for row in rows:
            per_worker[row.target] = per_worker.get(row.target, 0) + row.count
        if (done := max(per_worker.values())) >= self.wait.count:
            return verdict
        why = self.say(wordings.TOO_FEW_FILES, done=done, count=self.wait.count)
        return Verdict(State.PENDING, why)

    def _time(self, moment: datetime) -> str:
        shown = moment.astimezone(self.waiter.task.zone)
        return _("%(time)s on %(date)s") % {"time": f"{shown:%H:%M}", "date": shown.date()}


def _worst(rows: Sequence[Standing]) -> Standing:
    return max(rows, key=lambda row: (row.outcome in ("", Outcome.FAILED), not row.is_success))


def _how_not_run(row: Standing) -> str:
    if row.reason:
        return _("skipped: %s") % Reason(row.reason).label.lower()
    return _("stopped") if row.status == Status.STOPPED else _("not launched")


def _outputs(rows: Sequence[Standing]) -> dict[str, str] | None:
    """Several files or workers give a line each. An output that one of them lacks is missing."""
    ran = sorted((row for row in rows if row.outcome == Outcome.SUCCEEDED), key=_by_execution)
    return joined_outputs([row.outputs or {} for row in ran])


def _by_execution(row: Standing) -> int:
    return row.execution_id


def joined_outputs(each: Sequence[dict[str, str]]) -> dict[str, str] | None:
    names = [name for name in each[0] if all(name in one for one in each)] if each else []
    return {name: "\n".join(one[name] for one in each if one[name]) for name in names} or None
