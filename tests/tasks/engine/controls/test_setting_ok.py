"""Set to OK: what it releases, and how a workflow goes on from it."""

import pytest
from django.core.exceptions import ValidationError

from reports.models import Message, Report
from tasks.engine import controls
from tasks.engine.controls import pruning
from tasks.engine.controls.setting_ok import set_ok
from tasks.errors import Refused
from tasks.models import Attention, Deadline, Execution, Standing, TaskState
from tests.support.factories import make_task
from tests.support.repairs import finish

pytestmark = pytest.mark.usefixtures("carried_work_runs_at_once")

PARALLEL = {"config": {"mode": "parallel"}}
ROWS = [{"name": "rows", "source": "output", "value": "extract.rows"}]


def daily(name, at="01:00", **options):
    return make_task(name, schedules=[{"times": [at]}], **options)


def launch(task):
    return controls.launch(task, "ana")


def ok(night, name, **outputs):
    set_ok(night.last(name), "ana", "By hand.", outputs)
    return night.running()


@pytest.mark.parametrize("status", ["error", "timeout", "stopped", "lost"])
def test_waiters_start_with_the_given_outputs_and_the_status_stays(night, status):
    extract = daily("extract", outputs=["rows"])
    daily("load", waits_for=[extract], parameters=ROWS)
    make_task("publish", waits_for=[extract], start_when_ready=True)
    night.at("2027-01-04 01:00")
    assert night.end("extract", status, may_be_running=True) == []
    assert ok(night, "extract", rows="7") == ["load", "publish"]
    failed = night.last("extract")
    assert (failed.status, failed.has_succeeded, failed.admitted) == (status, True, False)
    assert failed.detail.endswith("Set to OK by ana: By hand.")
    assert night.last("load").taken_outputs == {"extract.rows": "7"}
    assert Standing.objects.get(task=extract).was_set_ok
    state = TaskState.objects.get(task=extract)
    assert (state.failure_streak, state.attention) == (0, "")
    assert state.succeeded_at == failed.set_ok_at


def test_an_output_that_is_not_given_is_missing(night):
    extract = daily("extract", outputs=["rows"])
    daily("load", waits_for=[extract], parameters=ROWS)
    night.at("2027-01-04 01:00")
    night.end("extract", "error", outputs={"rows": "half"})
    ok(night, "extract")
    night.engine.run(night.last("load"))
    assert night.ending("load") == "error"


@pytest.mark.parametrize(
    ("outputs", "said"),
    [
        ({"row": "1"}, "has no output row. It declares: rows"),
        ({"rows": "a\0"}, "NUL"),
        ({"rows": "x" * 1_000_001}, "larger than 1 MB"),
        ({"rows": "is hunter2-secret"}, "holds a secret"),
    ],
    ids=["undeclared", "nul", "large", "secret"],
)
def test_bad_outputs_change_nothing(night, outputs, said):
    failed = launch(make_task("extract", outputs=["rows"]))
    night.end("extract", "error")
    Execution.objects.update(secret_values={"key": "hunter2-secret"})
    with pytest.raises(ValidationError, match=said):
        set_ok(failed, "ana", "By hand.", outputs)
    assert night.last("extract").has_failed


def test_a_repeat_changes_nothing_and_other_outputs_are_refused(night):
    failed = launch(make_task("extract", outputs=["rows"], blocking=[make_task("load")]))
    night.end("extract", "error")
    assert set_ok(failed, "ana", "By hand.", {"rows": "1"}).resumption
    again = set_ok(failed, "ben", "Me too.", {"rows": "1"})
    assert (again.is_new, again.execution.set_ok_by) == (False, "ana")
    with pytest.raises(Refused, match=r"ana has set execution .* with other outputs"):
        set_ok(failed, "ben", "Me too.", {"rows": "2"})
    assert finish(night) == {"extract": 1, "load": 1}


def test_only_the_latest_try_at_undone_work_can_be_set_ok(night):
    first = launch(make_task("extract"))
    with pytest.raises(Refused, match="has not ended"):
        set_ok(first, "ana", "x")
    night.end("extract", "error")
    again = controls.run_again(first, "ben")
    with pytest.raises(Refused, match=f"launched again since, as execution {again.pk}"):
        set_ok(first, "ana", "x")
    night.end("extract")
    with pytest.raises(Refused, match="has succeeded"):
        set_ok(again, "ana", "x")


