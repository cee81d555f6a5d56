"""What all actions share: the effect, the dry run, and what the pages offer."""

import re

import pytest
from auditlog.models import LogEntry
from django.db import connection
from django.test.utils import CaptureQueriesContext

from scheduler_site import operations
from scheduler_site.admin.parts.offers import Subject, offers_for
from tasks.engine import controls
from tasks.engine.controls import pruning
from tasks.engine.lifecycle import outlines
from tasks.models import Execution, ExecutionEvent, Note
from tests.support.api import Caller, make_member
from tests.support.definitions import command
from tests.support.factories import make_task
from tests.support.screens import HTMX, words
from tests.support.troubles import NIGHTLY

pytestmark = pytest.mark.django_db


def everything():
    return [list(model.objects.values()) for model in (Execution, ExecutionEvent, LogEntry)]


def offered(execution, user=None):
    subject = Subject.of(Execution.objects.get(pk=execution.pk))
    return [str(button.offer.label) for button in offers_for(user, [subject])[subject]]


def test_a_dry_run_says_what_the_action_then_does_and_counts_hidden_tasks(
    night, other_project, django_capture_on_commit_callbacks
):
    first = controls.launch(make_task("first", locks=["a", "b"]), "ana")
    controls.launch(make_task("second", locks=["a"]), "ana")
    controls.launch(make_task("bonuses", locks=["b"], project=other_project), "ana")
    operator, route = Caller(make_member("operator", "default")), f"POST executions/{first.pk}/stop"
    before = everything()
    with django_capture_on_commit_callbacks() as wake_ups:
        dry = operator(route, {"dry_run": True})
    assert (everything(), wake_ups, dry["status"]) == (before, [], "queued")
    done = operator(route, {"note": "Wrong input."})
    assert done["effect"] == (
        "second and 1 that you may not view can start now. first ends as stopped."
    )
    assert (dry["effect"], dry["changes"]) == (done["effect"], done["changes"])
    assert "bonuses" not in str(done)
    assert LogEntry.objects.get(additional_data__action="stop").changes["note"][1] == "Wrong input."
    assert "Stopped by operator." in str(operator(route, status=409))


def test_a_dry_launch_gives_away_no_id(api):
    make_task("load")
    answer = api("POST tasks/load/run", {"dry_run": True})
    assert "id" not in answer
    assert [(it["move"], it["execution"]) for it in answer["changes"]] == [("starts", None)]
    assert command("run", "load", "--dry-run")[0].endswith("load can start now.\n")
    assert not Execution.objects.exists()


def test_a_dry_run_leaves_no_count_of_items_behind(night):
    items = {"values": [f"item-{n}" for n in range(12)], "at_once": 2, "stop_after_failures": 1}
    controls.launch(make_task("load", for_each=items), "ana")
    night.end("item-0")
    parent = night.last("load")
    assert outlines.is_remembered(parent.pk)
    operations.stop_with_receipt(None, parent, dry_run=True)
    assert not outlines.is_remembered(parent.pk)
    while running := night.running():
        night.end(running[0])
    assert night.ending("load") == "ok"


def test_the_second_to_stop_or_resume_is_told_and_not_audited(night, api):
    root = controls.launch(make_task("nightly", members=[make_task("step")]), "ana")
    night.running()
    command("stop", root.pk)
    second = api(f"POST executions/{root.pk}/stop")
    assert (second["repeated"], second["acted_by"]) == (True, "the command line")
    night.end("step", "stopped")
    resumed = int(command("resume", root.pk, "--note", "Fixed.")[0])
    second = api(f"POST executions/{root.pk}/resume", status=201)
    assert (second["id"], second["repeated"]) == (resumed, True)
    verbs = LogEntry.objects.values_list("additional_data__action", flat=True)
    assert sorted(verb for verb in verbs if verb in ("stop", "resume")) == ["resume", "stop"]


