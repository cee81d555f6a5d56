"""Resume from a step: what counts as after it, and what is kept."""

import pytest
from django.core.exceptions import ValidationError

from tasks.engine import controls
from tasks.engine.controls import pruning
from tasks.engine.controls.resuming_from import resume_from, what_runs_in
from tasks.errors import Refused
from tests.support.factories import make_task
from tests.support.repairs import finish

pytestmark = pytest.mark.usefixtures("carried_work_runs_at_once")

PARALLEL = {"config": {"mode": "parallel"}}
ROWS = [{"name": "rows", "source": "output", "value": "extract.rows"}]


def chain(**options):
    steps = [make_task("extract"), make_task("load", parameters=ROWS), make_task("report")]
    return controls.launch(make_task("night", members=steps, **options), "ana")


@pytest.mark.parametrize(
    ("step", "again"),
    [
        ("first", "first a a-side a-next b join last after"),
        ("a", "a a-side a-next join last after"),
        ("a-side", "a-side join last after"),
        ("b", "b last after"),
        ("graph", "a a-side a-next b join last after"),
        ("after", "after"),
        ("night", "first a a-side a-next b join last after"),
    ],
)
def test_the_step_and_all_after_it_run_again(night, step, again):
    a = make_task("a", non_blocking=[make_task("a-side")], blocking=[make_task("a-next")])
    members = [make_task("join", waits_for=[a]), a, make_task("b")]
    steps = [make_task("first"), make_task("graph", members=members, **PARALLEL), make_task("last")]
    root = controls.launch(make_task("night", members=steps, blocking=[make_task("after")]), "ana")
    before = finish(night)
    resume_from(root, step, "ana")
    assert finish(night) - before == dict.fromkeys(again.split(), 1)
    assert night.last("night").has_succeeded


def test_outputs_are_kept_through_several_resumes(night):
    root = chain()
    night.end("extract", outputs={"rows": "7"})
    finish(night)
    resume_from(root, "report", "ana")
    finish(night)
    resume_from(root, "load", "ana")
    assert night.running() == ["load"]
    assert night.last("load").taken_outputs == {"extract.rows": "7"}
    resumed = night.last("night")
    night.end("load", "error")
    controls.resume(resumed, "ana")
    assert finish(night) == {"extract": 1, "load": 3, "report": 3}


def test_an_earlier_step_that_failed_is_not_passed_over(night):
    root = chain()
    night.end("extract", "error")
    resume_from(root, "report", "ana")
    assert night.running() == ["extract"]


def test_a_repeat_gives_the_live_one_and_another_step_is_refused(night):
    root = chain()
    with pytest.raises(Refused, match="has not ended"):
        resume_from(root, "load", "ana")
    finish(night)
    first = resume_from(root, "load", "ana")
    assert resume_from(root, "load", "ben") == first
    with pytest.raises(Refused, match=f"Execution {first.pk} has not ended"):
        resume_from(root, "report", "ben")


def test_an_unknown_or_hidden_step_is_refused_alike(night):
    root = chain()
    finish(night)
    for name in ("nothing", "load"):
        with pytest.raises(ValidationError, match=f"night has no step named {name}"):
            resume_from(root, name, "ana", is_visible=lambda task: task.name != "load")


def test_it_goes_on_from_a_resume_that_was_pruned(night):
    root = chain(log="failures")
    night.end("extract", "error")
    controls.resume(root, "ana")
    night.end("extract", outputs={"rows": "7"})
    finish(night)
    night.at("2027-01-04 00:05")
    pruning.prune()
    resume_from(root, "load", "ana")
    assert night.running() == ["load"]
    assert night.last("load").taken_outputs == {"extract.rows": "7"}


def test_a_waiter_outside_does_not_start_on_what_is_about_to_be_replaced(night):
    root = chain()
    finish(night)
    resume_from(root, "load", "ana")
    controls.launch(make_task("mail", waits_for=[night.last("report").task]), "ana")
    assert night.running() == ["load"]
    assert night.end("load") == ["report"]
    assert night.end("report") == ["mail"]


def test_it_goes_on_from_a_later_run_of_the_whole_workflow(night):
    root = chain()
    finish(night)
    controls.run_again(root, "ana")
    night.end("extract", outputs={"rows": "new"})
    night.end("load", "error")
    resume_from(root, "report", "ana")
    assert night.running() == ["load"]
    assert night.last("load").taken_outputs == {"extract.rows": "new"}


def test_a_handler_is_not_promised_to_run(night):
    load = make_task("load")
    undo = make_task("undo", waits_for=[{"awaited": load, "ends": "failure"}])
    root = controls.launch(make_task("night", members=[load, undo, make_task("tell")]), "ana")
    finish(night)
    assert what_runs_in(resume_from(root, "load", "ana")).worded() == "load will run."
