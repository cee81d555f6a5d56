"""Hold, release, skip and force as people use them: commands, routes, the client and pages."""

from datetime import date

import pytest
from auditlog.models import LogEntry
from django.core.management import CommandError, call_command

from scheduler_site import operations
from tasks.engine import controls
from tasks.engine.controls import pruning
from tasks.engine.queries import waits_for
from tasks.models import DateSkip, Execution, Hold
from tests.support.api import make_member
from tests.support.factories import make_task
from tests.support.screens import HTMX, words

MONDAY = date(2027, 1, 4)
NIGHTLY = [{"times": ["01:00"]}]


@pytest.fixture
def load(night):
    """`mail` waits for it, and reads its output."""
    task = make_task("load", schedules=NIGHTLY, outputs=["rows"])
    rows = {"name": "rows", "source": "output", "value": "load.rows"}
    make_task("mail", schedules=NIGHTLY, waits_for=[task], parameters=[rows])
    return task


@pytest.fixture
def say(capsys):
    def say(*arguments):
        call_command(*arguments)
        return capsys.readouterr().out.strip()

    return say


def test_the_commands_hold_and_release_once_and_are_audited(night, load, say):
    assert say("hold", "load", "--dry-run").startswith("Nothing was changed.")
    assert not Hold.objects.exists()
    assert say("hold", "load", "--note", "Disk full.") == "Held load."
    assert "That was done by the command line" in say("hold", "load")
    assert say("why", "load").endswith("since 2027-01-04 00:00:30 UTC: Disk full.")
    assert " held " in say("list")
    night.at("2027-01-04 01:00")
    assert say("why", "load").count("Held by") == 1
    assert say("release", "load", "--date", "2027-01-04") == (
        "Released load for 2027-01-04. load can start now. It stays held for other dates."
    )
    entries = LogEntry.objects.get_for_object(load).order_by("pk")
    assert [entry.changes for entry in entries] == [
        {"note": ["", "Disk full."]},
        {"date": ["", "2027-01-04"]},
    ]


def test_the_commands_skip_and_force_and_warn_of_missing_outputs(night, load, say):
    assert say("skip", "load", "--date", "2027-01-05").endswith(
        "when its turn comes. 1 task reads its outputs, and will fail without them."
    )
    assert "Skipped for 2027-01-05 by" in say("why", "load", "--at", "2027-01-05 01:00")
    assert say("unskip", "load", "--date", "2027-01-05").startswith("Took back the skip")
    night.at("2027-01-04 01:00")
    assert say("force", night.last("mail").pk, "--dry-run").endswith(
        "mail can start now. It will fail: the output that rows reads is missing."
    )
    assert night.running() == ["load"]
    with pytest.raises(CommandError, match="Only a queued one can be forced"):
        say("force", night.last("load").pk)
    with pytest.raises(CommandError, match="--date"):
        say("skip", "load")


def test_the_routes_answer_with_receipts_and_the_state_shows_them(night, load, api):
    assert api("POST tasks/load/hold", {"date": "2027-01-04", "note": "Wait."})["repeated"] is False
    api("POST tasks/load/skip", {"date": "2027-01-05"})
    api("PUT tasks/load", {"command": "date", "outputs": ["rows"], "schedules": NIGHTLY})
    state = api("GET tasks/load/state")
    assert (state["held"], state["holds"][0]["note"]) == (True, "Wait.")
    assert [each["business_date"] for each in state["skipped_dates"]] == ["2027-01-05"]
    night.at("2027-01-04 01:00")
    route = f"executions/{night.last('load').pk}"
    assert api(f"GET {route}")["blocked_by"] == "hold"
    assert api(f"POST {route}/force")["blocked_by"] is None
    assert api(f"POST {route}/force")["repeated"]
    assert api("POST tasks/load/release")["message"] == "Released load."
    assert api("GET tasks/load/state")["holds"] == []
    for body in (None, {"date": "Monday"}, {"date": "9999-12-31"}):
        assert api.faulty_fields("POST tasks/load/skip", body) == ["date"]
    assert api.faulty_fields("POST tasks/load/hold", {"date": ""}) == ["date"]


def test_a_hold_is_a_row_of_the_dashboard_until_it_is_released(night, load, admin_client):
    page = f"/tasks/{load.pk}/"
    assert "All is well" in words(admin_client.get("/"))
    admin_client.post(f"{page}hold/", {"note": "<b>{by}</b>"})
    night.at("2027-01-04 01:00")
    dashboard = admin_client.get("/")
    assert "1 thing needs attention" in words(dashboard)
    assert "Held by admin. 1 execution waits. &lt;b&gt;{by}&lt;/b&gt;" in dashboard.text
    assert "Held by admin since" in words(admin_client.get(page))
    assert "Held" in words(admin_client.get("/tasks/?state=held")).partition("load")[2]
    assert "load can start now." in words(admin_client.get(f"{page}release/", headers=HTMX))
    assert night.running() == []
    admin_client.post(f"{page}release/")
    assert "All is well" in words(admin_client.get("/"))


def test_an_execution_offers_only_what_applies(night, load, admin_client):
    def offered(name):
        text = admin_client.get(f"/executions/{night.last(name).pk}/actions/", headers=HTMX).text
        own = {"force": f"/executions/{night.last(name).pk}"}
        verbs = ("hold", "release", "skip", "unskip", "force")
        task = f"/tasks/{night.last(name).task_id}"
        return [verb for verb in verbs if f'"{own.get(verb, task)}/{verb}/' in text]

    operations.hold(None, load)
    night.at("2027-01-04 01:00")
    assert offered("load") == ["release", "skip", "force"]
    assert offered("mail") == ["hold", "skip", "force"]
    operations.release(None, load)
    night.running()
    assert offered("load") == []
    night.end("load", "error")
    assert offered("load") == ["skip"]
    operations.skip(None, load, MONDAY)
    assert offered("load") == ["unskip"]


def test_another_project_learns_nothing_of_a_hold(night, other_project, client):
    secret = make_task("payroll", project=other_project)
    waiter = controls.launch(make_task("mail", waits_for=[secret]), "ana")
    operations.hold(None, secret, note="Layoffs.")
    controls.launch(secret, "ana")
    viewer = make_member("viewer", "default")
    waiter = Execution.objects.get(pk=waiter.pk)
    assert "Layoffs" in waits_for([waiter])[waiter.pk]
    client.force_login(viewer)
    for text in (waits_for([waiter], viewer)[waiter.pk], client.get("/").text):
        assert "(hidden)" in text
        assert not any(word in text for word in ("Layoffs", "payroll", "Held"))


def test_old_skips_are_tidied_away_and_holds_in_force_are_not(night, load):
    operations.skip(None, load, MONDAY)
    operations.hold(None, load, MONDAY)
    night.clock.advance(days=402)
    pruning.tidy()
    assert (DateSkip.objects.count(), Hold.objects.count()) == (0, 1)
