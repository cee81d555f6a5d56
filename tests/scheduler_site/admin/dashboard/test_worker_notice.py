import shutil
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db.models.functions import Now

from tasks.liveness import lock_file
from tasks.models import Worker
from tests.support.parts import ON_POSTGRESQL


@pytest.fixture
def page(admin_client, engine):
    return lambda: admin_client.get("/").text


def fall_silent():
    Worker.objects.update(heartbeat_at=Now() - timedelta(days=1))


def test_a_worker_that_cannot_store_its_heartbeat_is_not_called_dead(page, engine):
    fall_silent()
    assert "tests is running but silent" in page()
    assert "No worker is alive" not in page()
    lock_file(engine.worker.token).unlink()
    assert "No worker is alive" in page()


@pytest.mark.skipif(ON_POSTGRESQL, reason="PostgreSQL's disk is out of sight")
def test_a_full_disk_is_named(page, monkeypatch):
    fall_silent()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    assert "home is full" in page()
    assert "No worker is alive" not in page()


def test_a_duty_that_keeps_failing_is_named(page):
    assert "keeps failing" not in page()
    Worker.objects.update(failing=["dispatcher"])
    assert "The worker tests keeps failing." in page()
    assert "What fails: dispatcher." in page()