def test_it_meets_a_deadline_and_reports_only_the_recovery(night):
    extract = daily("extract", deadline="02:00")
    Report.objects.create(task=extract, type="broadcast", when=["error", "recovered", "ok"])
    night.at("2027-01-04 01:00")
    night.end("extract", "error")
    ok(night, "extract")
    night.at("2027-01-04 02:01")
    assert Deadline.objects.get().is_met
    assert not Attention.objects.exists()
    assert [message.event for message in Message.objects.order_by("pk")] == ["error", "recovered"]


def test_an_earlier_date_leaves_the_later_failure_open(night):
    extract = daily("extract")
    for day in (4, 5):
        night.at(f"2027-01-0{day} 01:00")
        night.end("extract", "error")
    set_ok(extract.executions.earliest("pk"), "ana", "x")
    assert TaskState.objects.get(task=extract).failure_streak == 1
    assert [str(row.date) for row in Attention.objects.all()] == ["2027-01-05"]


def test_a_late_result_does_not_take_it_back(night):
    launch(make_task("extract", outputs=["rows"]))
    night.running()
    running = night.last("extract")
    night.end("extract", "lost", may_be_running=True)
    ok(night, "extract", rows="1")
    after = night.engine.finish(running, "error")
    assert (after.status, after.has_succeeded, after.outputs) == ("lost", True, {"rows": "1"})
    assert after.attempts.get().status == "error"


def test_an_ended_workflow_is_resumed_and_its_waiter_waits_for_that(night):
    extract = make_task("extract", outputs=["rows"])
    steps = [make_task("first"), extract, make_task("load", parameters=ROWS)]
    daily("after", waits_for=[daily("night", members=steps)])
    night.at("2027-01-04 01:00")
    night.end("first")
    night.end("extract", "error")
    assert ok(night, "extract", rows="7") == ["load"]
    assert night.last("load").taken_outputs == {"extract.rows": "7"}
    assert night.end("load") == ["after"]
    assert finish(night) == dict.fromkeys(["first", "extract", "load", "after"], 1)
    assert not Attention.objects.exists()


def test_it_acts_on_the_newest_resumption(night):
    root = launch(make_task("night", members=[make_task("extract"), make_task("load")]))
    night.end("extract", "error")
    stale = night.last("extract")
    controls.resume(root, "ben")
    with pytest.raises(Refused, match="has been resumed since"):
        set_ok(stale, "ana", "x")
    night.end("extract", "error")
    assert set_ok(stale, "ana", "x").execution == night.last("extract") != stale
    assert not set_ok(stale, "ana", "x").is_new
    assert finish(night) == {"extract": 2, "load": 1}


def test_a_step_that_failed_again_by_itself_lets_its_workflow_go_on(night):
    launch(make_task("night", members=[make_task("extract"), make_task("load")]))
    night.end("extract", "error")
    controls.run_again(night.last("extract"), "ben")
    night.end("extract", "error")
    assert ok(night, "extract") == ["load"]


def test_a_whole_workflow_is_taken_at_its_word(night):
    group = make_task("night", members=[make_task("a"), make_task("b")], blocking=[make_task("c")])
    launch(group)
    night.end("a", "error")
    assert ok(night, "night") == ["c"]
    assert finish(night) == {"a": 1, "c": 1}
    assert not Attention.objects.exists()


@pytest.mark.parametrize("padding", [0, 10], ids=["short", "long"])
def test_a_live_graph_goes_on_in_place(night, padding):
    extract = make_task("extract", outputs=["rows"])
    load = make_task("load", waits_for=[extract], parameters=ROWS)
    join = make_task("join", waits_for=[load, slow := make_task("slow")])
    others = [make_task(f"other-{n}") for n in range(padding)]
    root = launch(make_task("night", members=[join, load, extract, slow, *others], **PARALLEL))
    for other in others:
        night.end(other.name)
    night.end("extract", "error")
    assert night.ending("join") == "dependency"
    assert ok(night, "extract", rows="7") == ["slow", "load"]
    assert night.last("load").taken_outputs == {"extract.rows": "7"}
    assert night.end("load") == ["slow"]
    assert set(finish(night).values()) == {1}
    assert night.ending("join") == "ok"
    assert night.last("night") == root
    assert night.last("night").has_succeeded


