from datetime import time

import pytest

from scheduler_site import operations
from tasks.engine import controls
from tasks.errors import Refused
from tasks.models import Attention, Execution
from tests.support.api import make_member
from tests.support.definitions import command, refusal
from tests.support.factories import make_task
from tests.support.screens import HTMX, words
from tests.support.troubles import NIGHTLY

pytestmark = pytest.mark.django_db


def open_rows():
    return sorted(Attention.objects.values_list("task__name", "kind"))


@pytest.fixture
def failed(night):
    make_task("load", schedules=NIGHTLY)
    night.at("2027-01-04 02:00")
    night.end("load", "error", detail="Disk full.")
    return night.last("load")


def test_an_undo_brings_the_same_row_back_and_each_repeat_says_who_did_it(failed, admin_client):
    (before,) = Attention.objects.values()
    command("acknowledge", failed.pk, "--dry-run")
    assert open_rows()
    assert command("acknowledge", failed.pk, "--note", "Known.")[0] == f"Acknowledged {failed}.\n"
    assert "All is well" in words(admin_client.get("/"))
    assert "done by the command line at" in command("acknowledge", failed.pk)[0]
    command("acknowledge", failed.pk, "--undo")
    assert list(Attention.objects.values()) == [before]
    assert "done by the command line at" in command("acknowledge", failed.pk, "--undo")[0]
    page = words(admin_client.get(f"/executions/{failed.pk}/"))
    assert page.count("Acknowledged by the command line.") == 1
    assert "Note by the command line: Known." in page
    assert "Put back on the dashboard by the command line." in page
    assert "load" in words(admin_client.get("/tasks/?state=attention"))


@pytest.mark.parametrize("repair", ["run_again", "date", "set_ok", "fails_again", "stopped"])
def test_an_undo_restores_only_what_is_still_true(failed, night, repair):
    operations.acknowledge_execution(None, failed)
    if repair == "set_ok":
        command("set_ok", failed.pk, "--note", "Loaded by hand.")
    elif repair == "date":
        controls.launch(failed.task, "ana", date=failed.date)
        night.end("load")
    else:
        controls.run_again(failed, "ana")
        night.end("load", {"fails_again": "error", "stopped": "stopped"}.get(repair, "ok"))
    if repair == "stopped":
        operations.unacknowledge_execution(None, failed)
    else:
        with pytest.raises(Refused, match="Nothing comes back"):
            operations.unacknowledge_execution(None, failed)
    assert len(open_rows()) == (repair in ("fails_again", "stopped"))


def test_what_needs_no_attention_is_refused(night):
    queued = controls.launch(make_task("load"), "ana")
    assert "needs no attention" in refusal(command, "acknowledge", queued.pk)
    assert "is not acknowledged" in refusal(command, "acknowledge", queued.pk, "--undo")


def test_another_failure_of_the_date_stays(night):
    task = make_task("load")
    for _ in range(2):
        night.clock.advance(seconds=1)
        controls.launch(task, "ana")
        night.end("load", "error")
    operations.acknowledge_execution(None, night.last("load"))
    assert Attention.objects.get().execution_id == Execution.objects.earliest("pk").pk


def test_a_workflow_goes_with_its_last_failed_step(night):
    steps = [make_task("north"), make_task("south")]
    controls.launch(make_task("nightly", members=steps, config={"mode": "parallel"}), "ana")
    night.end("north", "error")
    night.end("south", "error")
    operations.acknowledge_execution(None, night.last("north"))
    assert open_rows() == [("nightly", "failing"), ("south", "failing")]
    operations.acknowledge_execution(None, night.last("south"))
    assert open_rows() == []


def test_it_acts_on_the_newest_resumption(night):
    root = controls.launch(make_task("nightly", members=[make_task("step")]), "ana")
    night.end("step", "error")
    resumed = controls.resume(root, "ana")
    night.end("step", "error")
    assert operations.acknowledge_execution(None, root).execution == resumed
    assert open_rows() == []


def test_waiters_go_too_as_far_as_the_user_may_launch_them(night, other_project):
    extract = make_task("extract", schedules=NIGHTLY, deadline=time(3))
    waiting = {"schedules": NIGHTLY, "wait_until_seconds": 600}
    load = make_task("load", waits_for=[extract], **waiting)
    make_task("report", waits_for=[load], **waiting | {"wait_until_seconds": 1200})
    make_task("bonuses", waits_for=[extract], project=other_project, **waiting)
    night.at("2027-01-04 02:00")
    night.end("extract", "error")
    for moment in ("02:11", "02:21", "03:01"):
        night.at(f"2027-01-04 {moment}")
    before, operator = open_rows(), make_member("operator", "default")
    assert len(before) == 5
    operations.acknowledge_execution(operator, night.last("extract"))
    assert open_rows() == [("bonuses", "failing")]
    operations.unacknowledge_execution(operator, night.last("extract"))
    assert open_rows() == before


def test_the_dashboards_button_answers_with_an_undo_and_tells_a_second_user(
    failed, admin_client, client_with
):
    form = {"row": Attention.objects.get().pk, "seen_at": "2027-01-04T03:00:00Z"}
    answer = admin_client.post("/", form, headers=HTMX)
    assert answer.headers["HX-Trigger"] == "acted"
    assert "meanwhile, by admin on" in client_with("operator").post("/", form, headers=HTMX).text
    undo = answer.context["undo"]
    assert "back on the dashboard" in admin_client.post(undo, headers=HTMX).text
    assert open_rows() == [("load", "failing")]
    assert "undone already" in admin_client.post(undo, headers=HTMX).text


def test_the_route_needs_no_body(failed, api):
    route = f"POST executions/{failed.pk}/acknowledge"
    assert (api(route)["status"], open_rows()) == ("error", [])
    assert not api(route, {"undo": True})["repeated"]
    assert open_rows()