def test_an_execution_offers_what_applies_the_likeliest_first(night):
    root = controls.launch(make_task("nightly", members=[make_task("step")]), "ana")
    night.running()
    assert "Stop" in offered(root)
    assert not {"Resume", "Run again", "Acknowledge"} & set(offered(root))
    night.end("step", "error")
    assert offered(root)[0] == "Resume"
    assert offered(night.last("step"))[0] == "Resume the workflow"
    assert "Stop" not in offered(root)
    assert offered(root, make_member("viewer", "default")) == []
    controls.resume(root, "ana")
    assert "Resume" not in offered(root)


def test_a_list_of_offers_costs_no_query_for_each_row(night):
    def queries(count):
        for number in range(count):
            step = make_task(f"step-{count}-{number}")
            controls.launch(make_task(f"flow-{count}-{number}", members=[step]), "ana")
            night.end(step.name, "error")
            controls.launch(make_task(f"waiter-{count}-{number}", waits_for=[step]), "ana")
        subjects = list(map(Subject.of, Execution.objects.light().select_related("task")))
        with CaptureQueriesContext(connection) as captured:
            assert len(offers_for(operator, subjects)) == len(subjects)
        return len(captured)

    operator = make_member("operator", "default")
    assert queries(1) == queries(4)


def test_a_waiter_leads_to_the_failure_at_the_root_unless_that_is_hidden(
    night, admin_client, client_with, other_project
):
    extract = make_task("extract", schedules=NIGHTLY, project=other_project)
    load = make_task("load", schedules=NIGHTLY, waits_for=[extract])
    make_task("report", schedules=NIGHTLY, waits_for=[load])
    night.at("2027-01-04 02:00")
    night.end("extract", "error")
    failed, page = night.last("extract"), f"/executions/{night.last('report').pk}/"
    for address in (page, f"{page}actions/"):
        response = admin_client.get(address)
        assert f"It is held up by {failed}" in words(response)
        assert f'hx-get="/executions/{failed.pk}/run-again/"' in response.text
        assert not re.search("extract|held up by", client_with("operator").get(address).text)


def test_the_list_of_tasks_leads_to_the_actions_of_a_task_and_its_latest_run(night, client_with):
    failed = controls.launch(make_task("load"), "ana")
    night.end("load", "error")
    operator, menu = client_with("operator"), f"/tasks/{failed.task_id}/actions/"
    assert menu in operator.get("/tasks/").text
    assert menu not in client_with("viewer").get("/tasks/").text
    offers = re.findall(r'hx-get="([^"]*)"', operator.get(menu, headers=HTMX).text)
    assert {f"/tasks/{failed.task_id}/hold/", f"/executions/{failed.pk}/set-ok/"} <= set(offers)


def test_a_dialog_says_what_follows_or_why_it_no_longer_applies(night, admin_client):
    queued = controls.launch(make_task("load"), "ana")
    address = f"/executions/{queued.pk}/stop/"
    assert "load ends as stopped." in words(admin_client.get(address, headers=HTMX))
    answer = admin_client.post(address, headers=HTMX)
    assert (answer.headers["HX-Trigger"], night.ending("load")) == ("acted", "stopped")
    assert "already ended. Stopped by admin." in words(admin_client.get(address, headers=HTMX))


def test_a_note_stays_on_the_dashboard_when_its_execution_is_pruned(
    night, admin_client, monkeypatch
):
    monkeypatch.setattr(pruning, "PAUSE", 0)
    controls.launch(make_task("load", keep=0), "ana")
    night.end("load", "error")
    operations.note(None, night.last("load"), "The bank resends it.")
    night.clock.advance(seconds=30)
    pruning.prune()
    pruning.tidy()
    assert not Execution.objects.exists()
    assert "The bank resends it. · the command line" in words(admin_client.get("/"))
    night.clock.advance(days=401)
    pruning.tidy()
    assert not Note.objects.exists()
