"""Rerun for a date: in order, once each, and never on stale input."""

from datetime import date

import pytest
from django.utils import timezone

from tasks.db.lock import engine_transaction
from tasks.engine import controls
from tasks.engine.controls import forcing, pruning, rerun_scope, reruns
from tasks.engine.lifecycle import transitions
from tasks.engine.queue import drafts
from tasks.errors import Refused
from tasks.models import Execution, Task
from tests.support.factories import make_task
from tests.support.repairs import finish

pytestmark = pytest.mark.usefixtures("carried_work_runs_at_once")

MONDAY = date(2027, 1, 4)
ROWS = [{"name": "rows", "source": "output", "value": "extract.rows"}]
NEVER = [{"file_exists": {"path": "/nowhere/month-end"}}]


def daily(name, at="01:00", **options):
    return make_task(name, schedules=[{"times": at.split()}], **options)


def rerun(task, downstream=True, day=MONDAY):
    return reruns.rerun(task, day, "ana", downstream=downstream)


def run_the_night(night):
    night.at("2027-01-04 01:00")
    return finish(night)


def in_turn(night):
    """What runs together, round after round."""
    rounds = []
    while running := night.running():
        rounds.append(" ".join(sorted(running)))
        for name in running:
            night.end(name)
    return rounds


def test_a_diamond_runs_in_order_once_each_on_the_new_outputs(night):
    extract = daily("extract")
    left, right = (daily(name, waits_for=[extract]) for name in ("left", "right"))
    join = daily("join", waits_for=[left, right, extract], parameters=ROWS, overlap="allow")
    make_task("publish", waits_for=[join], start_when_ready=True)
    daily("tomorrow", waits_for=[{"awaited": extract, "date": "previous"}])
    make_task("never-launched", waits_for=[extract])
    daily("later", "23:00", waits_for=[extract])
    run_the_night(night)
    rerun(extract)
    assert night.end("extract", outputs={"rows": "new"}) == ["left", "right"]
    assert in_turn(night) == ["left right", "join", "publish"]
    assert night.last("join").taken_outputs == {"extract.rows": "new"}
    assert {row.date for row in Execution.objects.all()} == {MONDAY}


def test_without_downstream_only_the_task_runs_with_its_values(night):
    extract = make_task("extract", parameters=[{"name": "shop", "source": "variable"}])
    controls.launch(extract, "ana", {"shop": "north"})
    controls.launch(make_task("load", waits_for=[extract]), "ana")
    finish(night)
    assert rerun(extract, downstream=False).executions[0].given == {"shop": "north"}
    assert in_turn(night) == ["extract"]


def test_executions_that_have_not_started_are_reused(night):
    extract = daily("extract")
    daily("report", waits_for=[daily("load", waits_for=[extract])])
    night.at("2027-01-04 01:00")
    night.end("extract", "error")
    waiting = list(Execution.objects.live().order_by("-pk"))
    assert rerun(extract).executions[1:] == waiting[::-1]
    assert finish(night) == {"extract": 2, "load": 1, "report": 1}


def test_a_waiter_that_only_lacks_a_slot_waits_for_the_rerun(night):
    extract = daily("extract")
    daily("load", waits_for=[extract])
    night.at("2027-01-04 01:00")
    night.engine.finish(night.last("extract"))
    assert night.last("load").admitted
    rerun(extract)
    assert in_turn(night) == ["extract", "load"]


@pytest.mark.parametrize("running", ["extract", "load"])
def test_it_is_refused_whole_while_a_part_is_running(night, running):
    extract = daily("extract")
    daily("load", waits_for=[extract])
    night.at("2027-01-04 01:00")
    if running == "load":
        night.end("extract")
    with pytest.raises(Refused, match=f"{running} is under way for that date"):
        rerun(extract)
    assert Execution.objects.count() == 2


def test_a_repeat_gives_the_live_result_until_a_part_has_failed(night):
    extract = daily("extract")
    daily("report", waits_for=[daily("load", waits_for=[extract])])
    run_the_night(night)
    first = rerun(extract)
    for name in ("extract", "load"):
        night.running()
        again = rerun(extract)
        assert (again.is_new, again.executions) == (False, first.executions)
        night.end(name, "ok" if name == "extract" else "error")
    assert rerun(extract).is_new
    assert finish(night) == {"extract": 3, "load": 3, "report": 2}


