"""A wait for a step of another workflow, when that workflow runs more than once a date."""

import pytest

from tasks.engine import controls
from tasks.engine.controls import pruning
from tasks.engine.days import record
from tasks.models import Execution
from tests.support.factories import make_task


@pytest.fixture
def ran_at_one(night):
    """`feed` runs at one and at two, and `load` waits from 02:00 for its step `extract`."""
    extract = make_task("extract")
    inner = make_task("inner", members=[extract, make_task("tidy")])
    make_task("feed", blocking=[inner], schedules=[{"times": ["01:00", "02:00", "03:00"]}])
    make_task("load", schedules=[{"times": ["02:00"]}], waits_for=[extract])
    night.at("2027-01-04 01:00")
    for name in ("feed", "extract", "tidy"):
        night.end(name)


def test_it_waits_for_the_run_that_has_yet_to_reach_the_step(night, ran_at_one):
    assert night.at("2027-01-04 02:00") == ["feed"]
    assert night.why("load") == "load waits for extract, which its workflow has not reached."
    assert night.end("feed") == ["extract"]
    assert sorted(night.end("extract")) == ["load", "tidy"]


@pytest.mark.parametrize("repair", ["resume", "step"])
def test_a_run_that_failed_before_the_step_must_be_put_right(night, ran_at_one, repair):
    night.at("2027-01-04 02:00")
    assert night.end("feed", "error") == []
    assert "load waits for feed, which failed at 02:00" in night.why("load")
    if repair == "resume":
        controls.resume(night.last("feed"), "operator")
        assert night.end("feed") == ["extract"]
    else:
        controls.run_again(night.last("extract"), "operator")
    assert "load" in night.end("extract")


def test_a_run_that_is_due_after_the_waiter_is_not_waited_for(night, ran_at_one):
    gate = make_task("gate")
    make_task(
        "late", schedules=[{"times": ["01:30"]}], waits_for=[night.last("extract").task, gate]
    )
    night.at("2027-01-04 01:30")
    night.at("2027-01-04 02:00")
    controls.launch(gate, "operator")
    assert sorted(night.end("gate")) == ["feed", "late"]


@pytest.mark.parametrize(
    ("repair", "running"), [(controls.run_again, ["feed"]), (controls.resume, ["load", "tidy"])]
)
def test_run_again_is_waited_for_but_not_a_resume_that_keeps_the_step(night, repair, running):
    extract = make_task("extract")
    feed = make_task("feed", blocking=[extract, make_task("tidy")])
    make_task("load", schedules=[{"times": ["02:00"]}], waits_for=[extract])
    root = controls.launch(feed, "operator")
    for name, status in (("feed", "ok"), ("extract", "ok"), ("tidy", "error")):
        night.end(name, status)
    root.refresh_from_db()
    repair(root, "operator")
    night.at("2027-01-04 02:00")
    if repair is controls.resume:
        night.end("feed")
    assert sorted(night.running()) == running


@pytest.mark.parametrize("status", ["error", "stopped"])
def test_a_run_again_that_ends_before_the_step_is_waited_for_until_resumed(night, status):
    extract = make_task("extract")
    feed = make_task("feed", blocking=[extract])
    make_task("load", schedules=[{"times": ["02:00"]}], waits_for=[extract])
    controls.launch(feed, "operator")
    night.end("feed")
    night.end("extract")
    controls.run_again(night.last("feed"), "operator")
    night.at("2027-01-04 02:00")
    assert night.end("feed", status) == []
    controls.resume(night.last("feed"), "operator")
    controls.set_active([night.last("load").task], True)
    assert night.running() == ["feed"]
    assert night.end("feed") == ["extract"]
    assert night.end("extract") == ["load"]


def test_a_resume_that_keeps_the_step_and_fails_again_holds_nothing_back(night):
    extract = make_task("extract")
    feed = make_task("feed", members=[make_task("inner", members=[extract, make_task("tidy")])])
    make_task("load", schedules=[{"times": ["02:00"]}], waits_for=[extract])
    controls.launch(feed, "operator")
    night.end("extract")
    night.end("tidy", "error")
    controls.resume(night.last("feed"), "operator")
    night.end("tidy", "error")
    assert night.at("2027-01-04 02:00") == ["load"]


@pytest.mark.parametrize(
    ("repair", "running"), [(controls.resume, ["load"]), (controls.run_again, [])]
)
def test_pruning_does_not_change_whether_a_failed_repair_owes_the_step(
    night, monkeypatch, repair, running
):
    monkeypatch.setattr(pruning, "PAUSE", 0)
    extract = make_task("extract")
    inner = make_task("inner", members=[make_task("fetch"), extract, make_task("tidy")])
    feed = make_task("feed", members=[inner], keep=0)
    make_task("load", schedules=[{"times": ["02:00"]}], waits_for=[extract])
    controls.launch(feed, "operator")
    night.end("fetch")
    night.end("extract")
    night.end("tidy", "error")
    repair(night.last("feed"), "operator")
    night.end(*night.running(), "error")
    night.at("2027-01-04 01:00")
    pruning.prune()
    assert not Execution.objects.exists()
    assert night.at("2027-01-04 02:00") == running


def test_a_run_again_does_not_inherit_what_the_record_says_a_resume_kept(night):
    extract = make_task("extract")
    feed = make_task("feed", blocking=[extract, make_task("tidy")])
    make_task("load", schedules=[{"times": ["02:00"]}], waits_for=[extract])
    root = controls.launch(feed, "operator")
    for name, status in (("feed", "ok"), ("extract", "ok"), ("tidy", "error")):
        night.end(name, status)
    root.refresh_from_db()
    controls.resume(root, "operator")
    night.end("feed")
    night.end("tidy", "error")
    record.keep_plans(Execution.objects.all())
    assert feed.standings.get().kept_plan
    controls.run_again(root, "operator")
    night.end("feed", "error")
    assert night.at("2027-01-04 02:00") == []


def test_a_workflow_that_was_inactive_at_its_later_due_time_blocks(night, ran_at_one):
    controls.set_active([night.last("feed").task], False)
    assert night.at("2027-01-04 02:00") == []
    assert night.why("load").startswith("load waits for feed, which is inactive")


def test_a_due_time_from_before_the_workflow_was_made_is_not_waited_for(night):
    extract = make_task("extract")
    make_task("load", schedules=[{"times": ["18:00"]}], waits_for=[extract])
    controls.launch(extract, "operator")
    night.end("extract")
    night.at("2027-01-04 10:00")
    make_task("feed", blocking=[extract], schedules=[{"times": ["02:00"]}])
    assert night.at("2027-01-04 18:00") == ["load"]


def test_what_starts_when_ready_does_so_once_a_later_run_succeeds_without_the_step(night):
    extract = make_task("extract")
    feed = make_task("feed", blocking=[extract], dependencies_on_warning=False)
    make_task("load", waits_for=[extract], start_when_ready=True)
    controls.launch(feed, "operator")
    night.at("2027-01-04 00:05")
    controls.launch(feed, "operator")
    night.end("feed")
    assert night.end("extract") == ["feed"]
    assert night.end("feed", "warning") == ["load"]
