"""Results that the database does not take at the first try."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from unittest.mock import Mock

import pytest
from django.db import IntegrityError, connection
from django.utils import timezone

from tasks import output
from tasks.engine import controls, specs
from tasks.engine.controls import attempts
from tasks.engine.lifecycle import parking
from tasks.models import Execution, Worker
from tasks.runtime.chunks import Chunk
from tasks.runtime.keeper.spooled import SpooledOutput
from tasks.runtime.results import AttemptInputs, Result
from tasks.runtime.runner import Run
from tasks.runtime.spec import ClaimedAttempt
from tasks.worker import recovery
from tasks.worker.writer import BYTES_PER_TRANSACTION, Writer, _write_chunks, _write_inputs
from tests.support.factories import make_task
from tests.support.parts import ON_POSTGRESQL, wait_for


@contextmanager
def refusing_new_rows(table):
    """As a later version's migration does when it adds a column that must not be null."""
    if ON_POSTGRESQL:
        refuse = f"""
            CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN RAISE not_null_violation; END';
            CREATE TRIGGER refuse BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION refuse()"""
        allow = "DROP FUNCTION refuse CASCADE"
    else:
        refuse = f"""CREATE TRIGGER refuse BEFORE INSERT ON {table}
            BEGIN SELECT RAISE(ABORT, 'NOT NULL constraint failed'); END"""
        allow = "DROP TRIGGER refuse"
    with connection.cursor() as cursor:
        cursor.execute(refuse)
    yield
    with connection.cursor() as cursor:
        cursor.execute(allow)


def test_a_success_whose_step_cannot_be_stored_runs_once_and_goes_on_later(engine, tmp_path):
    day = {"name": "day", "source": "variable"}
    step = make_task("step", "echo $day", parameters=[day])
    task = make_task(
        "load",
        f"echo x >> {tmp_path}/ran",
        parameters=[day | {"value": "monday"}],
        blocking=[step],
        retries=2,
        retry_delay=0,
        repeatable=True,
    )
    execution = controls.launch(task, "operator")
    with refusing_new_rows("tasks_execution"):
        engine.run_all()
        with pytest.raises(IntegrityError):
            parking.finish_parked()
        Worker.objects.update(state="stopped")
        recovery.recover(by_heartbeat=True)
    execution.refresh_from_db()
    assert (execution.status, execution.own_status) == ("waiting", "ok")
    assert "cannot be stored yet" in execution.detail

    Worker.objects.update(state="running")
    parking.finish_parked()
    engine.run_all()
    execution.refresh_from_db()
    assert (execution.status, execution.detail, execution.exit_code) == ("ok", "", 0)
    assert (tmp_path / "ran").read_text() == "x\n"
    assert output.text(step.executions.get()) == "monday\n"


def test_a_group_whose_members_cannot_be_stored_is_not_taken_for_done(engine):
    member = make_task("member", "exit 3")
    execution = controls.launch(make_task("group", members=[member]), "operator")
    with refusing_new_rows("tasks_execution"):
        engine.run_all()
    parking.finish_parked()
    engine.run_all()
    execution.refresh_from_db()
    assert (execution.status, execution.failed_step) == ("error", "member")


def test_a_failure_whose_retry_cannot_be_stored_ends_with_its_detail(engine):
    execution = controls.launch(make_task("load", "exit 3", retries=1, retry_delay=0), "operator")
    (claimed,) = engine.claim()
    with refusing_new_rows("tasks_attempt"):
        engine.run(claimed)
    execution.refresh_from_db()
    assert (execution.status, execution.own_status) == ("waiting", "error")

    parking.finish_parked()
    execution.refresh_from_db()
    assert (execution.status, execution.attempt, execution.detail) == ("error", 1, "Exit code 3.")


@pytest.mark.skipif(not ON_POSTGRESQL, reason="runs in the PostgreSQL pass")
def test_a_session_that_a_failover_left_read_only_is_replaced(transactional_db, engine):
    controls.launch(make_task("load", "exit 0"), "operator")
    (claimed,) = engine.claim()
    run = Run(
        ClaimedAttempt.of(claimed),
        specs.load([claimed.task_id])[claimed.task_id],
        engine.worker.pk,
        bool,
    )
    writer = Writer()
    with engine.keeper.guard("read-only", False) as guard:
        writer.end(run, run.perform(guard))

    def write_in_a_read_only_session():
        with connection.cursor() as cursor:
            cursor.execute("SET default_transaction_read_only = on")
        writer.write()
        connection.close()

    with ThreadPoolExecutor(1) as thread:
        thread.submit(write_in_a_read_only_session).result()
    assert Execution.objects.values_list("status", "detail", "exit_code").get() == ("ok", "", 0)


