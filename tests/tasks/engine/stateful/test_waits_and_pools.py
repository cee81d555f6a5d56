"""Random nights of tasks that wait for each other and share a pool and locks, over several dates.

What may start is worked out here from the executions' visible columns, without the engine's rules.
"""

from collections import namedtuple
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

import pytest
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tasks.engine import controls
from tasks.engine.controls import backfills, edits, pruning, reruns, setting_ok
from tasks.engine.queries import waits_for
from tasks.errors import Refused
from tasks.models import Execution, Pool, SystemSettings, Task
from tests.support.engine import Engine
from tests.support.factories import make_task
from tests.support.parts import ON_POSTGRESQL

NAMES = "abcde"
DAY = timedelta(days=1)
START = datetime(2027, 1, 4, tzinfo=UTC)
LIVE = ("queued", "running")

Spec = namedtuple("Spec", "hour waits share locks priority overlap")
Row = namedtuple("Row", "pk name business_date status reason rank taken_outputs")


def specs(index):
    """A task waits for earlier ones on the same date, or for any on the previous date."""
    waits = [(name, "previous", "success") for name in NAMES[index:][:2]]
    for name in NAMES[:index]:
        waits += [(name, "same", ends) for ends in ("success",) * 4 + ("any", "failure")]
    entry = st.lists(st.sampled_from(waits), min_size=1, max_size=2, unique_by=lambda each: each[0])
    return st.builds(
        Spec,
        hour=st.sampled_from([1, 2]),
        waits=st.lists(entry, max_size=2),
        share=st.sampled_from([0, 1, 1, 2, "all"]),
        locks=st.sampled_from([[], [], ["x"], ["y"], ["x", "y"]]),
        priority=st.sampled_from(["normal", "normal", "high"]),
        overlap=st.sampled_from(["skip", "queue", "allow"]),
    )