def test_a_rerun_is_live_while_what_it_made_ready_is(night):
    extract = daily("extract")
    load = make_task("load", waits_for=[extract], start_when_ready=True)
    make_task("report", waits_for=[load], start_when_ready=True)
    night.at("2027-01-04 01:00")
    night.end("extract", "error")
    first = rerun(extract)
    for name in ("extract", "load"):
        night.end(name)
        again = rerun(extract)
        assert (again.is_new, again.executions) == (False, first.executions)
    assert finish(night) == {"extract": 2, "load": 1, "report": 1}
    assert rerun(extract).is_new


def test_an_alternative_does_not_let_a_waiter_start_early(night):
    feed = daily("feed")
    daily("load", waits_for=[[feed, daily("spare")]])
    run_the_night(night)
    rerun(feed)
    assert in_turn(night) == ["feed", "load"]


@pytest.mark.parametrize(("status", "ending"), [("ok", "not_needed"), ("error", "running")])
def test_a_handler_follows_the_new_result(night, status, ending):
    load = daily("load")
    make_task("undo", waits_for=[{"awaited": load, "ends": "failure"}], start_when_ready=True)
    run_the_night(night)
    rerun(load)
    night.end("load", status)
    assert night.ending("undo") == ending
    assert Execution.objects.filter(task__name="undo").count() == 2


@pytest.mark.parametrize("log", ["all", "failures"])
def test_it_leads_into_a_workflow_and_out_again(night, log):
    feed = daily("feed")
    steps = [make_task("extract"), make_task("load", waits_for=[feed], parameters=ROWS)]
    steps.append(make_task("tidy"))
    workflow = daily("night", members=steps, log=log)
    daily("after-extract", waits_for=[steps[0]])
    daily("after-tidy", waits_for=[steps[2]])
    daily("after-all", waits_for=[workflow])
    night.at("2027-01-04 01:00")
    night.end("extract", outputs={"rows": "7"})
    finish(night)
    night.at("2027-01-04 01:05")
    pruning.prune()
    assert workflow.executions.exists() == (log == "all")
    rerun(feed)
    assert night.end("feed") == ["load"]
    assert night.last("load").taken_outputs == {"extract.rows": "7"}
    assert in_turn(night) == ["load", "tidy", "after-all after-tidy"]


def test_a_step_runs_alone_or_with_all_after_it(night):
    steps = [make_task(name) for name in "abc"]
    daily("night", members=steps)
    run_the_night(night)
    rerun(steps[1], downstream=False)
    assert in_turn(night) == ["b"]
    rerun(steps[1])
    assert in_turn(night) == ["b", "c"]


def test_a_live_workflow_is_reused_until_its_waiting_step_has_started(night):
    feed = daily("feed")
    daily("night", members=[make_task("slow"), make_task("load", waits_for=[feed])])
    night.at("2027-01-04 01:00")
    night.end("feed")
    with pytest.raises(Refused, match="load is a step of execution"):
        rerun(Task.objects.get(name="load"), downstream=False)
    assert rerun(feed).executions[1] == night.last("night")
    assert night.end("slow") == ["feed"]
    assert night.end("feed") == ["load"]
    assert not rerun(feed).is_new


def test_a_workflow_that_fails_before_the_awaited_step_releases_nobody(night):
    inner = make_task("inner", members=[deep := make_task("deep")])
    workflow = daily("night", members=[make_task("first"), inner])
    daily("mail", waits_for=[deep])
    run_the_night(night)
    rerun(workflow)
    assert night.end("first", "error") == []
    controls.resume(night.last("night"), "ana")
    assert in_turn(night) == ["first", "deep", "mail"]


def test_only_waiters_of_the_last_due_time_follow(night):
    extract = daily("extract", "01:00 03:00")
    daily("early", "01:00", waits_for=[extract])
    daily("late", "03:00", waits_for=[extract])
    run_the_night(night)
    night.at("2027-01-04 03:00")
    finish(night)
    assert rerun(extract).executions[0].due_at.hour == 3
    assert in_turn(night) == ["extract", "late"]


def test_a_paused_waiter_is_left_out_and_said_so(night):
    extract = daily("extract")
    pay = daily("pay", waits_for=[extract])
    run_the_night(night)
    controls.pause([pay], "No more today.", None)
    assert str(rerun(extract).remarks) == "pay is paused, and is left out."
    assert in_turn(night) == ["extract"]


def test_a_due_time_that_is_still_to_come_is_not_run(night):
    extract = daily("extract")
    for moment in ("00:30", "01:00"):
        night.clock.set(f"2027-01-04 {moment}")
        with pytest.raises(Refused, match="has had nothing to run for 2027-01-04"):
            rerun(extract)


