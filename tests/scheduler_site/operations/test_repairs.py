"""Set to OK, Resume from and Rerun, through their commands, routes and dialogs."""

import re

import pytest
from auditlog.models import LogEntry
from django.core.management import CommandError, call_command

from tasks.models import Execution, Membership, Role
from tests.support.api import Caller, make_member
from tests.support.factories import make_task
from tests.support.repairs import finish
from tests.support.screens import HTMX, words

DATE = "2027-01-04"
AT_ONE = {"schedules": [{"times": ["01:00"]}]}


@pytest.fixture
def failed(night):
    extract = make_task("extract", outputs=["rows"], **AT_ONE)
    rows = {"name": "rows", "source": "output", "value": "extract.rows"}
    make_task("load", waits_for=[extract], parameters=[rows], **AT_ONE)
    night.at(f"{DATE} 01:00")
    night.end("extract", "error")
    return night.last("extract")


@pytest.fixture
def workflow(night):
    make_task("night", members=[make_task(name) for name in ("first", "second", "third")], **AT_ONE)
    night.at(f"{DATE} 01:00")
    finish(night)
    return night.last("night")


def test_the_command_sets_it_ok_once_and_needs_a_note(night, failed, capsys):
    with pytest.raises(CommandError, match="needs a note"):
        call_command("set_ok", failed.pk)
    call_command("set_ok", failed.pk, "--dry-run")
    assert night.running() == []
    for _ in range(2):
        call_command("set_ok", failed.pk, "--note=By hand.", "--output=rows=1", "--output=rows=2")
    dry, first, second = capsys.readouterr().out.splitlines()
    assert dry.endswith("load can start now. Without a value for rows, what reads it fails.")
    assert first == f"Set {failed} to OK. load can start now."
    assert "That was done by the command line" in second
    assert night.last("load").taken_outputs == {"extract.rows": "1\n2"}
    entry = LogEntry.objects.get(changes__has_key="outputs")
    assert (entry.changes["outputs"][1], entry.changes["note"][1]) == ('["rows"]', "By hand.")


def test_the_route_keeps_the_status_and_says_who(failed, api):
    route = f"POST executions/{failed.pk}/set_ok"
    assert api.faulty_fields(route) == ["note"]
    assert api.faulty_fields(route, {"note": "x", "outputs": {"other": "1"}}) == ["outputs"]
    answer = api(route, {"note": "By hand.", "outputs": {"rows": 7}})
    assert (answer["status"], answer["succeeded"], answer["set_ok_by"]) == ("error", True, "admin")
    assert answer["outputs"] == {"rows": "7"}
    assert api(route, {"note": "Me too."})["repeated"]


def test_the_dialog_sets_it_ok_and_the_pages_say_so(night, failed, admin_client):
    page = f"/executions/{failed.pk}/"
    assert f'hx-get="{page}set-ok/"' in admin_client.get(page).text
    assert "load can start now." in words(admin_client.get(f"{page}set-ok/", headers=HTMX))
    assert "required" in words(admin_client.post(f"{page}set-ok/", {"output-rows": "7"}))
    admin_client.post(f"{page}set-ok/", {"note": "<b>{by}</b>", "output-rows": "7"})
    shown = admin_client.get(page).text
    assert "Set to OK by admin: &lt;b&gt;{by}&lt;/b&gt;" in shown
    assert f"{page}set-ok/" not in shown
    for address in ("/history/", "/tasks/", f"/tasks/{failed.task_id}/"):
        assert "Set to OK" in words(admin_client.get(address)), address
    assert "extract" not in words(admin_client.get("/tasks/?state=failing"))


def test_set_ok_is_not_offered_once_the_work_was_launched_again(night, failed, admin_client):
    call_command("rerun", "extract", "--date", DATE)
    assert "set-ok/" not in admin_client.get(f"/executions/{failed.pk}/").text


def test_a_step_is_set_ok_only_by_someone_who_may_launch_its_workflow(night, other_project):
    make_task("night", members=[make_task("step")], project=other_project, **AT_ONE)
    night.at(f"{DATE} 01:00")
    night.end("step", "error")
    operator = Caller(make_member("operator", "default"))
    operator(f"POST executions/{night.last('step').pk}/set_ok", {"note": "x"}, 403)
    assert night.last("step").has_failed


