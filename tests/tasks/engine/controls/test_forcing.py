import pytest

from tasks.engine import controls
from tasks.engine.controls import edits
from tasks.engine.controls.forcing import force
from tasks.engine.controls.holds import hold
from tasks.errors import Refused
from tasks.models import Pool, Task
from tests.support.factories import make_task

UNMET = [{"file_exists": {"path": "/nowhere/at/all"}}]


def test_it_passes_waits_hold_and_preconditions_and_survives_being_judged_again(night, engine):
    extract = make_task("extract")
    load = make_task("load", waits_for=[extract, {"file": "/nowhere/x"}], preconditions=UNMET)
    hold(load, None, "ana")
    waiter = controls.launch(load, "ana")
    assert force(waiter, "bo")[1] is None
    controls.stop(controls.launch(extract, "ana"), "ana")
    edits.tasks_saved([Task.objects.get(name="load")])
    engine.run_all()
    assert night.ending("load") == "ok"
    assert force(waiter, "cy")[1].values == {"by": "bo"}
    controls.run_again(night.last("load"), "ana")
    assert night.last("load").blocked_by == "hold"


@pytest.mark.parametrize("claim", [{"locks": ["x"]}, {"uses": {"db": 1}}])
def test_it_never_passes_a_lock_or_a_pool(night, claim):
    Pool.objects.create(name="db", size=1)
    controls.launch(make_task("other", **claim), "ana")
    force(controls.launch(make_task("load", waits_for=[make_task("extract")], **claim), "a"), "bo")
    assert night.running() == ["other"]
    assert night.end("other") == ["load"]


def test_it_does_not_run_beside_its_own_task_nor_past_only_if(night, engine):
    task = make_task("load", only_if=UNMET)
    controls.launch(task, "ana")
    assert force(controls.launch(task, "ana"), "bo")[0].blocked_by == "overlap"
    engine.run_all()
    assert night.ending("load") == "not_needed"


def test_a_missing_output_is_an_error_and_never_an_earlier_value(night, engine):
    extract = make_task("extract", outputs=["rows"])
    rows = {"name": "rows", "source": "output", "value": "extract.rows"}
    load = make_task("load", waits_for=[extract], parameters=[rows])
    for status, outputs in (("ok", {"rows": "1"}), ("error", None)):
        controls.launch(extract, "ana")
        night.end("extract", status, outputs=outputs)
    force(controls.launch(load, "ana"), "bo")
    engine.run_all()
    assert night.ending("load") == "error"
    assert "extract.rows, which is missing" in night.why("load")


def test_a_retry_for_a_precondition_is_tried_at_once(night, engine):
    waiter = controls.launch(make_task("load", preconditions=UNMET, retries=1), "ana")
    engine.run_all()
    assert night.ending("load") == "queued"
    force(waiter, "bo")
    engine.run_all()
    assert night.ending("load") == "ok"


def test_items_are_forced_with_their_parent_but_steps_are_not(night, engine):
    after = make_task("after")
    fan = make_task("fan", for_each={"values": ["x"]}, preconditions=UNMET, blocking=[after])
    for task in (fan, after):
        hold(task, None, "ana")
    force(controls.launch(fan, "ana"), "bo")
    engine.run_all()
    assert night.last("after").blocked_by == "hold"


def test_a_later_hold_takes_it_back_until_it_is_forced_again(night):
    task = make_task("load", waits_for=[make_task("extract")])
    waiter = controls.launch(task, "ana")
    force(waiter, "bo")
    hold(task, None, "ana")
    assert night.running() == []
    assert force(waiter, "bo")[1] is None
    assert night.running() == ["load"]


def test_it_acts_on_the_newest_resumption(night):
    step = make_task("step")
    root = controls.launch(make_task("night", members=[step]), "ana")
    night.end("step", "error")
    failed = night.last("step")
    with pytest.raises(Refused, match="has ended error"):
        force(failed, "bo")
    hold(step, None, "ana")
    resumed = controls.resume(root, "ana")
    assert night.running() == []
    with pytest.raises(Refused, match=f"is queued, as execution {night.last('step').pk}"):
        force(root, "bo")
    assert force(failed, "bo")[0].root_id == resumed.pk
    assert night.running() == ["step"]
