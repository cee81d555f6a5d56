"""The random nights of `test_waits_and_pools.py`, with an operator who holds, skips and forces."""

from contextlib import suppress

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule, run_state_machine_as_test

from tasks.engine.controls import forcing, holds, pruning, skipping
from tasks.errors import Refused
from tasks.models import Execution, Task
from tests.support.parts import ON_POSTGRESQL
from tests.tasks.engine.stateful.test_waits_and_pools import DAY, NAMES, START, Nights

names = st.sampled_from(NAMES)
#: From the latest night.
offsets = st.sampled_from([0, 0, 1, -1])


class OperatedNights(Nights):
    def __init__(self, clock, guardian):
        #: By name and date, where None is all dates: whether it is held.
        self.holds = {}
        self.skipped_dates, self.skipped_ids, self.forced_ids = set(), set(), set()
        super().__init__(clock, guardian)

    def date(self, offset):
        return None if offset is None else START.date() + max(self.nights - 1 + offset, 0) * DAY

    @rule(name=names, offset=st.none() | offsets)
    def hold(self, name, offset):
        _hold, is_new = holds.hold(Task.objects.get(name=name), day := self.date(offset), "ann")
        for row in self.with_status("queued") if is_new else ():
            if row.name == name and day in (None, row.business_date):
                self.forced_ids.discard(row.pk)
        if day is None:
            self.holds = {key: held for key, held in self.holds.items() if held or key[0] != name}
        self.holds[name, day] = True
        self.claim(9)

    @rule(offset=st.none() | offsets)
    def release(self, offset):
        day = self.date(offset)
        for name in sorted({name for (name, _day), held in self.holds.items() if held})[:1]:
            with suppress(Refused):
                holds.release(Task.objects.get(name=name), day, "ann")
                if day is None:
                    self.holds = {key: held for key, held in self.holds.items() if key[0] != name}
                self.holds[name, day] = False
        self.claim(9)

    @rule(name=names, offset=offsets)
    def skip(self, name, offset):
        with suppress(Refused):
            skipping.skip_date(Task.objects.get(name=name), self.date(offset), "ann")
            self.skipped_dates.add((name, self.date(offset)))
        self.claim(9)

    @rule()
    def unskip(self):
        for name, day in sorted(self.skipped_dates)[-1:]:
            skipping.unskip_date(Task.objects.get(name=name), day, "ann")
            self.skipped_dates.remove((name, day))
        self.claim(9)

    @rule(back=st.integers(0, 4))
    def force(self, back):
        for execution in Execution.objects.filter(status="queued").order_by("-pk")[back:][:1]:
            forcing.force(execution, "ann")
            self.forced_ids.add(execution.pk)
        self.claim(9)

    @invariant()
    def a_skipped_date_waits_only_for_its_turn(self):
        for row in self.with_status("queued"):
            if (row.name, row.business_date) in self.skipped_dates:
                assert row.pk not in self.forced_ids, self.explain()
                assert not super().waits_are_met(row), self.explain()

    def look(self):
        super().look()
        self.skipped_ids.update(Execution.objects.filter(phase="skip").values_list("pk", flat=True))

    def waits_are_met(self, row):
        """Whether it may start."""
        place = (row.name, row.business_date)
        if place in self.skipped_dates:
            return False
        is_held = self.holds.get(place, self.holds.get((row.name, None)))
        return row.pk in self.forced_ids or (not is_held and super().waits_are_met(row))

    def is_met(self, waiter, name, day, ends):
        row = self.awaited(waiter, name, day)
        if row is not None and row.pk in self.skipped_ids:
            return ends != "failure"
        return super().is_met(waiter, name, day, ends)

    def check_output(self, row):
        source = self.awaited(row, "a", "same")
        if source is None or source.pk not in self.skipped_ids:
            super().check_output(row)
        elif all(wait[:2] != ("a", "previous") for it in self.specs[row.name].waits for wait in it):
            assert not row.taken_outputs


@pytest.mark.parametrize("examples", [4, pytest.param(25, marks=pytest.mark.thorough)])
def test_nothing_held_or_skipped_starts_and_all_else_does(
    db, clock, shared_guardian, monkeypatch, pytestconfig, examples
):
    monkeypatch.setattr(pruning, "PAUSE", 0)

    @seed(pytestconfig.getoption("hypothesis_seed") or examples)
    def nights():
        return OperatedNights(clock, shared_guardian)

    limits = settings(
        max_examples=max(examples // 3, 2) if ON_POSTGRESQL else examples,
        stateful_step_count=25,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(nights, settings=limits)