def test_resume_from_by_command_route_and_dialog(night, workflow, api, admin_client, capsys):
    call_command("resume", workflow.pk, "--from", "second", "--dry-run")
    assert capsys.readouterr().out.endswith("night can start now. second and third will run.\n")
    route = f"POST executions/{workflow.pk}/resume"
    assert api.faulty_fields(route, {"from": "fourth"}) == ["from"]
    first, again = (api(route, {"from": "second"}, 201) for _ in range(2))
    assert (again["id"], again["repeated"]) == (first["id"], True)
    assert finish(night) == {"first": 1, "second": 2, "third": 2}
    dialog = f"/executions/{night.last('third').pk}/resume-from/"
    assert "third will run." in words(admin_client.get(dialog, headers=HTMX))
    admin_client.post(dialog, {"step": "third"})
    assert finish(night) == {"first": 1, "second": 2, "third": 3}


def test_a_dry_run_lists_what_a_rerun_would_queue_and_reuse(night, failed, capsys):
    call_command("rerun", "extract", "--date", DATE, "--downstream", "--dry-run")
    assert capsys.readouterr().out.splitlines() == [
        "Nothing was changed. If you do it: extract can start now. load is queued.",
        f"{night.last('load').pk:>8}  queued  load",
        "     new  starts  extract",
    ]
    assert Execution.objects.count() == 2


def test_rerun_by_route_and_dialog(night, failed, api, admin_client):
    route, body = "POST tasks/extract/rerun", {"date": DATE, "downstream": True, "note": "Fixed."}
    assert api.faulty_fields(route) == api.faulty_fields(route, {"date": "soon"}) == ["date"]
    first, again = (api(route, body, 201) for _ in range(2))
    assert (again["id"], again["repeated"]) == (first["id"], True)
    audited = LogEntry.objects.filter(additional_data__action="rerun")
    notes = sorted((entry.object_repr, entry.changes["note"][1]) for entry in audited)
    assert notes == [("extract", "Fixed."), ("load", "Fixed.")]
    timeline = words(admin_client.get(f"/executions/{night.last('load').pk}/"))
    assert f"admin asked to run extract again for {DATE}." in timeline
    finish(night)
    dialog = f"/tasks/{failed.task_id}/rerun/"
    assert dialog in admin_client.get(f"/executions/{failed.pk}/").text
    assert "load is queued." in words(admin_client.get(dialog, headers=HTMX))
    admin_client.post(dialog, {"date": DATE, "downstream": "on"})
    assert finish(night) == {"extract": 3, "load": 2}


def test_a_rerun_needs_the_right_to_launch_each(night, failed, other_project):
    make_task(
        "salaries", waits_for=[failed.task], project=other_project, schedules=[{"every": "1m"}]
    )
    night.at(f"{DATE} 01:01")
    operator = Caller(make_member("operator", "default"))
    route, body = "POST tasks/extract/rerun", {"date": DATE, "downstream": True}
    assert "salaries" not in str(operator(route, body, 403))
    viewer = Role.objects.get(name="viewer")
    Membership.objects.create(user=operator.user, project=other_project, role=viewer)
    assert "salaries, which you may not launch" in str(operator(route, body, 403))
    assert failed.task.executions.count() == 1
    operator(route, {"date": DATE}, 201)


@pytest.mark.parametrize("action", ["rerun", "resume-from"])
def test_a_stale_dialog_does_not_repeat_what_has_ended_since(night, workflow, admin_client, action):
    second = night.last("second")
    subject = f"tasks/{second.task_id}" if action == "rerun" else f"executions/{second.pk}"
    dialog = f"/{subject}/{action}/"

    def opened():
        seen_at = re.search(r'name="seen_at" value="(.*?)"', admin_client.get(dialog).text)[1]
        night.clock.advance(seconds=1)
        return {"step": "second", "date": DATE, "downstream": "on", "seen_at": seen_at}

    stale = opened()
    admin_client.post(dialog, stale)
    finish(night)
    assert "admin launched this at" in words(admin_client.post(dialog, stale, headers=HTMX))
    assert finish(night)["second"] == 2
    admin_client.post(dialog, opened())
    assert finish(night)["second"] == 3


def test_a_repeated_rerun_does_not_show_a_workflow_of_another_project(night, other_project, api):
    make_task("salaries", members=[make_task("step")], project=other_project, **AT_ONE)
    night.at(f"{DATE} 01:00")
    finish(night)
    route, body = "POST tasks/step/rerun", {"date": DATE, "downstream": True}
    api(route, body, 201)
    assert "salaries" not in str(Caller(make_member("operator", "default"))(route, body, 403))
