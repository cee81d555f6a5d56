"""Random nights in which someone also acknowledges, undoes, notes, previews and backfills."""

from contextlib import suppress

import pytest
from django.utils import timezone
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import rule, run_state_machine_as_test

from scheduler_site import operations
from tasks.engine.controls import acknowledging, pruning
from tasks.errors import Refused
from tasks.models import Acknowledgement, Attention, Execution, ExecutionEvent, Need, Standing, Task
from tests.tasks.engine.stateful.test_waits_and_pools import NAMES, START, Nights

_TABLES = (Execution, ExecutionEvent, Need, Standing, Attention)


def everything():
    return [list(model.objects.order_by("pk").values()) for model in _TABLES]


class Shifts(Nights):
    def some(self, back, **which):
        return Execution.objects.filter(**which).order_by("-pk")[back:][:1]

    def of_date(self, name, day):
        rows = self.rows.values()
        return [row for row in rows if (row.name, row.business_date) == (name, day)]

    @rule(back=st.integers(0, 2))
    def acknowledge(self, back):
        for execution in self.some(back, status="error"):
            with suppress(Refused):
                operations.acknowledge_execution(None, execution)
            assert not Attention.objects.filter(execution_id=execution.pk).exists()

    @rule()
    def undo_all(self):
        """The failures on the dashboard are then those that nobody has put right, once each."""
        batches = Acknowledgement.objects.order_by("-at").values_list("batch", flat=True)
        for batch in dict.fromkeys(batches):
            kept = Acknowledgement.objects.filter(batch=batch).select_related("task")
            acknowledging.undo(list(kept), "ann")
        self.look()
        expected = {
            (row.name, row.business_date)
            for row in self.with_status("error")
            if not any(
                later.pk > row.pk and has_succeeded(later)
                for later in self.of_date(row.name, row.business_date)
            )
        }
        shown = Attention.objects.filter(kind__in=Attention.FAILURES)
        assert sorted(shown.values_list("task__name", "date")) == sorted(expected), self.explain()

    @rule(back=st.integers(0, 8))
    def preview_then_stop(self, back):
        for execution in self.some(back, status="queued"):
            operations.note(None, execution, "Seen.")
            before = everything()
            preview = operations.stop_with_receipt(None, execution, dry_run=True)
            assert everything() == before
            assert operations.stop_with_receipt(None, execution).changes == preview.changes
        self.look()

    @rule(name=st.sampled_from(NAMES))
    def backfill_missing(self, name):
        self.look()
        task = Task.objects.get(name=name)
        queued = operations.backfill(None, task, START, timezone.now(), missing=True)
        for new in (execution for execution in queued if execution.pk not in self.rows):
            earlier = [row for row in self.of_date(name, new.date) if row.reason != "overlap"]
            assert not any(map(has_succeeded, earlier[-1:])), self.explain()
        self.look()


def has_succeeded(row):
    return row.status == "ok" or row.reason == "not_needed"


@pytest.mark.parametrize("examples", [3, pytest.param(20, marks=pytest.mark.thorough)])
def test_no_failure_is_lost_and_no_success_is_repeated(
    db, clock, shared_guardian, monkeypatch, pytestconfig, examples
):
    monkeypatch.setattr(pruning, "PAUSE", 0)

    @seed(pytestconfig.getoption("hypothesis_seed") or examples)
    def shifts():
        return Shifts(clock, shared_guardian)

    limits = settings(
        max_examples=examples,
        stateful_step_count=30,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(shifts, settings=limits)
