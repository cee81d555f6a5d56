"""Resume, Run again, backfills and repeated requests do no work twice, also after pruning."""

import pytest
from auditlog.models import LogEntry

from tasks.engine import controls
from tasks.engine.controls import backfills, pruning
from tasks.engine.queue.gates import overlap
from tasks.errors import Refused
from tasks.models import Execution, PrunedLaunch, Task, Worker
from tests.support.clock import at
from tests.support.engine import Engine
from tests.support.factories import make_task
from tests.tasks.engine.lifecycle.test_workflow import drive, run, tasks

DAYS = {"start": "2027-01-01", "end": "2027-01-03 23:00"}


@pytest.fixture
def prune(clock, monkeypatch):
    monkeypatch.setattr(pruning, "PAUSE", 0)

    def prune(**passing):
        clock.advance(**passing or {"seconds": 10})
        pruning.prune()
        pruning.tidy()

    return prune


def step(root, name):
    return Execution.objects.get(root=root, task__name=name)


@pytest.fixture
def failed(engine, clock):
    """A workflow that has failed at c, which has the dependency d. Successes are not kept."""
    inner = make_task("inner", members=[*tasks("b"), make_task("c", blocking=tasks("d"))])
    top = make_task("top", members=[*tasks("a"), inner, *tasks("e")])
    Task.objects.update(log="failures")
    return run(engine, top, c="error")


@pytest.mark.parametrize("pruned", [False, True])
def test_resume_passes_over_a_step_that_has_been_run_again(engine, failed, prune, pruned):
    again = controls.run_again(step(failed, "c"), "operator")
    assert drive(engine) == ["c", "d"]
    if pruned:
        prune(days=30)
        prune(days=30)
        assert not Execution.objects.filter(pk=again.pk).exists()
    resumed = controls.resume(failed, "operator")
    assert drive(engine) == ["e"]
    assert Execution.objects.get(pk=resumed.pk).has_succeeded


def test_resume_goes_on_from_where_a_run_again_has_failed(engine, failed):
    first = controls.run_again(step(failed, "c"), "operator")
    drive(engine, {"c": "error"})
    controls.run_again(first, "operator")
    drive(engine, {"d": "error"})
    controls.resume(failed, "operator")
    assert drive(engine) == ["d", "e"]


def test_a_run_again_from_the_first_workflow_counts_for_its_resumption(engine, failed):
    resumed = controls.resume(failed, "operator")
    drive(engine, {"c": "error"})
    controls.run_again(step(failed, "c"), "operator")
    drive(engine)
    controls.resume(resumed, "operator")
    assert drive(engine) == ["e"]


def test_a_run_again_is_not_resumed_once_its_workflow_has_done_the_work(engine, failed):
    again = controls.run_again(step(failed, "c"), "operator")
    drive(engine, {"d": "error"})
    controls.resume(failed, "operator")
    drive(engine)
    with pytest.raises(Refused, match="nothing to resume"):
        controls.resume(again, "operator")


@pytest.mark.parametrize(("by_hand", "worked"), [(False, ["a", "b"]), (True, [])])
def test_a_step_that_ran_ahead_of_its_turn_runs_after_the_one_before(engine, by_hand, worked):
    root = run(engine, make_task("night", members=tasks("ab")), a="error")
    controls.run_again(step(root, "b"), "operator")
    drive(engine)
    controls.resume(root, "operator", done={step(root, "a").pk: "Copied"} if by_hand else {})
    assert drive(engine) == worked


def test_resume_waits_for_a_run_again_that_is_live(failed):
    again = controls.run_again(step(failed, "c"), "operator")
    with pytest.raises(Refused, match=f"Execution {again.pk} is doing some of this work"):
        controls.resume(failed, "operator")


def test_a_launch_of_the_same_task_for_another_purpose_does_not_count(engine, failed):
    run(engine, Task.objects.get(name="c"))
    controls.resume(failed, "operator")
    assert drive(engine) == ["c", "d", "e"]


def test_a_workflow_that_is_run_again_whole_owes_nothing_to_the_earlier_one(engine, failed):
    again = controls.run_again(failed, "operator")
    drive(engine, {"a": "error"})
    controls.resume(again, "operator")
    assert drive(engine) == ["a", "b", "c", "d", "e"]
    with pytest.raises(Refused, match="nothing to resume"):
        controls.resume(failed, "operator")


