"""Members that wait for each other make any graph; optional steps; outputs between steps."""

import pytest

from tasks.engine import controls
from tasks.engine.controls import pruning
from tasks.engine.waits.judge import Judge
from tasks.models import Execution
from tests.support.factories import make_task

PARALLEL = {"config": {"mode": "parallel"}}
ROWS = [{"name": "rows", "source": "output", "value": "extract.rows"}]
NOT_NEEDED = {"status": "skipped", "phase": "only_if"}


def launch(task):
    return controls.launch(task, "operator")


def diamond(**options):
    extract = make_task("extract")
    left, right = (make_task(name, waits_for=[extract]) for name in ("left", "right"))
    join = make_task("join", waits_for=[left, right], parameters=ROWS)
    return make_task("night", members=[join, left, right, extract], **PARALLEL | options)


def test_a_join_runs_once_after_both_branches(night):
    launch(diamond())
    assert night.running() == ["extract"]
    assert night.end("extract", outputs={"rows": "3"}) == ["left", "right"]
    assert night.end("left") == ["right"]
    assert night.end("right") == ["join"]
    night.end("join")
    assert night.ending("night") == "ok"
    assert Execution.objects.get(task__name="join").taken_outputs == {"extract.rows": "3"}


def test_a_step_does_not_take_another_run_of_the_date_for_its_own(night):
    group = diamond()
    launch(group.dependencies.last().child)
    night.end("extract")
    launch(group)
    assert night.running() == ["extract"]


def test_a_steps_ending_has_the_waiters_of_no_other_run_judged(engine, monkeypatch):
    """Else a backlog of a workflow's runs costs the square of its length."""
    extract = make_task("extract", overlap="allow")
    load = make_task("load", overlap="allow", waits_for=[extract])
    group = make_task("night", members=[extract, load], overlap="allow", **PARALLEL)
    roots = [launch(group) for _ in range(5)]
    for root in engine.claim():
        engine.run(root)
    step = Execution.objects.get(root=roots[2], task=extract)
    engine.claim()
    judged, judge = [], Judge.judge
    monkeypatch.setattr(
        Judge, "judge", lambda self, row: judged.append(row.root_id) or judge(self, row)
    )

    step.refresh_from_db()
    engine.finish(step)

    assert set(judged) == {roots[2].pk}
    assert [(row.task, row.root_id) for row in engine.claim()] == [(load, roots[2].pk)]


def test_a_failure_skips_what_waits_and_resume_goes_on_with_the_outputs(night):
    root = launch(diamond(keep=1))
    night.end("extract", outputs={"rows": "3"})
    night.end("left", "error")
    night.end("right")
    assert (night.ending("join"), night.last("night").failed_step) == ("dependency", "left")
    controls.resume(root, "operator")
    assert night.end("left", "error") == []
    night.clock.advance(hours=1)
    pruning.prune()
    assert not Execution.objects.filter(task__name="extract").exists()
    controls.resume(night.last("night"), "operator")
    assert night.end("left") == ["join"]
    assert night.last("join").taken_outputs == {"extract.rows": "3"}


def test_a_wait_reaches_into_a_nested_group_that_is_retried(night):
    extract = make_task("extract")
    inner = make_task("inner", members=[make_task("first"), extract], retries=1, retry_delay=0)
    load = make_task("load", waits_for=[extract])
    launch(make_task("night", members=[load, inner], **PARALLEL))
    assert night.end("first", "error") == ["first"]
    assert night.ending("load") == "queued"
    night.end("first")
    assert night.end("extract") == ["load"]


def test_a_step_that_is_never_launched_cannot_be_waited_for_for_ever(night):
    deliver = make_task("deliver")
    load = make_task("load", blocking=[deliver])
    launch(make_task("night", members=[load, make_task("tell", waits_for=[deliver])], **PARALLEL))
    assert night.end("load", "error") == []
    assert [night.ending("tell"), night.ending("night")] == ["dependency", "error"]


def test_a_handler_that_is_not_needed_takes_its_branch_along(night):
    load = make_task("load")
    undo = make_task("undo", waits_for=[{"awaited": load, "ends": "failure"}])
    branch = make_task("branch", members=[undo, make_task("tell")])
    tidy = make_task("tidy", waits_for=[{"awaited": undo, "ends": "any"}])
    launch(make_task("night", members=[load, branch, tidy], **PARALLEL))
    assert night.end("load") == ["tidy"]
    night.end("tidy")
    assert [*map(night.ending, ("undo", "tell", "night"))] == ["not_needed", "not_needed", "ok"]


def test_a_blocked_workflow_makes_the_next_date_queue(night):
    load = make_task("load", waits_for=[make_task("extract")])
    make_task("night", members=[load], schedules=[{"times": ["01:00", "02:00"]}])
    night.at("2027-01-04 01:00")
    night.at("2027-01-04 02:00")
    assert night.ending("night") == "overlap"
    night.at("2027-01-05 01:00")
    assert (night.ending("night"), night.last("night").blocked_by) == ("queued", "overlap")