def test_each_file_of_the_date_runs_again(night):
    intake = make_task("intake", launch="file", overlap="allow", keep=2)
    daily("load", waits_for=[intake])

    def arrive(name):
        now = timezone.now()
        with engine_transaction():
            fields = {"trigger": "file", "variant": "file", "file": name}
            transitions.enqueue(drafts.runs(intake, name, now, now, **fields), now)

    arrive("a.csv")
    arrive("b.csv")
    run_the_night(night)
    assert [row.file for row in rerun(intake).executions] == ["a.csv", "b.csv", ""]
    assert in_turn(night) == ["intake intake", "load"]
    arrive("c.csv")
    finish(night)
    night.at("2027-01-04 01:05")
    pruning.prune()
    with pytest.raises(Refused, match="no longer known by name"):
        rerun(intake)


def test_too_large_a_rerun_queues_nothing(night, monkeypatch):
    monkeypatch.setattr(rerun_scope, "MAX_RERUN", 1)
    extract = daily("extract")
    daily("load", waits_for=[extract])
    run_the_night(night)
    with pytest.raises(Refused, match="more than 1 executions"):
        rerun(extract)
    assert not Execution.objects.live().exists()


def test_a_waiter_that_was_made_since_does_not_run_for_the_date(night):
    extract = daily("extract")
    run_the_night(night)
    night.at("2027-01-04 12:00")
    daily("pay", waits_for=[extract])
    rerun(extract)
    assert in_turn(night) == ["extract"]


@pytest.mark.parametrize("log", ["all", "failures"])
@pytest.mark.parametrize("again", ["feed", "feed load send"])
def test_a_member_of_a_group_that_was_not_needed_does_not_run(night, again, log):
    feed = daily("feed")
    load = make_task("load", waits_for=[feed] if "load" in again else [])
    close = make_task("close", waits_for=[feed, load])
    month_end = make_task("month-end", members=[close], only_if=NEVER)
    send = make_task("send", waits_for=[month_end])
    daily("night", members=[load, month_end, send], config={"mode": "parallel"}, log=log)
    assert "close" not in run_the_night(night)
    night.at("2027-01-04 01:05")
    pruning.prune()
    rerun(feed)
    assert " ".join(sorted(" ".join(in_turn(night)).split())) == again


def test_what_follows_a_handler_stays_unneeded(night):
    feed, load = daily("feed"), make_task("load")
    undo = make_task("undo", waits_for=[{"awaited": load, "ends": "failure"}])
    daily("night", members=[load, undo, make_task("restore", waits_for=[feed])])
    run_the_night(night)
    rerun(feed)
    assert in_turn(night) == ["feed"]
    assert night.last("night").has_succeeded


def test_a_waiter_that_was_forced_waits_for_the_rerun(night):
    extract = daily("extract")
    daily("load", waits_for=[extract])
    night.at("2027-01-04 01:00")
    night.end("extract", "error")
    forcing.force(night.last("load"), "ben")
    rerun(extract)
    assert in_turn(night) == ["extract", "load"]


def test_the_work_that_a_rerun_has_replaced_is_not_resumed(night):
    workflow = daily("night", members=[make_task(name) for name in "abc"])
    night.at("2027-01-04 01:00")
    for name, status in (("a", "ok"), ("b", "ok"), ("c", "error")):
        night.end(name, status)
    old, new = night.last("night"), rerun(workflow).executions[0]
    night.end("a")
    night.end("b", "error")
    with pytest.raises(Refused, match=f"run again since, as execution {new.pk}"):
        controls.resume(old, "ben")
    controls.resume(new, "ben")
    assert in_turn(night) == ["b", "c"]


def test_a_workflow_is_not_rerun_while_one_of_its_steps_runs_again(night):
    workflow = daily("night", members=[make_task("load"), make_task("pay", overlap="allow")])
    run_the_night(night)
    again = controls.run_again(night.last("pay"), "ben")
    with pytest.raises(Refused, match=f"under way for that date, as execution {again.pk}"):
        rerun(workflow)


def test_a_live_workflow_whose_step_could_start_on_an_alternative_is_not_reused(night):
    feed, spare = daily("feed"), daily("spare")
    daily("night", members=[make_task("slow"), make_task("load", waits_for=[[feed, spare]])])
    night.at("2027-01-04 01:00")
    night.end("feed")
    with pytest.raises(Refused, match="night is under way"):
        rerun(feed)
    finish(night)
    rerun(feed)
    assert in_turn(night) == ["feed", "load"]


def test_all_items_run_again_and_then_what_follows_them(night):
    extract = daily("extract")
    each = make_task("each", waits_for=[extract], for_each={"values": ["north", "south"]})
    daily("night", members=[make_task("before"), each, make_task("after")])
    run_the_night(night)
    rerun(extract)
    assert in_turn(night) == ["extract", "north south", "after"]