def work_on(engines, failing=""):
    """Returns the names of the workers on which a task other than a group did its work."""
    worked = []
    while claimed := [(each, running) for each in engines for running in each.claim()]:
        for each, running in claimed:
            does_work = not running.task.is_group and "own" not in running.resume_plan
            worked += [each.worker.name] * does_work
            each.finish(running, "error" if does_work and each.worker.name == failing else "ok")
    return sorted(worked)


@pytest.mark.parametrize("is_step", [False, True])
def test_resume_leaves_out_the_workers_on_which_a_task_has_succeeded(engine, is_step):
    engines = [engine, Engine(engine.keeper, "other")]
    task = make_task("clean", run_on="every")
    controls.launch(make_task("night", members=[task]) if is_step else task, "operator")
    assert work_on(engines, failing="other") == ["other", "tests"]
    resumed = controls.resume(task.executions.get(status="error"), "operator")
    assert work_on(engines, failing="other") == ["other"]
    last = controls.resume(resumed, "operator")
    assert work_on(engines) == ["other"]
    assert Execution.objects.get(pk=last.pk).has_succeeded


@pytest.mark.parametrize("is_step", [False, True])
def test_work_on_other_workers_does_not_count_for_one_that_is_away(engine, is_step):
    engines = [engine, Engine(engine.keeper, "other")]
    task = make_task("clean", run_on="every")
    controls.launch(make_task("night", members=[task]) if is_step else task, "operator")
    work_on(engines, failing="other")
    failure = task.executions.get(status="error")
    Worker.objects.filter(name="other").update(state="stopped")
    if not is_step:
        controls.run_again(failure, "operator")
        work_on([engine])
    controls.resume(failure, "operator")
    assert work_on([engine]) == []
    Worker.objects.filter(name="other").update(state="running")
    assert work_on(engines) == ["other"]


def test_a_due_time_that_a_backfill_has_put_right_is_not_resumed(engine, clock):
    task = make_task("night", blocking=tasks("a"), schedules=[{"cron": "0 2 * * *"}])
    clock.set("2027-01-04 02:00")
    engine.plan()
    drive(engine, {"a": "error"})
    backfills.backfill(task, at("2027-01-04"), at("2027-01-05"), "operator")
    drive(engine)
    with pytest.raises(Refused, match="nothing to resume"):
        controls.resume(task.executions.earliest("pk"), "operator")


@pytest.mark.parametrize("then", ["pruned", "resumed"])
def test_nor_once_that_backfill_is_pruned_or_was_resumed(engine, clock, prune, then):
    task = make_task("night", blocking=tasks("a"), schedules=[{"cron": "0 2 * * *"}])
    Task.objects.update(log="failures")
    clock.set("2027-01-04 02:00")
    engine.plan()
    drive(engine, {"a": "error"})
    (backfill,) = backfills.backfill(task, at("2027-01-04"), at("2027-01-05"), "operator")
    if then == "resumed":
        drive(engine, {"a": "error"})
        controls.resume(backfill, "operator")
    drive(engine)
    prune()
    with pytest.raises(Refused, match="nothing to resume"):
        controls.resume(task.executions.earliest("pk"), "operator")


def test_a_workflow_is_not_resumed_twice_once_its_resumption_is_pruned(engine, failed, prune):
    resumed = controls.resume(failed, "operator")
    drive(engine)
    prune(days=30)
    prune(days=30)
    with pytest.raises(Refused, match=f"as execution {resumed.pk}, which ended ok and is pruned"):
        controls.resume(failed, "operator")
    Execution.objects.all().delete()
    prune()
    assert not PrunedLaunch.objects.exists()


@pytest.mark.parametrize("run_on", ["one", "every"])
def test_a_key_is_remembered_for_a_day_after_its_execution_is_pruned(engine, api, prune, run_on):
    region = {"name": "region", "source": "variable"}
    make_task("load", log="failures", run_on=run_on, parameters=[region])

    def request(region="north", status=201):
        body = {"parameters": {"region": region}}
        return api("POST tasks/load/run", body, status, **{"Idempotency-Key": "order 7"})

    first = request()
    drive(engine)
    prune()
    prune(hours=23)
    second = request()
    assert (second["id"], second["status"], second["succeeded"]) == (first["id"], "ok", True)
    assert "other values" in str(request("south", 409))
    assert not Execution.objects.exists()
    assert LogEntry.objects.filter(object_repr="load").count() == 1
    prune(hours=2)
    assert request()["id"] > first["id"]