@pytest.mark.skipif(not ON_POSTGRESQL, reason="runs in the PostgreSQL pass")
def test_output_and_the_loss_of_its_attempt_do_not_deadlock(transactional_db, engine, monkeypatch):
    controls.launch(make_task("load"), "operator")
    (claimed,) = engine.claim()
    note, losses = attempts.note_output_offsets, []

    def lose():
        with closing(connection):
            return engine.finish(claimed, "lost")

    def is_anyone_blocked():
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
            return cursor.fetchone()

    def note_while_another_worker_declares_it_lost(offsets):
        note(offsets)
        losses.append(thread.submit(lose))
        wait_for(is_anyone_blocked)

    monkeypatch.setattr(attempts, "note_output_offsets", note_while_another_worker_declares_it_lost)
    run = Mock(execution=ClaimedAttempt.of(claimed), worker_id=engine.worker.pk)
    with ThreadPoolExecutor(1) as thread:
        _write_chunks({run: [Chunk(0, 2, "hi", [])]}, {})
    assert losses[0].result().status == "lost"


def test_only_the_worker_that_has_an_execution_stores_its_inputs(engine):
    execution = controls.launch(make_task("load"), "operator")
    claim = ClaimedAttempt.of(*engine.claim())
    for worker_id, day in [(engine.worker.pk, "monday"), (engine.worker.pk + 1, "sunday")]:
        inputs = AttemptInputs(1, "operator", None, "", {"day": day}, {})
        _write_inputs([Mock(execution=claim, worker_id=worker_id, inputs=inputs)])
    execution.refresh_from_db()
    assert execution.parameters == {"day": "monday"}


@pytest.mark.parametrize(
    ("unstorable", "ending"), [("exit_code", ("ok", {"rows": "1"})), ("outputs", ("error", None))]
)
def test_no_success_is_stored_without_its_outputs(engine, monkeypatch, unstorable, ending):
    def refusing(store):
        def refuse(given):
            result = given[0] if isinstance(given, list) else given
            if getattr(result, unstorable) is not None:
                raise ValueError
            return store(given)

        return refuse

    for name in ("finish", "park"):
        monkeypatch.setattr(attempts, name, refusing(getattr(attempts, name)))
    command = 'echo rows=1 > "$DUELINE_OUTPUT"'
    task = make_task("load", command, outputs=["rows"], retries=1, retry_delay=0)
    controls.launch(task, "operator")
    engine.run_all()
    assert Execution.objects.values_list("status", "outputs", "attempt").get() == (*ending, 1)


def claimed_run(engine, name):
    controls.launch(make_task(name), "operator")
    (claimed,) = engine.claim()
    spec = specs.load([claimed.task_id])[claimed.task_id]
    return Run(ClaimedAttempt.of(claimed), spec, engine.worker.pk, lambda: True)


def ok(run):
    return Result(run.execution.pk, 1, run.worker_id, "ok", timezone.now())


def test_a_result_waits_for_its_own_output_and_for_no_other(engine):
    chatty, writer = [claimed_run(engine, f"chatty-{n}") for n in range(8)], Writer()
    for run in chatty:
        run.capture.write("x" * 700_000)
        writer.end(run, ok(run))
    assert writer._write_round()
    assert sum(len(output.text(row)) for row in Execution.objects.all()) == BYTES_PER_TRANSACTION
    assert writer._write_round()
    quiet = claimed_run(engine, "quiet")
    quiet.capture.write("done")
    writer.end(quiet, ok(quiet))
    assert writer._write_round()
    assert (writer.held(), writer.backlog) == ({(run.execution.pk, 1) for run in chatty}, 8)
    writer.write()
    stored = [(row.status, len(output.text(row))) for row in Execution.objects.order_by("pk")]
    assert (stored, writer.backlog) == ([("ok", 700_000)] * 8 + [("ok", 4)], 0)


def test_a_result_does_not_wait_for_a_keeper_that_never_tells_the_end(engine, tmp_path):
    run, writer, spooled = claimed_run(engine, "load"), Writer(), SpooledOutput(tmp_path, "t", 0)
    spooled.has_files = True
    run.capture.follow(spooled)
    writer.end(run, ok(run))
    assert not writer._write_round()
    assert Execution.objects.get().status == "ok"
