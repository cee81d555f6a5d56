import itertools
import random

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from tasks import output
from tasks.engine import controls
from tasks.errors import Refused
from tasks.models import Execution, Task
from tests.support.factories import make_task


def drive(engine, outcomes=None, slots=20, shuffle=None):
    """End each claimed execution as told. Returns the names of the tasks that did work."""
    worked, running = [], []
    while running := running + engine.claim(slots - len(running)):
        execution = running.pop(shuffle.randrange(len(running)) if shuffle else 0)
        task, carried = execution.task, execution.resume_plan.get("own")
        if not task.is_group and not carried:
            worked.append(task.name)
        engine.finish(execution, carried or (outcomes or {}).get(task.name, "ok"))
    return worked


def run(engine, task, **outcomes):
    execution = controls.launch(task, "operator")
    drive(engine, outcomes)
    return Execution.objects.get(pk=execution.pk)


def steps(root):
    rows = Execution.objects.filter(root=root).order_by("pk")
    return [(row.task.name, row.reason or row.status) for row in rows]


def tasks(names):
    return [make_task(name) for name in names]


def test_a_failed_blocking_step_cancels_the_rest_and_warns_the_parent(engine):
    parent = make_task("parent", blocking=tasks("abc"), non_blocking=tasks("d"))
    root = run(engine, parent, b="error")
    assert steps(root) == [("a", "ok"), ("d", "ok"), ("b", "error"), ("c", "dependency")]
    assert (root.status, root.detail) == ("warning", "The step b failed.")


def test_a_timeout_launches_what_follows_on_error_once(engine):
    root = run(engine, make_task("a", blocking=tasks("b"), dependencies_on_error=True), a="timeout")
    assert (root.status, steps(root)) == ("timeout", [("b", "ok")])


def test_a_parent_that_does_not_warn_does_not_wait_for_non_blocking_steps(engine):
    controls.launch(make_task("a", non_blocking=tasks("b"), warn_on_dependency_error=False), "x")
    assert engine.finish(*engine.claim()).status == "ok"
    assert drive(engine) == ["b"]


def test_two_parents_each_run_a_shared_dependency(engine):
    shared = tasks("s")
    for name in "ab":
        controls.launch(make_task(name, blocking=shared), "operator")
    assert drive(engine) == ["a", "b", "s", "s"]


@pytest.mark.parametrize("remove", [controls.delete, lambda b: controls.set_active(b, False)])
def test_a_step_removed_while_its_parent_runs_is_a_visible_skip(engine, remove):
    b, c = tasks("bc")
    root = controls.launch(make_task("a", blocking=[b, c]), "operator")
    (running,) = engine.claim()
    remove([b])
    engine.finish(running)
    drive(engine)
    assert steps(root) == [("b", "inactive"), ("c", "ok")]


def test_fifty_levels_run_on_one_slot(engine):
    task = make_task("0")
    for depth in range(1, 50):
        task = make_task(str(depth), blocking=[task])
    root = controls.launch(task, "operator")
    assert len(drive(engine, {"0": "error"}, slots=1)) == 50
    assert Execution.objects.get(pk=root.pk).failed_step.endswith("2 / 1 / 0")


def test_a_paused_member_stops_its_group(engine):
    a, b = tasks("ab")
    controls.pause([a])
    root = run(engine, make_task("group", members=[a, b]))
    assert (root.status, steps(root)) == ("stopped", [("a", "paused"), ("b", "dependency")])


def test_members_take_turns_with_a_lock_that_their_group_holds(engine):
    members = [make_task(name, locks=["ledger"]) for name in "ab"]
    group = make_task("group", members=members, locks=["ledger"], config={"mode": "parallel"})
    controls.launch(group, "operator")
    outsider = controls.launch(make_task("outsider", locks=["ledger"]), "operator")
    turns = []
    while claimed := engine.claim():
        turns.append([engine.finish(execution).task.name for execution in claimed])
    assert turns == [["group"], ["a"], ["b"], [outsider.task.name]]