class Nights(RuleBasedStateMachine):
    def __init__(self, clock, guardian):
        super().__init__()
        clock.set(START)
        self.cleanup = ExitStack()
        self.cleanup.enter_context(transaction.atomic())
        self.cleanup.callback(transaction.set_rollback, True)
        self.clock, self.engine = clock, Engine(guardian)
        self.cleanup.callback(self.engine.registration.leave)
        #: Every execution as it was last seen, pruned or not.
        self.rows = {}
        self.nights, self.were_set_ok = 0, set()

    def teardown(self):
        self.cleanup.close()

    @initialize(drawn=st.tuples(*map(specs, range(len(NAMES)))))
    def create(self, drawn):
        self.specs, self.size, tasks = dict(zip(NAMES, drawn, strict=True)), 3, {}
        Pool.objects.create(name="db", size=self.size)
        SystemSettings.objects.update(slot_wait=0)
        for name, spec in self.specs.items():
            tasks[name] = make_task(
                name,
                schedules=[{"times": [f"0{spec.hour}:00"]}],
                uses={"db": spec.share} if spec.share else {},
                parameters=[{"name": "run", "source": "output", "value": "a.run"}],
                outputs=["run"],
                keep=1,
                **{key: getattr(spec, key) for key in ("locks", "priority", "overlap")},
            )
        for name, spec in self.specs.items():
            for position, entry in enumerate(spec.waits):
                for awaited, day, ends in entry:
                    fields = {"awaited": tasks[awaited], "date": day, "ends": ends}
                    tasks[name].waits.create(entry=position, **fields)
        self.next_night()

    @rule()
    def next_night(self):
        self.nights += 1
        for hour in (1, 2):
            self.clock.set(START + timedelta(days=self.nights - 1, hours=hour))
            self.engine.plan()
            self.engine.sweep()
            self.look()

    @rule(slots=st.sampled_from([9, 1, 2]))
    def claim(self, slots):
        claimed = self.engine.claim(slots)
        self.look()
        for row in (self.rows[each.pk] for each in claimed):
            assert self.waits_are_met(row), f"{row} started before its waits were met"
            self.check_output(row)
            self.check_shares(row)
        if len(claimed) < slots:
            queued = self.with_status("queued")
            assert not list(filter(self.could_start, queued)), self.explain()

    @rule(statuses=st.lists(st.sampled_from(["ok", "ok", "ok", "error"]), min_size=2, max_size=6))
    def work(self, statuses):
        for status in statuses:
            self.claim(9)
            for row in self.with_status("running")[:1]:
                outputs = {"run": str(row.pk)}
                self.engine.finish(Execution.objects.get(pk=row.pk), status, outputs=outputs)
        self.claim(9)

    @rule(back=st.integers(0, 8), action=st.sampled_from([controls.run_again, controls.stop]))
    def by_hand(self, back, action):
        rows = Execution.objects.exclude(status="running").exclude(reason="overlap")
        for execution in rows.order_by("-pk")[back:][:1]:
            with suppress(Refused):
                action(execution, "ann")
        self.look()

    @rule(back=st.integers(0, 3))
    def set_ok(self, back):
        failed = Execution.objects.filter(status__in=["error", "stopped"]).order_by("-pk")
        for execution in failed[back:][:1]:
            outputs = {"run": str(execution.pk)}
            with suppress(Refused):
                setting_ok.set_ok(execution, "ann", "By hand.", outputs)
                self.were_set_ok.add(execution.pk)
        self.look()

    @rule(name=st.sampled_from(NAMES), back=st.integers(0, 1))
    def rerun(self, name, back):
        day = (START + max(self.nights - 1 - back, 0) * DAY).date()
        with suppress(Refused):
            reruns.rerun(Task.objects.get(name=name), day, "ann")
        self.look()

    @rule(name=st.sampled_from(NAMES), days=st.sampled_from([1, 3]))
    def backfill(self, name, days):
        now = timezone.now()
        backfills.backfill(Task.objects.get(name=name), max(now - days * DAY, START), now, "ann")
        self.look()

    @rule(size=st.sampled_from([0, 3, 3]))
    def close_or_open_the_pool(self, size):
        self.size = size
        Pool.objects.update(size=size)
        edits.pools_saved()

    @rule()
    def prune(self):
        self.clock.advance(seconds=10)
        pruning.prune()

    def explain(self):
        why = waits_for(Execution.objects.live())
        return "\n".join(f"{row} {why.get(row.pk, '')}" for row in self.rows.values())

    def look(self):
        stored = Execution.objects.annotate(name=F("task__name")).order_by("pk")
        self.rows |= {values[0]: Row(*values) for values in stored.values_list(*Row._fields)}

    def with_status(self, *statuses):
        return [row for row in self.rows.values() if row.status in statuses]

    def awaited(self, waiter, name, day):
        """The latest execution that the wait means, or else one that is still live."""
        date = waiter.business_date - (DAY if day == "previous" else 0 * DAY)
        rows = [row for row in self.rows.values() if (row.name, row.business_date) == (name, date)]
        rows = [row for row in rows if row.reason != "overlap"]
        return max(rows, key=lambda row: (row.status in LIVE, row.pk), default=None)

    def is_met(self, waiter, name, day, ends):
        if day == "previous" and waiter.business_date == START.date():
            return True
        row = self.awaited(waiter, name, day)
        if ends == "any":
            # Without a row, its due time was skipped for overlap.
            return row is None or row.status not in LIVE
        if day == "previous" and row is not None and row.reason == "not_needed":
            # A handler that had nothing to handle ends its branch for that date alone.
            return True
        status = row and ("ok" if row.pk in self.were_set_ok else row.status)
        return status == {"success": "ok", "failure": "error"}[ends]

    def waits_are_met(self, row):
        entries = self.specs[row.name].waits
        return all(any(self.is_met(row, *wait) for wait in entry) for entry in entries)

    def check_output(self, row):
        waits = [wait for entry in self.specs[row.name].waits for wait in entry if wait[0] == "a"]
        if waits == [("a", "same", "success")] and self.is_met(row, *waits[0]):
            assert row.taken_outputs == {"a.run": str(self.awaited(row, "a", "same").pk)}

    def share_of(self, row):
        share = self.specs[row.name].share
        return 3 if share == "all" else share

    def check_shares(self, row):
        running, spec = self.with_status("running"), self.specs[row.name]
        assert not spec.share or sum(map(self.share_of, running)) <= self.size, "overdrawn"
        for other in (other for other in running if other != row):
            assert not set(spec.locks) & set(self.specs[other.name].locks)
            assert other.name != row.name or spec.overlap == "allow"

    def could_start(self, row):
        """Whether it fits beside all that runs, and all that is ready and may be ahead of it."""
        spec = self.specs[row.name]
        ready = [other for other in self.with_status("queued") if self.waits_are_met(other)]
        if row not in ready:
            return False
        rivals = self.with_status("running")
        for other in (other for other in ready if other != row):
            is_older = other.name == row.name and other.business_date != row.business_date
            if is_older and spec.overlap != "allow":
                rivals += [other] * (other.business_date < row.business_date)
            elif (other.rank, other.pk) < (row.rank, row.pk):
                rivals.append(other)
        if spec.overlap != "allow" and any(other.name == row.name for other in rivals):
            return False
        if any(set(spec.locks) & set(self.specs[other.name].locks) for other in rivals):
            return False
        return not spec.share or sum(map(self.share_of, [row, *rivals])) <= self.size


@pytest.mark.parametrize("examples", [5, pytest.param(25, marks=pytest.mark.thorough)])
def test_work_starts_when_it_is_ready_and_not_before(
    db, clock, shared_guardian, monkeypatch, pytestconfig, examples
):
    monkeypatch.setattr(pruning, "PAUSE", 0)

    @seed(pytestconfig.getoption("hypothesis_seed") or examples)
    def nights():
        return Nights(clock, shared_guardian)

    limits = settings(
        max_examples=max(examples // 3, 2) if ON_POSTGRESQL else examples,
        stateful_step_count=25,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(nights, settings=limits)
