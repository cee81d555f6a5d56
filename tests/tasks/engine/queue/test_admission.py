"""A long queue is admitted in order, without being read whole at each ending."""

import pytest
from django.utils import timezone

from tasks.engine import controls
from tasks.engine.lifecycle import transitions
from tasks.engine.queue import admission, drafts
from tasks.models import Execution, Task
from tests.support.definitions import save
from tests.support.factories import make_task


def queue(task, count):
    now = timezone.now()
    keys = (f"{task.name}:{number}" for number in range(count))
    transitions.enqueue([row for key in keys for row in drafts.runs(task, key, now, now)], now)


@pytest.mark.parametrize("locks", [[], ["ledger"]])
def test_neither_an_ending_nor_a_launch_reads_the_whole_queue(engine, monkeypatch, locks):
    task = make_task("load", locks=locks)
    queue(task, 100)
    read, waiters = [], admission._waiters
    monkeypatch.setattr(admission, "_waiters", lambda ids: read.extend(ids) or waiters(ids))
    first = engine.finish(*engine.claim())
    controls.launch(task, "operator")
    assert [execution.pk for execution in engine.claim()] == [first.pk + 1]
    assert 0 < len(read) < 20


def test_a_freed_lock_reaches_a_waiter_far_down_the_line(engine):
    queue(make_task("busy", locks=["disk"]), 40)
    queue(make_task("load", locks=["ledger"]), 2)
    _busy, load = engine.claim()
    engine.finish(load)
    assert [execution.task.name for execution in engine.claim()] == ["load"]


def test_a_turn_passes_to_a_waiter_that_an_edit_has_given_a_lock(engine):
    definition = {"name": "load", "command": "true"}
    queue(save(definition).task, 2)
    (running,) = engine.claim()
    save(definition | {"locks": ["ledger"]})
    engine.finish(running)
    assert len(engine.claim()) == 1


def test_a_turn_passes_to_a_waiter_whose_lock_the_released_version_took_away(engine):
    task = make_task("load", locks=["ledger"])
    queue(task, 2)
    (running,) = engine.claim()
    # That version's edit does not know `blocked_by`, and so leaves it.
    Task.objects.filter(pk=task.pk).update(locks=[])
    Execution.objects.filter(status="queued").update(blocked_by="locks", locks="")
    engine.finish(running)
    assert len(engine.claim()) == 1