def test_stop_ends_the_whole_workflow(engine):
    inner = make_task("inner", members=tasks("ab"))
    root = controls.launch(make_task("outer", members=[inner, *tasks("c")]), "operator")
    engine.finish(*engine.claim())
    engine.finish(*engine.claim())
    (running,) = engine.claim()
    controls.stop(root, "operator")
    assert Execution.objects.get(pk=running.pk).stopped_by == "operator"
    engine.finish(running, "stopped")
    assert Execution.objects.get(pk=root.pk).status == "stopped"
    assert dict(steps(root)) == {
        "inner": "stopped",
        "a": "stopped",
        "b": "dependency",
        "c": "dependency",
    }


def test_a_groups_timeout_stops_its_members(engine, clock):
    root = controls.launch(make_task("g" * 200, members=tasks("ab"), timeout=60), "operator")
    engine.finish(*engine.claim())
    clock.advance(seconds=61)
    engine.sweep()
    assert Execution.objects.get(pk=root.pk).status == "timeout"
    assert steps(root) == [("a", "stopped"), ("b", "dependency")]


def test_a_groups_retry_resumes_it(engine):
    controls.launch(make_task("group", members=tasks("abc"), retries=2, retry_delay=0), "operator")
    assert drive(engine, {"b": "error"}) == ["a", "b", "b", "b"]


@pytest.mark.parametrize("side_ends", ["ok", "error"])
@pytest.mark.parametrize("fails", ["a", "b"])
def test_a_groups_retry_does_not_launch_a_step_that_is_still_running(
    engine, clock, fails, side_ends
):
    unawaited = {"warn_on_dependency_error": False, "dependencies_on_error": True}
    a = make_task("a", non_blocking=tasks(["side"]), **unawaited)
    inner = make_task("inner", members=[a, *tasks("b")])
    root = controls.launch(make_task("top", members=[inner], retries=1), "operator")
    for _group in ("top", "inner"):
        engine.finish(*engine.claim())
    engine.finish(*engine.claim(), "error" if fails == "a" else "ok")
    (side,) = engine.claim(1)
    assert side.task.name == "side"
    assert drive(engine, {"b": "error"}) == ([] if fails == "a" else ["b"])
    clock.advance(seconds=61)
    assert drive(engine, {fails: "error"}) == [fails]
    engine.finish(side, side_ends)
    controls.resume(root, "operator")
    assert drive(engine).count("side") == (side_ends == "error")


def test_resuming_runs_only_what_did_not_succeed(engine):
    inner = make_task("inner", members=tasks("bcd"))
    failed = run(engine, make_task("top", blocking=[*tasks("a"), inner, *tasks("e")]), c="error")
    again = controls.resume(failed, "operator")
    assert controls.resume(failed, "operator") == again
    assert drive(engine, {"d": "error"}) == ["c", "d"]
    last = controls.resume(again, "operator")
    assert drive(engine) == ["d", "e"]
    last.refresh_from_db()
    assert (last.status, last.due_at) == ("ok", failed.due_at)
    with pytest.raises(Refused, match="nothing to resume"):
        controls.resume(last, "operator")


def test_a_step_marked_done_is_not_run(engine):
    a, b = make_task("a", "exit 1"), make_task("b")
    failed = run(engine, make_task("group", members=[a, b]), a="error")
    again = controls.resume(failed, "operator", done={a.executions.get().pk: "Loaded by hand"})
    engine.run_all()
    assert steps(again) == [("a", "ok"), ("b", "ok")]
    assert a.executions.latest("pk").detail == "Marked as done by operator: Loaded by hand"


def test_values_flow_hop_by_hop_and_secrets_stay_secret(engine):
    def variable(name, value="default"):
        return {"name": name, "source": "variable", "value": value}

    show = 'echo "$region $day $token ${#token}"'
    last = make_task("last", show, parameters=[variable(n) for n in ("region", "day", "token")])
    middle = make_task(
        "middle",
        parameters=[{"name": "region", "value": "own"}, variable("token")],
        blocking=[last],
    )
    first = make_task(
        "first",
        parameters=[
            variable("region"),
            variable("day", "monday"),
            {"name": "token", "type": "secret", "secret": "hunter2"},
        ],
        blocking=[middle],
    )
    controls.launch(first, "operator", {"region": "south"})
    engine.run_all()
    execution = last.executions.get()
    assert output.text(execution) == "own default ******** 7\n"
    assert execution.parameters["token"] == "********"


