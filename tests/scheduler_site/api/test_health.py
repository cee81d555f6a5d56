from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now

from tasks.liveness import lock_file
from tasks.models import Worker


def health(client):
    response = client.get("/healthz")
    return response.status_code, response.json()


NOT_PLANNING = (503, {"database": True, "planning": False})


@pytest.fixture
def planning(engine):
    Worker.objects.update(planned_at=Now())
    return engine.worker


def test_with_no_worker_it_is_unhealthy(client, db):
    assert health(client) == NOT_PLANNING


def test_a_worker_that_plans_makes_it_healthy(client, planning):
    assert health(client) == (200, {"database": True, "planning": True})


@pytest.mark.parametrize("field", ["planned_at", "heartbeat_at"])
def test_a_worker_whose_planner_or_heartbeat_has_stalled_does_not_count(client, planning, field):
    Worker.objects.update(**{field: Now() - timedelta(minutes=10)})

    assert health(client) == NOT_PLANNING


def test_a_worker_that_has_just_died_does_not_count(client, planning):
    # The file as a killed process leaves it: there, and locked by no one.
    lock_file(planning.token).unlink()
    lock_file(planning.token).touch()

    assert health(client) == NOT_PLANNING


def test_a_duty_that_keeps_failing_is_named_until_it_works_again(client, engine, monkeypatch):
    def after_a_pass(work):
        with engine.registration.troubles.contain("dispatcher"):
            work()
        engine.registration.beat(has_planned=True)
        return health(client)

    healthy = {"database": True, "planning": True}
    assert after_a_pass(lambda: 1 / 0) == (200, healthy)
    monkeypatch.setattr("tasks.worker.troubles.PATIENCE_SECONDS", 0)
    assert after_a_pass(lambda: 1 / 0) == (503, healthy | {"failing": ["dispatcher"]})
    assert after_a_pass(lambda: None) == (200, healthy)


def test_a_database_that_fails_is_told(client, planning):
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE tasks_worker RENAME TO gone")

    assert health(client) == (503, {"database": False, "planning": False})
