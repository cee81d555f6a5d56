"""A handler runs once for each failure, also in a Resume and in a group's retry."""

import pytest

from tasks.engine import controls
from tasks.engine.controls.setting_ok import set_ok
from tests.support.factories import make_task
from tests.support.repairs import finish

pytestmark = pytest.mark.usefixtures("carried_work_runs_at_once")

ONCE_EACH = dict.fromkeys(["load", "undo", "tell", "log", "either-way", "publish", "after"], 1)


def fail_once(night, **options):
    load = make_task("load")
    undo = make_task("undo", waits_for=[{"awaited": load, "ends": "failure"}])
    members = [
        load,
        make_task("branch", members=[undo, make_task("tell")], blocking=[make_task("after")]),
        make_task("log", waits_for=[undo]),
        make_task("either-way", waits_for=[{"awaited": load, "ends": "any"}]),
        make_task("publish", waits_for=[[load, undo]]),
    ]
    workflow = make_task("night", members=members, config={"mode": "parallel"}, **options)
    root = controls.launch(workflow, "ana")
    night.end("load", "error")
    assert finish(night) == ONCE_EACH
    return root


@pytest.mark.parametrize("retries", [0, 1])
@pytest.mark.parametrize(("status", "again"), [("error", "load undo tell log"), ("ok", "load")])
def test_a_new_failure_is_handled_and_nothing_else_is_repeated(night, retries, status, again):
    root = fail_once(night, retries=retries)
    if retries:
        night.at("2027-01-04 00:30")
    else:
        controls.resume(root, "ana")
    night.end("load", status)
    assert finish(night) == ONCE_EACH | dict.fromkeys(again.split(), 2)
    assert night.last("night").has_succeeded == (status == "ok")


def test_a_failure_that_is_set_ok_is_not_handled_again(night):
    fail_once(night)
    set_ok(night.last("load"), "ana", "By hand.")
    assert finish(night) == ONCE_EACH
    assert night.last("night").has_succeeded