def test_cancelled_steps_go_on_in_order_while_a_side_branch_runs(night):
    chain = [make_task(name) for name in "abc"]
    root = launch(make_task("top", blocking=chain, non_blocking=[make_task("slow")]))
    night.end("top")
    night.end("a", "error")
    assert ok(night, "a") == ["slow", "b"]
    assert night.end("b") == ["slow", "c"]
    finish(night)
    assert (night.last("top"), night.ending("top")) == (root, "ok")


def test_an_inner_group_that_has_ended_is_resumed_inside_its_live_workflow(night):
    b = make_task("b", blocking=[make_task("after-b")])
    inner = make_task("inner", members=[make_task("a"), b, c := make_task("c")])
    other = make_task("other", members=[make_task("x", waits_for=[c]), make_task("y")])
    broken = make_task("broken", members=[make_task("bad"), make_task("never")])
    root = launch(make_task("night", members=[inner, other, broken, make_task("slow")], **PARALLEL))
    night.end("bad", "error")
    night.end("a")
    night.end("b", "error")
    assert ok(night, "b") == ["slow", "after-b"]
    assert night.end("after-b") == ["slow", "c"]
    assert night.end("c") == ["slow", "x"]
    assert finish(night) == dict.fromkeys(["a", "b", "after-b", "c", "x", "y", "bad", "slow"], 1)
    assert (night.last("night"), night.last("night").failed_step) == (root, "broken / bad")
    controls.resume(root, "ana")
    assert night.running() == ["bad"]


def test_a_waiter_of_two_failures_runs_once_both_are_set_ok(night):
    a, b = make_task("a"), make_task("b")
    members = [a, b, make_task("join", waits_for=[a, b]), make_task("slow")]
    launch(make_task("night", members=members, **PARALLEL))
    night.end("a", "error")
    night.end("b", "lost", may_be_running=True)
    assert ok(night, "a") == ["slow"]
    assert ok(night, "b") == ["slow", "join"]


def test_a_group_that_awaits_its_retry_does_not_run_the_step_again(night):
    members = [make_task("a"), make_task("b")]
    launch(make_task("night", members=members, retries=1, retry_delay=60))
    night.end("a", "error")
    assert ok(night, "a") == []
    assert night.at("2027-01-04 00:02") == ["b"]


def test_a_workflow_that_is_being_stopped_does_not_go_on(night):
    root = launch(make_task("night", members=[make_task("a"), make_task("slow")], **PARALLEL))
    night.end("a", "error")
    controls.stop(root, "ben")
    with pytest.raises(Refused, match="is being stopped"):
        ok(night, "a")
    assert night.last("a").has_failed


def test_an_item_gives_its_output_and_lifts_the_limit_on_failures(night):
    for_each = {"values": list("abcde"), "at_once": 2, "stop_after_failures": 1}
    root = launch(make_task("each", for_each=for_each, outputs=["n"]))
    assert night.end("a", "error") == ["b"]
    set_ok(Execution.objects.get(item="a"), "ana", "x", {"n": "a"})
    assert night.running() == ["b", "c"]
    for item in "bcde":
        night.end(item, outputs={"n": item})
    assert (night.last("each"), night.ending("each")) == (root, "ok")
    assert night.last("each").outputs == {"n": "a\nb\nc\nd\ne"}


def test_an_item_of_an_ended_parent_resumes_it(night):
    launch(make_task("each", for_each={"values": ["a", "b"]}, outputs=["n"]))
    night.end("a", "error")
    night.end("b", outputs={"n": "2"})
    set_ok(Execution.objects.get(item="a"), "ana", "x", {"n": "1"})
    assert night.running() == []
    assert (night.ending("each"), night.last("each").outputs) == ("ok", {"n": "1\n2"})


def test_a_resume_that_was_pruned_is_not_made_again(night):
    members = [make_task("a"), make_task("b")]
    root = launch(make_task("night", members=members, log="failures"))
    night.end("a", "error")
    failed = night.last("a")
    controls.resume(root, "ben")
    finish(night)
    night.at("2027-01-04 00:05")
    pruning.prune()
    with pytest.raises(Refused, match="has been resumed since"):
        set_ok(failed, "ana", "x")
