"""What may happen next. Each change of the engine's rows is made inside `driver.move()`."""

import sys
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.utils import timezone
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from tasks.engine import controls, queries
from tasks.engine.controls import backfills, pruning
from tasks.engine.queue import deadlocks
from tasks.errors import Refused
from tests.support.parts import FIRST_MOMENT
from tests.tasks.engine.stateful import estate
from tests.tasks.engine.stateful.driver import Driver
from tests.tasks.engine.stateful.ledger import BY_THE_CLOCK, LIVE, MINUTE

#: An edit of these also steers an attempt that has begun, which the ledger does not model.
APPLY_AT_ONCE = ("mode", "continue_on_error", "dependencies_on_warning", "warn_on_dependency_error")

names = st.sampled_from(estate.NAMES)
#: A daily task is launched by its schedule and by repairs, and stays active.
other_names = st.sampled_from([name for name in estate.NAMES if name not in estate.DAILY])
group_names = st.sampled_from(estate.GROUPS)
commands = st.sampled_from(["extract", "load", "publish"])
scheduled_names = st.sampled_from(estate.SCHEDULED)
workers = st.sampled_from(["east", "west"])
seconds = st.sampled_from([60, 10, 30, 120, 400])
statuses = st.sampled_from(
    ["error", "ok", "ok", "warning", "ok", "timeout", "ok", "skipped", "stopped", "lost"]
)
#: Longer than a maintenance window and any delay before a retry.
LONGEST_REST = 600


def rule_for_one_of(candidates, **strategies):
    """A rule that is given one of `candidates(machine)`, and is left out while there are none."""

    def decorate(action):
        def with_choice(self, data, **arguments):
            newest_first = {repr(each): each for each in reversed(candidates(self))}
            chosen = data.draw(st.sampled_from(list(newest_first)), label=action.__name__)
            action(self, newest_first[chosen], **arguments)

        with_choice.__name__ = action.__name__
        return precondition(candidates)(rule(data=st.data(), **strategies)(with_choice))

    return decorate