def any_failed(ends):
    return any(end in ("error", "timeout", "lost", "skipped") or below for end, below in ends)


def is_optional(child):
    has_steps = child["blocking"] or child["non_blocking"]
    return not child["mode"] and child["outcome"] == "skipped" and not has_steps


def expect(node, ran):
    """The rules once more, as plain recursion. Returns the status, and whether a step failed."""
    if not node["active"]:
        return "inactive", False

    def in_order(nodes, go_on=False):
        ends = []
        for child in nodes:
            ends.append(expect(child, ran))
            if ends[-1][0] not in ("ok", "warning", "inactive") and not go_on:
                break
        return ends

    status, failed = node["outcome"], False
    if node["mode"]:
        ends = in_order(node["members"], go_on=node["mode"] != "sequential")
        seen, failed = {end[0] for end in ends}, any_failed(ends)
        ranking = [
            ({"error", "timeout", "lost"}, "error"),
            ({"stopped", "skipped"}, "stopped"),
            ({"warning"}, "warning"),
        ]
        status = next((verdict for causes, verdict in ranking if seen & causes), "ok")
        status, failed = ("stopped", True) if seen == {"inactive"} else (status, failed)
    flags = {"ok": True, "warning": node["on_warning"]}
    if flags.get(status, node["on_error"] and status in ("error", "timeout")):
        side_ends = zip(node["non_blocking"], in_order(node["non_blocking"], True), strict=True)
        ends = in_order(node["blocking"]) + [end for n, end in side_ends if not is_optional(n)]
        if node["warns"] and status in ("ok", "warning"):
            if any_failed(ends):
                status, failed = "warning", True
            elif ("stopped", False) in ends:
                status = "stopped"
    ran[node["name"]] = status
    return status, failed


def nodes(children):
    return st.fixed_dictionaries(
        {
            "outcome": st.sampled_from(
                ["ok"] * 6 + ["warning", "error", "timeout", "lost", "stopped", "skipped"]
            ),
            "active": st.sampled_from([True] * 7 + [False]),
            "mode": st.sampled_from([None, None, "sequential", "parallel", "go on"]),
            **dict.fromkeys(["on_warning", "on_error", "warns"], st.booleans()),
            **dict.fromkeys(["members", "blocking", "non_blocking"], children),
        }
    )


LEAVES = nodes(st.just([]))
WORKFLOWS = nodes(st.lists(nodes(st.lists(LEAVES, max_size=2)), max_size=2))


def build(node, numbers, outcomes):
    node["name"] = f"t{next(numbers)}"
    parts = {
        kind: [build(child, numbers, outcomes) for child in node[kind]]
        for kind in ["blocking", "non_blocking", *(["members"] if node["mode"] else [])]
    }
    if node["mode"]:
        mode = "parallel" if node["mode"] == "parallel" else "sequential"
        parts["config"] = {"mode": mode, "continue_on_error": node["mode"] == "go on"}
    else:
        outcomes[node["name"]] = node["outcome"]
    return make_task(
        node["name"],
        active=node["active"],
        dependencies_on_warning=node["on_warning"],
        dependencies_on_error=node["on_error"],
        warn_on_dependency_error=node["warns"],
        **parts,
    )


@pytest.mark.parametrize("slots", [1, 8])
@settings(max_examples=60)
@given(workflow=WORKFLOWS, seed=st.integers(0, 9))
def test_random_workflows_end_as_a_plain_model_says(engine, slots, workflow, seed):
    with transaction.atomic():
        workflow["active"], outcomes, expected = True, {}, {}
        controls.launch(build(workflow, itertools.count(), outcomes), "operator")
        drive(engine, outcomes, slots, random.Random(seed))
        expect(workflow, expected)
        ran = Execution.objects.filter(attempt=1).values_list("task__name", "status")
        assert sorted(ran) == sorted(expected.items())
        assert not Execution.objects.live().exists()
        assert Task.objects.filter(executions__admitted=True).count() == 0
        transaction.set_rollback(True)
