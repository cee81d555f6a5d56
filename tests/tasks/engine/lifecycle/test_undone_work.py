"""A workflow is no success, and is not silent, when work that it counts on was not done."""

import pytest

from reports.models import Message
from reports.rules import replace_reports
from scheduler_site.management import following
from tasks.engine import controls
from tasks.engine.controls.resuming_from import resume_from
from tasks.models import Execution, Project, TaskState
from tests.support.definitions import apply, command, refusal
from tests.support.factories import make_task
from tests.tasks.engine.lifecycle.test_workflow import drive, run, steps, tasks

DEFAULT_REPORT = {"type": "maintain", "maintain": "page", "when": ["error", "timeout", "lost"]}


def reported():
    return list(Message.objects.order_by("pk").values_list("task__name", "event"))


@pytest.mark.parametrize("how", ["condition", "pause"])
def test_a_workflow_whose_delivery_was_cancelled_fails_at_every_door(engine, api, monkeypatch, how):
    monkeypatch.setattr(following, "sleep", lambda seconds: engine.run_all())
    chain = [{"task": name, "blocking": True} for name in ("wait", "deliver")]
    report = {"type": "broadcast", "users": ["admin"]}
    apply(
        {"name": "wait", "command": "true", "preconditions": [{"file_exists": "/no/such/file"}]},
        {"name": "deliver", "command": "true"},
        {"name": "night", "command": "true", "dependencies": chain, "reports": [report]},
    )
    if how == "pause":
        command("pause", "wait")
    assert "The step wait was skipped." in refusal(command, "run", "night", "--wait")
    root = api(f"GET executions/{Execution.objects.get(parent=None).pk}")
    assert (root["status"], root["succeeded"], root["failed_step"]) == ("warning", False, "wait")
    assert TaskState.objects.get(task__name="night").attention == "failing"
    assert reported() == [("night", "failed")]


def test_wait_fails_over_a_cancelled_step_of_a_parent_that_does_not_warn(engine, monkeypatch):
    monkeypatch.setattr(following, "sleep", lambda seconds: drive(engine, {"a": "skipped"}))
    task = make_task("night", blocking=tasks("ab"), warn_on_dependency_error=False)
    assert "ok: The step a was skipped." in refusal(command, "run", "night", "--wait")
    assert task.executions.get().status == "ok"


@pytest.mark.parametrize("paused", [False, True])
@pytest.mark.parametrize(
    ("kind", "has_steps", "succeeds"),
    [("blocking", False, False), ("non_blocking", True, False), ("non_blocking", False, True)],
)
def test_only_a_side_branch_with_nothing_after_it_is_optional(
    engine, kind, has_steps, succeeds, paused
):
    step = make_task("step", non_blocking=tasks("d") if has_steps else ())
    controls.pause([step] if paused else [])
    root = run(engine, make_task("night", **{kind: [step]}), step="skipped")
    assert root.has_succeeded == succeeds


def test_a_skip_deep_down_is_named_and_reported_at_the_top(engine):
    top = make_task("top", blocking=[make_task("group", members=tasks("ab"))])
    replace_reports({top: [DEFAULT_REPORT, DEFAULT_REPORT | {"when": ["error"]}]})
    root = run(engine, top, a="skipped")
    assert (root.status, root.detail) == ("warning", "The member group / a was skipped.")
    assert reported() == [("top", "failed")]


@pytest.mark.parametrize(
    ("outcome", "told"), [("skipped", ("inner", "failed")), ("error", ("a", "error"))]
)
def test_a_projects_default_report_tells_of_one_cause_once(engine, outcome, told):
    replace_reports({Project.objects.get(): [DEFAULT_REPORT]})
    run(engine, make_task("top", blocking=[make_task("inner", blocking=tasks("ab"))]), a=outcome)
    assert reported() == [told]


def test_other_recipients_of_the_workflow_hear_of_a_step_that_has_its_own_report(engine):
    (step,) = tasks("a")
    top = make_task("top", blocking=[step])
    replace_reports({step: [DEFAULT_REPORT], top: [DEFAULT_REPORT | {"maintain": "call"}]})
    run(engine, top, a="error")
    assert reported() == [("a", "error"), ("top", "failed")]


def test_a_stopped_step_stops_its_parent_without_a_report(engine):
    top = make_task("top", blocking=tasks("ab"))
    replace_reports({top: [DEFAULT_REPORT]})
    root = run(engine, top, a="stopped")
    assert (root.status, root.detail, reported()) == ("stopped", "The step a was stopped.", [])


def test_undone_work_counts_towards_from_failure_and_is_no_recovery(engine):
    top = make_task("top", blocking=tasks("a"))
    report = DEFAULT_REPORT | {"when": [*DEFAULT_REPORT["when"], "recovered"], "from_failure": 2}
    replace_reports({top: [report]})
    run(engine, top, a="skipped")
    assert reported() == []
    run(engine, top, a="skipped")
    run(engine, top)
    assert reported() == [("top", "failed"), ("top", "recovered")]


def test_a_late_success_whose_steps_never_ran_is_no_success(engine):
    controls.launch(make_task("top", blocking=tasks("a")), "operator")
    (running,) = engine.claim()
    engine.finish(running, "lost")
    root = engine.finish(running, "ok")
    assert (root.status, root.has_succeeded, steps(root)) == ("ok", False, [])
    controls.resume(root, "operator")
    assert drive(engine) == ["a"]


def test_a_group_that_ran_nothing_says_so(engine):
    empty = run(engine, make_task("empty", members=[]))
    assert (empty.status, empty.detail) == (
        "ok",
        "It has no members, so it ran nothing of its own.",
    )


def test_a_group_whose_members_are_all_inactive_fails_until_one_runs(engine):
    off = make_task("off", active=False)
    idle = make_task("idle", members=[off, make_task("away", active=False)])
    replace_reports({idle: [DEFAULT_REPORT]})
    root = run(engine, idle)
    assert (root.status, root.has_succeeded, root.failed_step) == ("stopped", False, "off")
    assert root.detail.endswith("None of its members ran: each is inactive or deleted.")
    assert reported() == [("idle", "failed")]

    again = controls.resume(root, "operator")
    drive(engine)
    again.refresh_from_db()
    assert again.has_failed
    controls.set_active([off], True)
    last = controls.resume(again, "operator")
    assert drive(engine) == ["off"]
    assert Execution.objects.get(pk=last.pk).has_succeeded


@pytest.mark.parametrize("how", ["continue_on_error", "dependencies_on_error"])
def test_a_success_after_a_failure_is_repeated_only_by_resuming_from_a_step(engine, how):
    if how == "continue_on_error":
        top = make_task("top", members=tasks("ab"), config={"mode": "sequential", how: True})
    else:
        top = make_task("a", blocking=tasks("b"), **{how: True})
    root = run(engine, top, a="error")
    controls.resume(root, "operator")
    assert drive(engine) == ["a"]
    resume_from(root, "a", "operator")
    assert drive(engine) == ["a", "b"]
