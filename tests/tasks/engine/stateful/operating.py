"""What an operator does about a night. Each action goes through `driver.act`."""

from contextlib import suppress

from django.utils import timezone
from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule

from scheduler_site import operations
from tasks.engine import controls
from tasks.engine.controls import acknowledging, approvals, edits
from tasks.errors import Refused
from tasks.models import Acknowledgement, Attention, ExecutionEvent, Pool
from tests.tasks.engine.stateful import estate, readiness
from tests.tasks.engine.stateful.actions import (
    APPLY_AT_ONCE,
    Scheduler,
    commands,
    group_names,
    names,
    rule_for_one_of,
)
from tests.tasks.engine.stateful.estate import DAY, FIRST_DATE
from tests.tasks.engine.stateful.ledger import LIVE

#: Counted from the present night.
offsets = st.sampled_from([0, 0, 0, -1, 1])
daily_names = st.sampled_from(estate.DAILY)


class OperatedScheduler(Scheduler):
    @initialize(tasks=estate.estates, group=group_names, broken=commands, late=daily_names)
    def create(self, tasks, group, broken, late):
        """Hypothesis leaves out many rules in each example, so each begins with some history."""
        for task in estate.in_saving_order(tasks):
            self.driver.save(task)
        self.fail_and_resume(group, [broken])
        self.time_passes(45, times=2)
        self.work_off(failing=late)

    @property
    def decisions(self):
        return self.ledger.decisions

    def date(self, offset):
        return None if offset is None else max(timezone.now().date() + offset * DAY, FIRST_DATE)

    def act_on_task(self, operation, name, *arguments, **options):
        return self.driver.act(operation, self.driver.task(name), *arguments, **options)

    def act_on(self, operation, run, *arguments, **options):
        return self.driver.act(operation, self.driver.execution(run), *arguments, **options)

    def queued(self):
        return self.ledger.with_status("queued")

    def failures(self):
        undone = (run for run in self.ledger.stored() if not run.row.set_ok_by)
        return [run for run in undone if run.has_failed or run.row.status == "stopped"]

    def then_see_what_starts(self):
        self.driver.claim("east", 20)

    # Hold, skip and force

    @rule(name=names, offset=st.none() | offsets)
    def hold(self, name, offset):
        self.hold_date(name, self.date(offset))

    @rule_for_one_of(lambda self: self.ledger.with_status(*LIVE), all_dates=st.booleans())
    def hold_what_is_live(self, run, all_dates):
        self.hold_date(run.row.name, None if all_dates else run.date)

    def hold_date(self, name, day):
        with self.act_on_task(operations.hold, name, day) as done:
            if done:
                self.decisions.hold(name, day, self.ledger.with_status(*LIVE))
        self.then_see_what_starts()

    @rule_for_one_of(lambda self: self.decisions.holds(), offset=st.none() | offsets)
    def release(self, hold, offset):
        self.release_date(hold[0], self.date(offset))
        self.then_see_what_starts()

    def release_date(self, name, day):
        with self.act_on_task(operations.release, name, day) as done:
            if done:
                self.decisions.release(name, day)

    @rule(name=names, offset=offsets)
    def skip(self, name, offset):
        self.skip_date(name, self.date(offset))

    @rule_for_one_of(lambda self: self.failures() + self.queued())
    def skip_what_is_undone(self, run):
        self.skip_date(run.row.name, run.date)

    def skip_date(self, name, day):
        started = self.ledger.with_status("running", "waiting")
        # Someone who launches nothing, since what is launched after its launcher's own skip asks
        # for approval instead of being skipped.
        with self.act_on_task(operations.skip, name, day, by="dee") as done:
            if done:
                self.decisions.skips[name, day] = started
        self.then_see_what_starts()

    @rule_for_one_of(lambda self: list(self.decisions.skips))
    def unskip(self, place):
        name, day = place
        with self.act_on_task(operations.unskip, name, day) as done:
            assert done
            del self.decisions.skips[place]
            self.ledger.withdraw_stand_in(name, day)
        self.then_see_what_starts()

    @rule_for_one_of(queued)
    def force(self, run):
        with self.act_on(operations.force, run) as done:
            if done:
                self.decisions.forced.add(run)
        self.then_see_what_starts()

    # Repairs

    @rule_for_one_of(failures)
    def set_ok(self, run):
        given = {"run": "by hand"} if run.row.name == estate.SOURCE else {}
        with self.act_on(operations.set_ok, run, "Done by hand.", given, by="bob") as done:
            if done:
                self.decisions.set_ok[self.ledger.runs[done.execution.pk]] = given
        self.then_see_what_starts()

    @rule_for_one_of(
        lambda self: [r for r in self.ledger.stored() if r.parent and not r.root.is_live]
    )
    def resume_from(self, step):
        with self.act_on(operations.resume_from, step.root, step.row.name) as done:
            pass
        if done:
            self.ledger.runs[done.execution.pk].redo(step.row.name, self.ledger.tasks)
        self.then_see_what_starts()

    @rule(name=names, offset=st.sampled_from([0, 0, -1]), downstream=st.booleans())
    def rerun(self, name, offset, downstream):
        day = self.date(offset)
        with self.act_on_task(operations.rerun, name, day, downstream) as done:
            pass
        if done:
            said = ExecutionEvent.objects.filter(code="rerun")
            same = said.filter(values__request=said.latest("pk").values["request"])
            for pk in same.values_list("execution", flat=True):
                self.ledger.note_rerun(self.ledger.runs[pk], name)
        self.then_see_what_starts()

    @rule(name=daily_names, missing=st.booleans())
    def backfill_all_dates(self, name, missing):
        now, start = timezone.now(), estate.due_time(name, FIRST_DATE)
        days = (FIRST_DATE + n * DAY for n in range((now - start).days + 1))
        before = {day: readiness.latest(self.ledger, name, day) for day in days}
        with self.driver.move(), suppress(Refused):
            operations.backfill(None, self.driver.task(name), start, now, missing)
        for run in self.ledger.changed if missing else ():
            if run.row.name == name and not run.before:
                assert not (before[run.date] and before[run.date].counts_as_done), run

    @rule_for_one_of(lambda self: list(self.ledger.earlier_definitions()))
    def revert(self, revision):
        name, number = revision
        old, today = self.ledger.definitions[revision], self.ledger.tasks[name]
        has_begun = any(r.row.name == name for r in self.ledger.with_status("running", "waiting"))
        if has_begun and any(getattr(old, key) != getattr(today, key) for key in APPLY_AT_ONCE):
            return
        with self.act_on_task(operations.revert, name, number, by=None) as done:
            if done:
                self.ledger.tasks[name] = old.with_active(today.active)

    @rule(size=st.sampled_from([0, estate.POOL_SIZE, estate.POOL_SIZE]))
    def resize_the_pool(self, size):
        with self.driver.move():
            Pool.objects.update(size=size)
            edits.pools_saved()
            self.ledger.pool_size = size

    # Notes and the dashboard

    @rule_for_one_of(lambda self: self.ledger.stored())
    def note(self, run):
        with self.act_on(operations.note, run, "Seen."):
            pass
        assert not self.ledger.changed

    @rule_for_one_of(failures, takes_it_back=st.booleans())
    def acknowledge(self, run, takes_it_back):
        before = _dashboard()
        with self.act_on(operations.acknowledge_execution, run) as done:
            if done:
                self.decisions.acknowledged.add((run.root.row.name, run.date))
                assert _dashboard() < before
        if done and takes_it_back:
            with self.act_on(operations.unacknowledge_execution, run) as undone:
                assert undone
            assert _dashboard() == before

    @rule()
    def undo_all_acknowledgements(self):
        batches = Acknowledgement.objects.order_by("-at").values_list("batch", flat=True)
        with self.driver.move():
            for batch in dict.fromkeys(batches):
                kept = Acknowledgement.objects.filter(batch=batch).select_related("task")
                acknowledging.undo(list(kept), "ann")
            self.decisions.acknowledged.clear()

    # Approval

    def unapproved(self):
        return [run for run in self.queued() if readiness.awaits_approval(self.ledger, run)]

    @rule_for_one_of(unapproved, by=st.sampled_from(["cyd", "cyd", "ann", None]))
    def approve(self, run, by):
        with self.act_on(operations.approve, run, by=by) as done:
            if done:
                assert by not in (None, run.root.row.launched_by)
                readiness.note_approval(self.ledger, run)
        self.then_see_what_starts()

    @rule_for_one_of(unapproved)
    def reject(self, run):
        with self.act_on(operations.reject, run, by="cyd") as done:
            if done:
                self.decisions.rejected.add(run)
        assert not done or run.row.status == "stopped"

    # The end of every example

    def help_on(self):
        if self.ledger.pool_size == 0:
            self.resize_the_pool(estate.POOL_SIZE)
            return True
        for name, _day in self.decisions.holds()[:1]:
            self.release_date(name, None)
            return True
        if self.approve_all():
            return True
        waiters = [run for run in self.queued() if readiness.awaits_its_input(self.ledger, run)]
        with self.driver.move():
            for run in waiters:
                with suppress(Refused):
                    controls.stop(self.driver.execution(run), "ann")
        return bool(waiters)

    def approve_all(self):
        unapproved = self.unapproved()
        with self.driver.move():
            for run in unapproved:
                with suppress(Refused):
                    approvals.approve(self.driver.execution(run), "cyd")
                    readiness.note_approval(self.ledger, run)
        return not all(readiness.awaits_approval(self.ledger, run) for run in unapproved)


def _dashboard():
    return set(Attention.objects.values_list("task__name", "date", "kind", "execution_id"))
