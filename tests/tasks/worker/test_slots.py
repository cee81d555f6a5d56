"""What running attempts take of the host and of the database."""

import itertools
import math
import threading
from contextlib import contextmanager

import psycopg
import pytest
from django.db import OperationalError, connections
from django.db.backends.signals import connection_created

from dueline import Outcome
from servers.models import Server
from tasks import wakeup
from tasks.actions.maintains import pool
from tasks.engine import controls, specs
from tasks.models import Execution, SqlMaintain
from tasks.runtime.spec import ClaimedAttempt
from tasks.worker.slots import Slots
from tasks.worker.writer import Writer
from tests.support.factories import make_task
from tests.support.parts import program, wait_for
from tests.support.site import DUELINE
from tests.tasks.worker.test_adoption import only_on_postgresql
from tests.tasks.worker.test_writer import claimed_run, ok


def test_attempts_share_a_few_connections_and_hold_none_while_they_work(
    transactional_db, engine, monkeypatch
):
    SqlMaintain.objects.create(name="query", sql="SELECT 1")
    controls.launch(make_task("first"), "operator")
    engine.run_all()
    after_first = [{"task_succeeded": {"task": "first", "within": 3600}}]
    task = make_task(
        "busy",
        type="maintain",
        config={"name": "query"},
        preconditions=after_first,
        overlap="allow",
    )
    for _ in range(12):
        controls.launch(task, "operator")
    seen, open_at_once, held, all_working = set(), [], [], threading.Barrier(12, timeout=60)

    def count(connection, **_):
        seen.add(connection)
        open_at_once.append(sum(each.connection is not None for each in list(seen)))

    def work(*_, **__):
        all_working.wait()
        held.append(connections["default"].connection is not None)
        return Outcome()

    monkeypatch.setattr(pool, "call", work)
    writer = Writer()
    slots = Slots(engine.registration, engine.keeper, writer)
    spec = specs.load([task.pk])[task.pk]
    connection_created.connect(count)
    for execution in engine.claim():
        slots.start(ClaimedAttempt.of(execution), spec)
    wait_for(lambda: not slots.runs())
    connection_created.disconnect(count)
    writer.write()
    assert {row.status for row in Execution.objects.all()} == {"ok"}
    assert held == [False] * 12
    assert max(open_at_once) <= 4


@pytest.mark.thorough
@pytest.mark.database
@only_on_postgresql
def test_stop_can_connect_while_more_commands_run_than_postgresql_has_connections(site):
    site.apply({"name": "first", "command": "true"})
    with psycopg.connect(site.environment["DUELINE_DATABASE_URL"]) as connection:
        (allowed,) = connection.execute("SHOW max_connections").fetchone()
    count, started = int(allowed) + 10, site.folder / "started"
    started.touch()
    site.apply(
        {
            "name": "busy",
            "command": f"echo >> {started}; exec sleep 600",
            "preconditions": [{"task_succeeded": {"task": "first", "within": "1h"}}],
            "for_each": {"values": [f"item-{number}" for number in range(count)]},
        }
    )
    site.worker("--slots", count)
    site.ended(site.run("first"))
    busy = site.run("busy")
    wait_for(lambda: len(started.read_text()) == count)
    site.command("stop", busy)
    assert site.ended(busy)["status"] == "stopped"


def test_a_worker_raises_its_limit_on_open_files_and_takes_only_the_slots_that_fit(site):
    site.apply({"name": "limit", "command": "ulimit -n"})
    limited = ["--nofile=256:1024", DUELINE, "worker", "--slots", 500]
    worker = site.start(*limited, program=program("prlimit", "util-linux"))
    worker.wait_for("is ready, with 112 slots")
    assert "Using 112 slots instead of 500" in worker.output
    execution = site.run("limit")
    assert (site.ended(execution)["status"], site.log(execution)) == ("ok", "1024\n")


@pytest.mark.parametrize(("backlog", "free"), [(20, 20), (25, 15), (40, 0)])
def test_only_a_long_line_of_unstored_output_takes_slots(engine, backlog, free):
    writer = Writer()
    writer.backlog = backlog
    assert Slots(engine.registration, engine.keeper, writer).free == free


def test_a_long_line_of_unstored_results_takes_slots_until_it_is_stored(engine, monkeypatch):
    monkeypatch.setattr("tasks.worker.slots.MAX_UNSTORED_RESULTS", 2)
    writer, free = Writer(), []
    slots = Slots(engine.registration, engine.keeper, writer)
    for number in range(4):
        run = claimed_run(engine, f"task-{number}")
        writer.end(run, ok(run))
        free.append(slots.free)
    writer.busy = True
    wakeup.alarm.clear()
    writer.write()
    assert [*free, slots.free] == [20, 20, 19, 18, 20]
    assert wakeup.alarm.is_set()


@contextmanager
def database_away(monkeypatch, refusals):
    """New connections are refused: so many times, and then for every second try."""
    wrapper, tries = type(connections["default"]), itertools.count(1)
    connect = wrapper.get_new_connection

    def refuse_or_connect(self, parameters):
        if (number := next(tries)) <= refusals or number % 2:
            raise OperationalError("the database system is shutting down")
        return connect(self, parameters)

    with monkeypatch.context() as patch:
        patch.setattr(wrapper, "get_new_connection", refuse_or_connect)
        yield


def run_in_a_slot(engine, task, away):
    execution, writer = controls.launch(task, "operator"), Writer()
    slots, spec = Slots(engine.registration, engine.keeper, writer), specs.load([task.pk])[task.pk]
    (claimed,) = engine.claim()
    with away:
        slots.start(ClaimedAttempt.of(claimed), spec)
        wait_for(lambda: not slots.runs())
    writer.write()
    execution.refresh_from_db()
    return execution


@pytest.mark.parametrize("reads", ["a condition", "a maintain", "a host key"])
def test_an_attempt_waits_for_a_database_that_is_away(
    transactional_db, engine, sshd, monkeypatch, reads
):
    SqlMaintain.objects.create(name="query", sql="SELECT 1")
    monkeypatch.setattr(pool, "call", lambda *_, **__: Outcome())
    controls.launch(make_task("first"), "operator")
    engine.run_all()
    fields = {
        "a condition": {"preconditions": [{"task_succeeded": {"task": "first", "within": 3600}}]},
        "a maintain": {"type": "maintain", "config": {"name": "query"}},
        "a host key": {"server": Server.objects.create(**sshd.definition("unpinned", host_key=""))},
    }[reads]

    execution = run_in_a_slot(engine, make_task("second", **fields), database_away(monkeypatch, 1))

    assert (execution.status, execution.detail) == ("ok", "")


def test_its_timeout_ends_the_wait_for_the_database(transactional_db, engine, monkeypatch):
    task = make_task("query", type="maintain", config={"name": "query"}, timeout=1)
    assert run_in_a_slot(engine, task, database_away(monkeypatch, math.inf)).status == "timeout"