def test_a_launch_without_a_key_leaves_nothing_behind(engine, prune):
    run(engine, make_task("load", log="failures"))
    prune()
    assert not Execution.objects.exists()
    assert not PrunedLaunch.objects.exists()


@pytest.fixture
def daily(engine, clock):
    return make_task("daily", schedules=[{"cron": "0 2 * * *"}])


@pytest.mark.parametrize("first_day", [None, "ok", "error"])
def test_a_backfill_that_is_sent_again_while_it_runs_launches_nothing(
    engine, api, daily, first_day
):
    first = api("POST tasks/daily/backfill", DAYS)
    if first_day:
        engine.finish(*engine.claim(), first_day)
    assert api("POST tasks/daily/backfill", DAYS) == first | {"succeeded": int(first_day == "ok")}
    assert daily.executions.count() == 3


def test_a_backfill_that_ends_while_its_twin_waits_for_the_lock_is_not_repeated(
    engine, clock, daily
):
    span, asked_at = (at("2027-01-01"), at("2027-01-04")), at("2027-01-04 00:00:29")
    first = backfills.backfill(daily, *span, "operator")
    drive(engine)
    assert backfills.backfill(daily, *span, "operator", asked_at) == first
    assert not set(backfills.backfill(daily, *span, "operator")) & set(first)


def test_an_overlapping_backfill_adds_only_what_is_not_under_way(engine, api, clock, daily):
    one, two, three = api("POST tasks/daily/backfill", DAYS)["executions"]
    engine.finish(*engine.claim(), "error")
    engine.finish(*engine.claim(), "ok")
    Task.objects.update(overlap="queue")
    clock.set("2027-01-04 02:00")
    engine.plan()
    today = daily.executions.latest("pk").pk
    again, *rest = api("POST tasks/daily/backfill", DAYS | {"end": "2027-01-05"})["executions"]
    assert again not in (one, two, three, today)
    assert rest == [two, three, today]


def test_a_worker_does_not_catch_up_on_what_was_backfilled_during_its_outage(engine, clock, daily):
    Task.objects.update(missed="all")
    clock.set("2027-01-06 12:00")
    backfills.backfill(daily, at("2027-01-05"), at("2027-01-06"), "operator")
    engine.plan()
    runs = [(row.due_at.day, row.trigger) for row in daily.executions.order_by("due_at")]
    assert runs == [(4, "catch_up"), (5, "backfill"), (6, "catch_up")]


def test_a_backfill_of_the_first_missed_day_leaves_the_record_of_the_others(engine, clock, daily):
    Task.objects.update(missed="latest")
    make_task("other", schedules=[{"cron": "0 2 * * *"}], missed="all")
    clock.set("2027-01-06 12:00")
    backfills.backfill(daily, at("2027-01-04"), at("2027-01-05"), "operator")
    engine.plan()
    assert daily.executions.get(reason="missed").last_due_at == at("2027-01-05 02:00")


def test_a_backfilled_due_time_is_not_launched_while_it_is_still_in_time(engine, clock, daily):
    Task.objects.update(overlap="queue", start_within=7200)
    clock.set("2027-01-04 03:00")
    backfills.backfill(daily, at("2027-01-04"), at("2027-01-05"), "operator")
    engine.plan()
    assert drive(engine) == ["daily"]


def test_a_backfill_that_the_queue_has_no_room_for_is_refused_whole(api, daily, monkeypatch):
    for module in (overlap, backfills):
        monkeypatch.setattr(module, "QUEUE_LIMIT", 4)
    api("POST tasks/daily/backfill", DAYS)
    answer = api("POST tasks/daily/backfill", {"start": "2026-12-01", "end": "2026-12-03"}, 409)
    assert "has room for 1 more, and this needs 2" in str(answer)
    assert daily.executions.count() == 3
