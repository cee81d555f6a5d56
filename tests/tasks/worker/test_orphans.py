"""What recovery makes of a dead worker's attempts, on the hand-ticked engine."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from scheduler_site.operations.approvals import approve
from servers.models import Server
from tasks.engine import controls, queries
from tasks.engine.controls import adoption, attempts, pruning
from tasks.engine.controls.setting_ok import set_ok
from tasks.models import Attempt, Execution, OutputChunk, Task, TaskState, Worker
from tasks.runtime.keeper.spools import spools_folder
from tasks.runtime.results import Result
from tasks.runtime.spec import ClaimedAttempt
from tasks.worker import orphans, recovery
from tasks.worker.adopter import Adopter
from tasks.worker.slots import Slots
from tasks.worker.writer import Writer
from tests.support.engine import Engine
from tests.support.factories import make_task


@pytest.fixture
def doomed(engine):
    return Engine(engine.keeper, "doomed")


@pytest.fixture
def server(db):
    return Server.objects.create(name="db1", type="ssh", host="db1.example.com", user="batch")


def claimed_by(owner, task, place=None):
    controls.launch(task, "operator")
    (execution,) = owner.claim()
    if place:
        assert adoption.note_start(ClaimedAttempt.of(execution), owner.worker.pk, place, "{}", "")
    return execution


def die(owner):
    owner.registration._lock_file.close()
    recovery.recover(by_heartbeat=False)


def now_is(execution):
    return Execution.objects.get(pk=execution.pk)


@pytest.mark.parametrize(
    ("options", "most"),
    [({}, 10), ({"preconditions": [{"type": "file_exists", "config": {"path": "/"}}]}, 3)],
)
def test_what_never_began_is_queued_again_with_no_retry_spent_but_not_for_ever(
    engine, server, options, most
):
    execution = controls.launch(make_task("load", server=server, **options), "operator")
    seen = []
    for number in range(most + 1):
        owner = Engine(engine.keeper, f"worker-{number}")
        owner.claim()
        OutputChunk.objects.create(execution=execution, attempt=1, start=0, end=1, text="x")
        die(owner)
        seen.append((now_is(execution).status, now_is(execution).attempt))
    assert seen == [("queued", 0)] * most + [("lost", 1)]
    assert "No retry was spent" in str(execution.events.first().coded_detail)


def test_a_group_that_was_only_claimed_is_queued_again(doomed):
    execution = claimed_by(doomed, make_task("night", type="group", config={}))
    die(doomed)
    assert now_is(execution).status == "queued"


def test_one_that_never_began_follows_a_stop_or_a_deactivation(engine, doomed, server):
    stopped = claimed_by(doomed, make_task("stopped", server=server))
    inactive = claimed_by(doomed, make_task("inactive", server=server))
    controls.stop(now_is(stopped), "operator")
    controls.set_active([inactive.task], False)
    die(doomed)
    assert (now_is(stopped).status, engine.claim()) == ("stopped", [])
    assert not now_is(inactive).is_live


@pytest.mark.parametrize("doubt", ["http", "tied", "celery", "released"])
def test_one_that_may_have_begun_is_never_queued_again(engine, doomed, server, doubt):
    http = {"type": "http", "config": {"url": "http://example.com/"}}
    task = make_task("load", **(http if doubt == "http" else {"server": server}))
    execution = claimed_by(doomed, task, "worker" if doubt == "tied" else None)
    if doubt == "celery":
        Worker.objects.filter(name="doomed").update(executor="celery_worker")
    if doubt == "released":
        Attempt.objects.all().delete()
    die(doomed)
    assert now_is(execution).status == "lost"


def fall_silent(owner):
    silent = Worker.objects.filter(pk=owner.worker.pk)
    silent.update(state="dead", heartbeat_at="2020-01-01T00:00Z")
    orphans.settle(None, by_heartbeat=True)


def test_a_silent_worker_cannot_start_on_a_server_what_was_queued_again(doomed, server):
    execution = claimed_by(doomed, make_task("load", server=server))
    fall_silent(doomed)
    assert now_is(execution).status == "queued"
    attempt = ClaimedAttempt.of(execution)
    assert not adoption.note_start(attempt, doomed.worker.pk, "server", "", "")


def test_what_a_silent_worker_made_of_a_claim_does_not_end_its_next_claim(doomed):
    unmet = [{"file_exists": "/no/such/file"}]
    first = claimed_by(doomed, make_task("night", type="group", config={}, preconditions=unmet))
    fall_silent(doomed)
    doomed.registration.beat()
    (second,) = doomed.claim()
    doomed.run(first)
    assert (second.attempt, now_is(first).status) == (1, "running")


def test_edited_work_inside_a_silent_worker_of_this_host_keeps_its_place(engine, doomed, settings):
    task = make_task("load", type="http", config={"url": "http://example.com/"})
    execution = claimed_by(doomed, task)
    Task.objects.update(revision=2)
    (spools_folder(settings.DUELINE_HOME) / doomed.worker.token).mkdir(parents=True)
    Worker.objects.filter(name="doomed").update(state="dead", heartbeat_at="2020-01-01T00:00Z")
    writer = Writer()
    adopter = Adopter(engine.worker, Slots(engine.registration, engine.keeper, writer), writer)
    adopter.is_behind = orphans.settle(engine.worker, by_heartbeat=True)
    adopter.follow()
    assert (now_is(execution).status, now_is(execution).admitted) == ("lost", True)


def test_an_edit_hides_what_kind_of_work_it_was(doomed, server):
    execution = claimed_by(doomed, make_task("load", server=server))
    assert orphans.kind_of_work(now_is(execution)) == orphans.Kind.ON_SERVER
    Task.objects.update(revision=2)
    assert orphans.kind_of_work(now_is(execution)) == orphans.Kind.UNKNOWN


def test_only_one_worker_gets_it_and_the_old_owner_has_no_say(engine, doomed, server):
    execution = claimed_by(doomed, make_task("load", server=server), "server")
    rival = Engine(engine.keeper, "rival")
    Worker.objects.filter(name="doomed").update(state="dead")
    assert [orphans.settle(each.worker, False) for each in (engine, rival)] == [True, False]
    # Neither the old owner's result, nor doubt about the adopter's own claims, moves it.
    assert doomed.finish(execution, "error").status == "running"
    attempts.take_back(engine.worker.pk, set())
    assert engine.finish(execution).status == "ok"
    assert list(Attempt.objects.values_list("worker_name", "place", "memo")) == [
        ("doomed", None, "")
    ]


def test_the_result_of_a_claim_that_was_queued_again_does_not_end_the_next(engine, server):
    first = claimed_by(engine, make_task("load", server=server), "server")
    result = Result(first.pk, 1, engine.worker.pk, "lost", timezone.now(), handle=first.handle)
    unstarted = replace(result, never_started=True)
    attempts.finish([unstarted])
    (second,) = engine.claim()
    attempts.finish([unstarted, replace(result, status="error")])
    assert (second.attempt, now_is(first).status) == (1, "running")


def test_work_on_a_server_waits_for_a_worker_that_may_take_it(engine, doomed, server):
    task = make_task("load", server=server, workers=["doomed"], timeout=60, repeatable=True)
    execution = claimed_by(doomed, task, "server")
    die(doomed)
    Worker.objects.filter(name="doomed").update(heartbeat_at="2020-01-01T00:00Z")
    assert not orphans.settle(engine.worker, True)
    assert "Out of touch" in queries.waits_for([now_is(execution)])[execution.pk]
    Attempt.objects.update(deadline_at=timezone.now() - timedelta(minutes=1))
    orphans.settle(engine.worker, True)
    assert "no other that may run the task" in Attempt.objects.get().detail
    assert now_is(execution).status == "queued"


def test_a_server_that_is_out_of_reach_is_named(engine, server):
    execution = claimed_by(engine, make_task("load", server=server), "server")
    attempt, worker_id = ClaimedAttempt.of(execution), engine.worker.pk
    adoption.note_out_of_reach(attempt, worker_id, "db1 refused the connection.")
    assert "db1 refused" in queries.waits_for([now_is(execution)])[execution.pk]
    adoption.note_out_of_reach(attempt, worker_id, "")
    assert queries.waits_for([now_is(execution)]) == {}


def lost_with_its_host(doomed, task):
    execution = claimed_by(doomed, task)
    fall_silent(doomed)
    return execution


def test_a_lost_one_keeps_its_place_until_its_keeper_has_said_that_it_is_over(doomed):
    execution = lost_with_its_host(doomed, make_task("load"))
    die(doomed)
    assert (now_is(execution).status, now_is(execution).admitted) == ("lost", True)
    ended = doomed.finish(execution, "lost", detail="Its keeper was killed.")
    assert (ended.status, ended.admitted, ended.detail) == ("lost", False, "Its keeper was killed.")
    assert Attempt.objects.get().place is None


@pytest.mark.parametrize("status", ["error", "lost"])
def test_one_that_was_set_to_ok_stays_so_whatever_its_keeper_says(doomed, status):
    execution = lost_with_its_host(doomed, make_task("load"))
    set_ok(execution, "ann", "Checked the ledger")
    ended = doomed.finish(execution, status, detail="It broke.")
    assert (ended.set_ok_by, Attempt.objects.get().place) == ("ann", None)
    assert "Checked the ledger" in ended.detail


def test_a_lost_one_is_not_pruned_while_its_work_may_run(doomed, monkeypatch):
    def pruned():
        TaskState.objects.update(needs_pruning=True)
        pruning.prune()
        return not Execution.objects.exists()

    monkeypatch.setattr(pruning, "GRACE", timedelta(0))
    execution = lost_with_its_host(doomed, make_task("load", keep=0))
    assert not pruned()
    doomed.finish(execution)
    assert pruned()


@pytest.mark.parametrize(("is_edited", "paid"), [(False, ["100"]), (True, [])])
def test_an_approval_covers_what_is_queued_again_unless_that_was_edited(
    bank, night, is_edited, paid
):
    approve(bank.signer, controls.launch(bank.pay, "clerk"))
    (claimed,) = night.engine.claim()
    if is_edited:
        bank.edit(command=f"echo 999 >> {bank.ledger}")
    unstarted = Result(claimed.pk, 1, claimed.worker_id, "lost", timezone.now(), never_started=True)
    attempts.finish([replace(unstarted, handle=claimed.handle)])
    assert now_is(claimed).status == "queued"
    assert bank.paid() == paid