class Scheduler(RuleBasedStateMachine):
    def __init__(self, clock, keeper):
        super().__init__()
        clock.set(datetime.fromtimestamp(FIRST_MOMENT, UTC))
        # Hypothesis runs many examples in one test, and each must find the database empty.
        self.cleanup = ExitStack()
        self.cleanup.enter_context(transaction.atomic())
        self.cleanup.callback(transaction.set_rollback, True)
        self.driver = Driver(clock, keeper)
        self.cleanup.callback(self.driver.close)
        self.ledger = self.driver.ledger

    def teardown(self):
        with self.cleanup:
            is_failing = sys.exception() is not None
            if not is_failing and self.ledger.tasks:
                self.drain()

    # The clock

    @rule(seconds=seconds, times=st.sampled_from([3, 1, 1]))
    def time_passes(self, seconds, times=1):
        for _ in range(times):
            self.driver.pass_time(seconds)
            self.driver.tick()

    @precondition(lambda _self: timezone.now().date() < estate.LAST_DATE)
    @rule()
    def next_night(self):
        now = timezone.now()
        midnight = (now + estate.DAY).replace(hour=0, minute=0, second=0)
        self.time_passes((midnight - now).total_seconds() + 30)
        self.time_passes(45, times=2)

    @rule(seconds=seconds)
    def time_passes_unplanned(self, seconds):
        self.driver.pass_time(seconds)

    @rule(starts_in=st.sampled_from([0, 1]), minutes=st.sampled_from([1, 5]))
    def plan_maintenance(self, starts_in, minutes):
        start = timezone.now() + starts_in * MINUTE
        with self.driver.move():
            self.driver.server.maintenance.create(starts_at=start, ends_at=start + minutes * MINUTE)
            self.ledger.maintenance.append((start, start + minutes * MINUTE))

    @rule()
    def prune(self):
        # Pruning spares what has only just ended.
        self.driver.pass_time(10)
        with self.driver.move():
            pruning.prune()
            pruning.tidy()

    # Workers

    @rule(worker=workers, slots=st.sampled_from([5, 1, 2]))
    def claim(self, worker, slots):
        self.driver.claim(worker, slots)

    @rule_for_one_of(lambda self: self.driver.in_hand(), status=statuses)
    def report(self, claim, status):
        """It is a late result if the claim's worker has been cut off since."""
        self.driver.report({claim: status})

    @rule(worker=workers, outcomes=st.lists(statuses, min_size=3, max_size=8))
    def work(self, worker, outcomes):
        """Several rounds of claims and results, since single ones seldom finish a workflow."""
        outcomes = list(outcomes)
        while outcomes and (claims := self.driver.claim(worker, min(len(outcomes), 3))):
            self.driver.report({c: outcomes.pop(0) if c.does_work else "ok" for c in claims})

    @rule(worker=workers)
    def claim_without_hearing_the_answer(self, worker):
        self.driver.claim(worker, 2, is_heard=False)

    @rule(worker=workers, name=other_names, dies=st.booleans())
    def lose_a_busy_worker(self, worker, name, dies):
        self.launch(name, key=None)
        self.driver.claim(worker, 2)
        (self.driver.kill if dies else self.driver.cut_off)(worker)

    # People

    @rule(name=other_names, key=st.sampled_from([None, "first", "second"]))
    def launch(self, name, key):
        earlier, launched = self.ledger.requests.get((name, key)), None
        with self.driver.move(), suppress(Refused):
            launched = controls.launch(self.driver.task(name), "ann", request_key=key).pk
        if earlier:
            assert (launched, self.ledger.changed) == (earlier, [])
        else:
            assert bool(launched) == self.ledger.tasks[name].active
            self.ledger.requests[name, key] = key and launched

    @rule(name=scheduled_names, minutes=st.sampled_from([2, 4]))
    def backfill(self, name, minutes):
        live = [run for run in self.ledger.with_status(*LIVE) if run.row.name == name]
        # A launch by hand stands for no due time, even if it falls on one.
        scheduled = [run for run in live if run.line == (name, run.row.due_at)]
        under_way = {run.row.due_at for run in scheduled if not run.row.stopped_by}
        now = timezone.now()
        with self.driver.move(), suppress(Refused):
            backfills.backfill(self.driver.task(name), now - minutes * MINUTE, now, "ann")
        assert not under_way & {run.row.due_at for run in self.ledger.changed if not run.before}

    @rule(name=names, data=st.data())
    def edit(self, name, data):
        options = estate.options_of(name)
        keys = data.draw(st.lists(st.sampled_from(sorted(options)), min_size=1, max_size=3))
        changes = {key: data.draw(options[key], label=key) for key in keys}
        if any(run.row.name == name for run in self.ledger.with_status("running", "waiting")):
            changes = {key: value for key, value in changes.items() if key not in APPLY_AT_ONCE}
        self.driver.save(replace(self.ledger.tasks[name], **changes))

    @rule(name=names, minutes=st.sampled_from([None, 2]))
    def pause(self, name, minutes):
        until = minutes and timezone.now() + timedelta(minutes=minutes)
        with self.driver.move():
            controls.pause([self.driver.task(name)], until=until)

    @rule(name=other_names)
    def deactivate(self, name):
        self.set_active(name, False)

    @rule()
    def unpause_and_activate_all(self):
        with self.driver.move():
            controls.unpause([self.driver.task(name) for name in estate.NAMES])
        for task in list(self.ledger.tasks.values()):
            if not task.active:
                self.set_active(task.name, True)

    def set_active(self, name, active):
        if timezone.now().second == 0:
            # On a real clock this never falls on the very instant of a due time.
            self.driver.pass_time(10)
        with self.driver.move():
            controls.set_active([self.driver.task(name)], active)
            self.ledger.tasks[name] = replace(self.ledger.tasks[name], active=active)

    @rule_for_one_of(
        lambda self: [r for r in self.ledger.stored() if r.is_live or r.holds_its_place]
    )
    def stop(self, run):
        self.stop_workflow(run)

    def stop_workflow(self, run):
        with self.driver.move():
            controls.stop(self.driver.execution(run), "ann")
        assert all(each.row.stopped_by for each in run.family if each.is_live)
        assert not any(each.row.status == "queued" for each in run.family)

    def failed_workflows(self):
        ended = (run for run in self.ledger.stored() if not run.parent and not run.is_live)
        return [run for run in ended if run.claims and not run.counts_as_done]

    @rule_for_one_of(failed_workflows)
    def resume(self, run):
        self.resume_workflow(run)

    def resume_workflow(self, run):
        with self.driver.move(), suppress(Refused):
            resumed = controls.resume(self.driver.execution(run), "ann").pk
            assert self.ledger.requests.setdefault(run, resumed) == resumed

    @rule(name=group_names, broken=st.lists(commands, min_size=1, max_size=2))
    def fail_and_resume(self, name, broken):
        """A whole repair in one rule, since its moves seldom come in this order by chance."""
        self.launch(name, key=None)
        for command in broken:
            self.work_off(failing=command)
            for run in self.failed_workflows()[-1:]:
                self.resume_workflow(run)
        self.work_off()

    def work_off(self, failing=None):
        while claims := self.driver.claim("east", 20):
            self.driver.report({c: "error" if c.task.name == failing else "ok" for c in claims})

    @rule_for_one_of(lambda self: [run for run in self.ledger.stored() if not run.is_live])
    def run_again(self, run):
        if self.ledger.tasks[run.row.name].active:
            with self.driver.move():
                controls.run_again(self.driver.execution(run), "ann")

    @rule_for_one_of(
        lambda self: [r for r in self.ledger.stored() if r.row.trigger in BY_THE_CLOCK]
    )
    def ask_why(self, run):
        task = self.driver.task(run.row.name)
        of_the_task = [each for each in self.ledger.stored() if each.row.name == task.name]
        for due_at in filter(run.covers, self.ledger.due_times[task.name]):
            # The answer may be about a backfill or a launch by hand in the same minute instead.
            alike = [r for r in of_the_task if r.row.due_at.replace(second=0) == due_at]
            answer = queries.why(task, due_at)
            assert any(f"execution {each.row.pk}" in answer for each in [run, *alike]), answer

    # The end of every example

    def help_on(self):
        """Lift one of the things that only a person can lift. Returns whether there was any."""
        raise NotImplementedError

    def drain(self):
        """Nothing is stuck: once all work succeeds and no more comes, nothing stays live."""
        driver = self.driver
        driver.tick()
        for name in estate.SCHEDULED:
            driver.save(replace(self.ledger.tasks[name], every_minutes=0))
        driver.take_back("west")
        for _ in range(100):
            self.work_off()
            if any(map(self.ledger.is_resting, self.ledger.with_status("queued"))):
                self.time_passes(LONGEST_REST)
            elif driver.in_hand():
                # A late result differs from its repeat's, so that it shows if it replaces that one.
                driver.report({c: "warning" if c.outcome else "ok" for c in driver.in_hand()})
            elif self.help_on():
                continue
            elif holders := [run for run in self.ledger.stored() if run.holds_its_place]:
                # The manual leaves two cases to a person: a lost execution, and workflows that hold
                # each other's locks. The last claim has checked that nothing waits for less.
                is_lost = any(run.row.status == "lost" for run in holders)
                found = deadlocks.find(timezone.now())
                assert is_lost or found.cycles or found.reserved_against
                self.stop_workflow(holders[-1])
            else:
                break
        assert not self.ledger.with_status(*LIVE)
