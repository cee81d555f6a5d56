import pytest
from django.db import connection

from tasks.engine import controls
from tasks.models import Execution, Worker
from tasks.worker import recovery
from tests.support.factories import make_task
from tests.support.parts import ON_POSTGRESQL


@pytest.mark.skipif(ON_POSTGRESQL, reason="runs in the SQLite pass")
def test_a_claim_needs_nothing_that_sqlite_learnt_in_3_35(
    engine, monkeypatch, django_assert_max_num_queries
):
    first, second, third = (controls.launch(make_task(name), "operator") for name in "abc")
    monkeypatch.setattr(type(connection.features), "can_return_rows_from_bulk_insert", False)
    with django_assert_max_num_queries(20) as queries:
        batches = [engine.claim(2) for _ in range(3)]
    assert batches == [[first, second], [third], []]
    assert [(row.attempt, row.due_at) for row in batches[1]] == [(1, third.due_at)]
    assert {row.status for row in Execution.objects.all()} == {"running"}
    assert not [query for query in queries if "RETURNING" in query["sql"]]


def test_a_claim_that_commits_after_its_worker_was_declared_dead_is_lost(engine):
    execution = controls.launch(make_task("load", type="http"), "operator")
    engine.claim()
    recovery.recover(by_heartbeat=False)
    assert Execution.objects.get().status == "running"
    Worker.objects.update(state="dead")
    recovery.recover(by_heartbeat=False)
    execution.refresh_from_db()
    assert (execution.status, execution.admitted) == ("lost", True)
