"""Random pings, silences and operator actions around an outside job, its step and its waiter."""

from collections import Counter
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.db.models import Q, Sum
from django.utils import timezone
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from scheduler_site import operations
from tasks.engine import controls
from tasks.engine.controls import pings
from tasks.errors import Refused
from tasks.models import Attention, Execution, Ping, Standing, Tally, Task
from tests.support.definitions import apply, save
from tests.support.engine import Engine

HOURLY = [{"cron": "0 * * * *"}]
MIDNIGHT = datetime(2027, 1, 4, tzinfo=UTC)
OTHERS = [
    {"name": "after", "command": "true"},
    {"name": "load", "command": "true", "waits_for": ["feed"], "start_when_ready": True},
]
mostly = st.sampled_from([True, True, False])


class OutsideJob(RuleBasedStateMachine):
    def __init__(self, clock, keeper, seen):
        super().__init__()
        clock.set(MIDNIGHT + timedelta(minutes=40))
        self.cleanup = ExitStack()
        self.cleanup.enter_context(transaction.atomic())
        self.cleanup.callback(transaction.set_rollback, True)
        self.clock, self.engine, self.seen = clock, Engine(keeper), seen
        self.cleanup.callback(self.engine.registration.leave)
        #: The executions of the outside job whose step has been started.
        self.followed = set()

    def teardown(self):
        with self.cleanup:
            if hasattr(self, "feed"):
                self.everything_ends_once_nothing_holds_it()

    @initialize(is_scheduled=mostly, on_error=st.booleans(), comes_late=mostly)
    def define(self, is_scheduled, on_error, comes_late):
        self.definition = {
            "name": "feed",
            "external": {},
            "schedules": HOURLY if is_scheduled else [],
            "timeout": "30m",
            "dependencies": ["after"],
            "dependencies_on_error": on_error,
        }
        flow = {"name": "flow", "group": {"members": ["feed"]}}
        apply(self.definition, *OTHERS, *([] if is_scheduled else [flow]))
        self.feed = Task.objects.get(name="feed")
        self.time_passes(40, has_worker=True)
        if comes_late:
            self.ping(["success"], "")

    @rule(
        kinds=st.lists(st.sampled_from(Ping.Kind.values), min_size=1, max_size=3),
        rid=st.sampled_from(["", "", "a", "b"]),
    )
    def ping(self, kinds, rid):
        for kind in kinds:
            pings.receive(pings.key_of(self.feed), Ping(kind=kind, rid=rid, body=kind))

    @rule(minutes=st.sampled_from([1, 12, 25, 50]), has_worker=mostly)
    def time_passes(self, minutes, has_worker):
        self.clock.set(timezone.now() + timedelta(minutes=minutes))
        if has_worker:
            self.engine.plan()
            self.engine.sweep()
            self.work()

    def work(self):
        while claimed := self.engine.claim():
            for row in (Execution.objects.get(pk=each.pk) for each in claimed):
                self.seen.add(row.task.name)
                if row.task.name == "after":
                    assert row.parent_id not in self.followed
                    self.followed.add(row.parent_id)
                if row.task.name == "load":
                    done = Q(own_status="ok") | Q(reason="not_needed") | ~Q(set_ok_by=None)
                    assert self.feed.executions.filter(done)
                    assert not row.task.executions.filter(status="ok", business_date=row.date)
                if row.task.name == "feed":
                    assert "own" in row.resume_plan
                if row.task.name in ("feed", "flow"):
                    self.engine.run(row)
                else:
                    self.engine.finish(row)

    @rule(action=st.sampled_from(["hold", "release", "launch", "flow", "skip", "edit"]))
    def act_on_the_task(self, action):
        with suppress(Refused):
            if action == "flow":
                for flow in Task.objects.filter(name="flow"):
                    controls.launch(flow, "ana")
            elif action == "skip":
                operations.skip(None, self.feed, MIDNIGHT.date())
            elif action == "edit":
                self.definition["external"] = {} if self.definition["external"] else "40m"
                save(self.definition)
            else:
                getattr(operations, action)(None, self.feed)

    @rule(action=st.sampled_from(["stop", "resume", "set_ok"]))
    def act_on_its_last_run(self, action):
        if last := self.feed.executions.last():
            with suppress(Refused):
                if action == "set_ok":
                    operations.set_ok(None, last, "Seen in its own log.")
                else:
                    getattr(controls, action)(last, "ana")

    @rule(is_on=st.sampled_from([False, False, True]))
    def standby(self, is_on):
        controls.set_standby(is_on)

    @invariant()
    def each_ending_is_tallied_once(self):
        ended = Counter()
        for row in Execution.objects.exclude(finished_at=None):
            ended[row.task_id, row.status] += row.skip_count or 1
        sums = Tally.objects.values_list("task", "status").annotate(Sum("count"))
        assert {(pk, status): count for pk, status, count in sums if count} == ended

    @invariant()
    def only_a_ping_or_a_person_makes_a_success(self):
        for row in Execution.objects.filter(task__name="feed", own_status="ok", resume_plan={}):
            assert Ping.objects.filter(execution_id=row.pk, kind="success").exists()
            self.seen.update(row.events.values_list("code", flat=True))

    def everything_ends_once_nothing_holds_it(self):
        controls.set_standby(False)
        self.act_on_the_task("release")
        # The last two leave time for a start that was kept to time out.
        for minutes in (0, 45, 45):
            self.time_passes(minutes, has_worker=True)
        long_ago = timezone.now() - timedelta(minutes=80)
        assert not Ping.objects.filter(is_pending=True)
        assert not self.feed.executions.live().filter(created_at__lt=long_ago)
        self.each_ending_is_tallied_once()
        failed = Standing.objects.filter(task=self.feed, outcome="failed")
        if failed.filter(finished_at__gt=long_ago):
            assert Attention.objects.filter(task=self.feed)


def test_pings_start_nothing_twice_and_leave_nothing_open(db, clock, shared_keeper):
    seen = set()
    run_state_machine_as_test(
        seed(1)(lambda: OutsideJob(clock, shared_keeper, seen)),
        settings=settings(
            max_examples=6, stateful_step_count=20, suppress_health_check=list(HealthCheck)
        ),
    )
    assert {"after", "load", "timeout_corrected"} <= seen
