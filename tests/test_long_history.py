"""Work must not grow with the history. It is counted in SQLite's steps, not timed."""

import pytest
from django.db import connection

from scheduler_site.admin.parts.offers import Subject, offers_for
from tasks.engine import controls
from tasks.engine.controls import acknowledging, pruning
from tasks.models import Execution, Task
from tests.support.definitions import apply
from tests.support.factories import make_task, multiply
from tests.support.parts import ON_POSTGRESQL


def steps_of(work):
    counted = []
    connection.connection.set_progress_handler(lambda: counted.append(1), 100)
    work()
    connection.connection.set_progress_handler(None, 0)
    return 100 * len(counted)


def run_once(engine, task):
    controls.launch(task, "operator")
    return engine.finish(*engine.claim())


@pytest.mark.skipif(ON_POSTGRESQL, reason="runs in the SQLite pass")
def test_pages_and_the_engine_do_no_more_work_with_a_long_history(engine, clock, admin_client):
    task = make_task("busy", schedules=[{"cron": "0 * * * *"}])

    def show(address):
        assert admin_client.get(address).status_code == 200

    def run_a_due_time():
        clock.set(engine.plan())
        engine.plan()
        engine.sweep()
        engine.finish(*engine.claim())

    def measure(copies):
        multiply(execution := run_once(engine, task), copies)
        pages = ["/", "/tasks/", f"/tasks/{task.pk}/", "/history/", f"/executions/{execution.pk}/"]
        steps = {number: steps_of(lambda a=page: show(a)) for number, page in enumerate(pages)}
        return steps | {"engine": steps_of(run_a_due_time)}

    short, long = measure(500), measure(50_000)
    assert {name: steps for name, steps in long.items() if steps > 2 * short[name] + 5000} == {}


@pytest.mark.skipif(ON_POSTGRESQL, reason="runs in the SQLite pass")
def test_the_search_for_a_resume_does_not_read_the_history(engine, admin_user):
    apply(
        {"name": "flow", "group": {"mode": "sequential", "members": ["step"]}},
        {"name": "step", "command": "true"},
    )

    def run(status):
        root = controls.launch(Task.objects.get(name="flow"), "operator")
        engine.finish(*engine.claim())
        engine.finish(*engine.claim(), status)
        return Execution.objects.get(pk=root.pk)

    failed = run("error")

    def measure(copies):
        multiply(run("ok"), copies)
        buttons = steps_of(lambda: offers_for(admin_user, [Subject.of(failed)]))
        return buttons + steps_of(lambda: acknowledging.meant_by(failed))

    short = measure(10)
    assert measure(5000) < short + 5000

    resumed = controls.resume(failed, "operator")
    assert acknowledging.meant_by(failed) == resumed
    # As version 0.1.0 stored it.
    Execution.objects.update(origin_id=None)
    assert acknowledging.meant_by(failed) == resumed


def test_due_times_are_planned_between_the_batches_of_a_long_pruning(engine, clock, monkeypatch):
    multiply(run_once(engine, make_task("old", keep=1)), 1000)
    ticking = make_task("ticking", schedules=[{"cron": "* * * * *"}], keep=100)
    left = []

    def while_pruning_pauses(_):
        left.append(Execution.objects.exclude(task=ticking).count())
        clock.set(engine.plan())
        engine.plan()
        engine.finish(*engine.claim())

    clock.advance(seconds=10)
    monkeypatch.setattr(pruning.time, "sleep", while_pruning_pauses)
    pruning.prune()
    assert left[:10] == list(range(901, 0, -100))
    assert ticking.executions.filter(status="ok").count() >= 10
