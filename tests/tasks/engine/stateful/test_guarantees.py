import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tasks.engine.controls import pruning
from tests.support.parts import ON_POSTGRESQL
from tests.tasks.engine.stateful.operating import OperatedScheduler


@pytest.mark.parametrize(
    ("examples", "steps"), [(4, 40), pytest.param(15, 60, marks=pytest.mark.thorough)]
)
def test_the_guarantees_hold_whatever_happens(
    db, clock, shared_keeper, monkeypatch, pytestconfig, examples, steps
):
    monkeypatch.setattr(pruning, "PAUSE", 0)

    @seed(pytestconfig.getoption("hypothesis_seed") or steps)
    def scheduler():
        return OperatedScheduler(clock, shared_keeper)

    limits = settings(
        # A move takes about three times as long on PostgreSQL.
        max_examples=max(examples // 3, 2) if ON_POSTGRESQL else examples,
        stateful_step_count=steps,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(scheduler, settings=limits)