def test_a_step_that_is_not_needed_lets_what_follows_run(night):
    month_end = make_task("month-end", blocking=[make_task("archive")], retries=2)
    launch(make_task("night", members=[month_end, make_task("deliver")]))
    assert night.end("month-end", **NOT_NEEDED) == ["archive"]
    assert night.end("archive") == ["deliver"]
    night.end("deliver")
    assert [night.ending("month-end"), night.ending("night")] == ["not_needed", "ok"]


def test_a_failure_after_a_step_that_was_not_needed_still_fails_the_workflow(night):
    root = launch(make_task("month-end", blocking=[make_task("archive")]))
    night.end("month-end", **NOT_NEEDED)
    night.end("archive", "error")
    assert (night.ending("month-end"), night.last("month-end").has_failed) == ("warning", True)
    resumed = controls.resume(root, "operator")
    assert resumed.resume_plan["own"] == "ok"


def test_the_members_of_a_group_that_was_not_needed_hold_nobody_up(night, engine):
    extract = make_task("extract")
    launch(make_task("load", waits_for=[extract]))
    launch(make_task("month-end", members=[extract]))
    engine.finish(*engine.claim(), **NOT_NEEDED)
    assert night.running() == ["load"]


@pytest.mark.parametrize("retries", [0, 1])
def test_only_if_is_not_asked_again_once_the_work_has_begun(night, engine, tmp_path, retries):
    flag = tmp_path / "flag"
    flag.touch()
    only_if = [{"file_exists": {"path": str(flag)}}]
    task = make_task("load", f"rm {flag}; false", only_if=only_if, retries=retries, retry_delay=0)
    root = launch(task)
    engine.run_all()
    if not retries:
        controls.resume(root, "operator")
        engine.run_all()
    assert night.ending("load") == "error"


def test_a_later_step_reads_an_output_and_never_an_earlier_runs(night, engine):
    extract = make_task("extract", 'echo rows=7 >> "$DUELINE_OUTPUT"', outputs=["rows"])
    load = make_task("load", 'test "$rows" = 7', parameters=ROWS)
    launch(make_task("night", members=[extract, load]))
    engine.run_all()
    assert night.ending("night") == "ok"
    controls.run_again(night.last("load"), "operator")
    engine.run_all()
    assert night.ending("load") == "ok"
    controls.set_active([extract], False)
    launch(night.last("night").task)
    engine.run_all()
    assert night.ending("load") == "error"


def test_resume_does_not_repeat_a_skipped_waiter_that_was_run_again(night):
    left = make_task("left")
    members = [make_task("other"), left, make_task("join", waits_for=[left])]
    root = launch(make_task("night", members=members, **PARALLEL))
    night.end("other", "error")
    night.end("left", "error")
    for name in ("left", "join"):
        controls.run_again(night.last(name), "operator")
        night.end(name)
    controls.resume(root, "operator")
    assert night.running() == ["other"]


def test_a_step_that_is_marked_as_done_does_not_wait_again(night, engine):
    load = make_task("load", waits_for=[make_task("extract")], wait_until_seconds=60)
    root = launch(make_task("night", members=[load, make_task("report")]))
    night.running()
    night.at("2027-01-04 00:05")
    controls.resume(root, "operator", done={night.last("load").pk: "Loaded by hand."})
    engine.run_all()
    assert night.ending("night") == "ok"


@pytest.mark.parametrize(("ends", "reason"), [("success", "dependency"), ("failure", "not_needed")])
def test_a_long_chain_is_told_and_skipped_in_few_queries(
    night, django_assert_max_num_queries, ends, reason
):
    first = make_task("first")
    chain = [make_task("link-0", waits_for=[{"awaited": first, "ends": ends}])]
    for number in range(1, 25):
        chain.append(make_task(f"link-{number}", waits_for=[chain[-1]]))
    tidy = make_task("tidy", waits_for=[{"awaited": chain[-1], "ends": "any"}])
    launch(make_task("night", members=[first, *chain, tidy], **PARALLEL))
    night.running()
    with django_assert_max_num_queries(100):
        assert "link-0 waits for first, which is running" in night.why("tidy")
    with django_assert_max_num_queries(200):
        assert night.end("first", "error" if ends == "success" else "ok") == ["tidy"]
    assert Execution.objects.filter(reason=reason).count() == len(chain)


def test_resume_hands_on_the_outputs_of_a_step_that_was_run_again(night):
    extract = make_task("extract")
    load = make_task("load", waits_for=[extract], parameters=ROWS)
    root = launch(make_task("night", members=[load, extract], **PARALLEL))
    night.end("extract", outputs={"rows": "1"})
    night.end("load", "error")
    controls.run_again(night.last("extract"), "operator")
    night.end("extract", outputs={"rows": "2"})
    controls.resume(root, "operator")
    assert night.running() == ["load"]
    assert night.last("load").taken_outputs == {"extract.rows": "2"}
