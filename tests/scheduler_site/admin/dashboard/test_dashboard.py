import re
from datetime import time, timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from reports.models import Message
from servers.models import Server
from tasks.engine import controls
from tasks.engine.controls import adoption, backfills
from tasks.models import Execution, Project, Schedule, Task, TaskState, Worker
from tests.support.clock import at
from tests.support.factories import make_task
from tests.support.screens import HTMX, words
from tests.support.troubles import NIGHTLY, due, rows

pytestmark = pytest.mark.django_db


def end(engine, task, status, **fields):
    controls.launch(task, "operator")
    return engine.finish(engine.claim(1)[0], status, **fields)


def test_an_empty_dashboard_offers_three_ways_in(admin_client):
    text = words(admin_client.get("/"))
    assert all(way in text for way in ["Create a task", "Import jobs", "Play the demo night"])


def test_only_an_administrator_loads_the_examples(admin_client, client_with, settings, tmp_path):
    settings.DUELINE_HOME = tmp_path
    assert client_with("owner").post("/examples/").status_code == 403
    assert not Task.objects.exists()
    day = admin_client.post("/examples/", follow=True)
    assert day.request["PATH_INFO"] == "/day/"
    assert "Watch demo-count-cash" in words(day)
    assert "there already" in admin_client.post("/examples/", follow=True).text


def test_all_is_not_well_while_the_last_of_many_runs_is_out_of_touch(admin_client, engine):
    for number in range(12):
        controls.launch(make_task(f"load-{number}"), "operator")
    *_, last = engine.claim()
    assert "All is well" in words(admin_client.get("/"))

    server = Server.objects.create(name="db1", type="ssh", host="db1.example.com")
    Execution.objects.filter(pk=last.pk).update(server_id=server.pk)
    adoption.note_out_of_reach(last, last.worker_id, "It does not answer.")

    page = words(admin_client.get("/"))
    assert "1 running execution is out of touch 12 Running" in page
    assert "may still be running: It does not answer." in page


def test_a_failure_stays_until_it_is_acknowledged(admin_client, engine):
    task = make_task("load")
    failed = end(engine, task, "error", detail="Disk full.")
    response = admin_client.get("/")
    assert "1 thing needs attention" in words(response)
    assert "Failing load for Mon 2027-01-04 Disk full." in words(response)
    assert f'href="/executions/{failed.pk}/"' in response.text
    assert "All is well" in words(
        admin_client.post("/tasks/acknowledge/", {"task": task.pk}, follow=True)
    )


def acknowledged_by_the_first_row(response):
    form = response.text.partition("Needs attention")[2].partition("</form>")[0]
    return dict(re.findall(r'name="(row|seen_at)" value="([^"]+)"', form))


def test_a_workflow_and_its_failed_steps_are_one_row_with_one_button(admin_client, engine):
    steps = [make_task(f"step-{number}", "exit 3") for number in range(4)]
    inner = make_task("inner", members=steps, config={"mode": "parallel"})
    controls.launch(make_task("nightly", members=[inner]), "operator")
    engine.run_all()
    response = admin_client.get("/")
    assert "1 thing needs attention" in words(response)
    assert re.search(r"Failing nightly .* step-0 : .*3.* And 2 more steps", words(response))
    form = acknowledged_by_the_first_row(response)
    assert "All is well" in words(admin_client.post("/", form, follow=True))


def test_a_step_has_its_own_row_when_its_workflow_does_not_tell_of_it(
    admin_client, client_with, engine, other_project
):
    step = make_task("check", "exit 1")
    nightly = make_task("nightly", members=[step], project=other_project)
    controls.launch(nightly, "operator")
    engine.run_all()
    assert "Failing check" in words(client_with("viewer").get("/"))
    end(engine, step, "error")
    assert "2 things need attention" in words(admin_client.get("/"))


def test_a_backfill_whose_middle_day_failed_is_not_well(admin_client, engine):
    task = make_task("load", schedules=NIGHTLY)
    backfills.backfill(task, at("2027-01-01 00:00"), at("2027-01-03 12:00"), "operator")
    for status in ("ok", "error", "ok"):
        engine.finish(*engine.claim(), status)
    text = words(admin_client.get("/"))
    assert "1 thing needs attention" in text
    assert "Failing load for Sat 2027-01-02" in text


def test_a_failure_before_a_success_is_listed_as_recovered(admin_client, engine, clock):
    make_task("load", schedules=[{"cron": "0 3,4 * * *"}])
    due(engine, clock, "2027-01-04 03:00", "error")
    due(engine, clock, "2027-01-04 04:00")
    response = admin_client.get("/")
    assert "Recovered load for Mon 2027-01-04" in words(response)
    assert "dl-verdict dl-whole dl-warn" in response.text


@pytest.mark.parametrize("route", ["/", "/tasks/acknowledge/"])
def test_a_pause_stays_when_the_failure_is_acknowledged(admin_client, engine, route):
    task = make_task("load", pause_after=1)
    end(engine, task, "error")
    response = admin_client.get("/")
    assert "2 things need attention" in words(response)
    for left in ("Paused load It failed 1 times", "All is well"):
        form = acknowledged_by_the_first_row(response) | {"task": task.pk}
        response = admin_client.post(route, form, follow=True)
        assert left in words(response)


def test_acknowledge_takes_one_date_once_and_needs_the_right_to_launch(
    admin_client, client_with, engine, clock, other_project
):
    make_task("load", schedules=NIGHTLY, project=other_project)
    for day in (4, 5):
        due(engine, clock, f"2027-01-0{day} 02:00", "error")
    form = acknowledged_by_the_first_row(admin_client.get("/"))
    assert "meanwhile" in client_with("owner").post("/", form, follow=True).text
    Task.objects.update(project=Project.objects.get(name="default"))
    assert client_with("viewer").post("/", form).status_code == 403
    assert admin_client.post("/", {"row": "x"}).status_code == 400
    assert "Acknowledged load for 2027-01-05" in admin_client.post("/", form, follow=True).text
    assert "meanwhile" in admin_client.post("/", form, follow=True).text
    assert rows() == [("load", "01-04", "failing")]


def test_a_failure_and_its_waiters_are_one_row(
    admin_client, client_with, engine, clock, other_project
):
    extract = make_task("extract", schedules=NIGHTLY)
    for number in range(7):
        make_task(f"load-{number}", schedules=NIGHTLY, waits_for=[extract])
    make_task("bonuses", schedules=NIGHTLY, waits_for=[extract], project=other_project)
    due(engine, clock, "2027-01-04 02:00", "error")
    due(engine, clock, "2027-01-05 00:00")
    operator = client_with("operator")
    response = operator.get("/")
    assert "1 thing needs attention" in words(response)
    assert "It blocks load-0, load-1, load-2, load-3, load-4 and 2 more. 7 other" in words(response)
    assert "bonuses" not in response.text
    operator.post("/", acknowledged_by_the_first_row(response))
    assert "Stuck bonuses for Mon 2027-01-04" in words(admin_client.get("/"))


def test_one_tasks_many_dates_do_not_hide_another_task(admin_client, engine, clock):
    end(engine, make_task("older"), "skipped")
    make_task("load", schedules=NIGHTLY)
    due(engine, clock, "2027-01-30 12:00")
    admin_client.force_login(User.objects.get())
    text = words(admin_client.get("/"))
    assert "28 things need attention" in text
    assert "Missed older" in text
    assert "This task has 8 more rows." in text


def test_all_is_not_well_without_a_worker(admin_client):
    make_task("load")
    assert "Nothing is being started" in words(admin_client.get("/"))


def test_all_is_not_well_while_a_worker_keeps_failing(admin_client, engine):
    make_task("load")
    Worker.objects.update(failing=["dispatcher"])
    response = admin_client.get("/")
    assert "The worker tests keeps failing." in response.text
    assert "A worker keeps failing" in words(response)


def test_an_undelivered_report_needs_attention_until_it_is_acknowledged(admin_client, client_with):
    task = make_task("load")
    message = Message.objects.create(task=task, type="email", destination="mail", error="Refused")
    assert "Undelivered load Email: mail. Refused" in words(admin_client.get("/"))
    form = {"task": task.pk}
    assert client_with("viewer").post("/tasks/acknowledge-reports/", form).status_code == 403
    assert "Undelivered" not in words(
        admin_client.post("/tasks/acknowledge-reports/", form, follow=True)
    )
    message.refresh_from_db()
    assert message.state == "pending"


def test_a_schedule_that_cannot_be_planned_needs_attention(admin_client):
    make_task("load", schedules=[{"every": "1h"}])
    Schedule.objects.update(problem="The zone is unknown.")
    assert "Not planned load The zone is unknown." in words(admin_client.get("/"))


def test_it_shows_what_runs_against_its_average_and_what_waits(admin_client, engine):
    task = make_task("load")
    TaskState.objects.update(average_seconds=7200)
    first = controls.launch(task, "operator")
    controls.launch(task, "operator")
    engine.claim()
    text = words(admin_client.get("/", headers=HTMX))
    assert "usually 2 h" in text
    assert f"Waits for execution {first.pk} of the same task" in text
    assert "1 of 20 slots busy" in text


def test_the_next_hours_leave_out_paused_tasks_and_later_ones(admin_client):
    soon, later = (str(timezone.now() + timedelta(hours=hours))[:16] for hours in (2, 50))
    make_task("soon", schedules=[{"at": soon}])
    make_task("later", schedules=[{"at": later}])
    controls.pause([make_task("paused", schedules=[{"at": soon}])])
    coming = admin_client.get("/").context["coming"]
    assert [run["task"].name for run in coming] == ["soon"]


def test_many_paused_tasks_do_not_crowd_out_the_next_hours(admin_client):
    soon, later = (str(timezone.now() + timedelta(hours=hours))[:16] for hours in (2, 3))
    controls.pause([make_task(f"paused-{n}", schedules=[{"at": soon}]) for n in range(40)])
    make_task("later", schedules=[{"at": later}])
    assert [run["task"].name for run in admin_client.get("/").context["coming"]] == ["later"]


def test_the_charts_count_outcomes_and_durations(admin_client, client_with, engine, other_project):
    task = make_task("load")
    for status in ("ok", "ok", "timeout"):
        end(engine, task, status)
    end(engine, make_task("wages", project=other_project), "error")

    def today(client):
        return {row["label"]: row["data"][-1] for row in client.get("/outcomes/").json()["series"]}

    assert today(admin_client) == {"OK": 2, "Failed": 2}
    assert today(client_with("viewer")) == {"OK": 2, "Failed": 1}
    each = admin_client.get(f"/tasks/{task.pk}/durations/").json()
    assert ([row["label"] for row in each["series"]], len(each["labels"])) == (["OK", "Timeout"], 3)
    (daily,) = admin_client.get(f"/tasks/{task.pk}/durations/?daily").json()["series"]
    assert [value is not None for value in daily["data"]] == [False] * 29 + [True]


def test_waiters_that_time_out_one_behind_another_are_one_row(night, admin_client):
    awaited = make_task("extract", schedules=NIGHTLY)
    for hour in (3, 4, 5):
        fields = {"schedules": NIGHTLY, "waits_for": [awaited], "wait_until_time": time(hour)}
        awaited = make_task(f"load-{hour}", **fields)
    night.at("2027-01-04 02:00")
    night.end("extract", "error")
    for hour in (3, 4, 5):
        night.at(f"2027-01-04 0{hour}:00")
    page = words(admin_client.get("/"))
    assert "1 thing needs attention" in page
    assert "3 other executions are stuck or have timed out" in page


def test_a_tag_narrows_the_lists_and_the_verdict_says_so(admin_client, engine):
    end(engine, make_task("load", tags=["eod"]), "error")
    controls.launch(make_task("mail", tags=["web"]), "operator")

    evening = words(admin_client.get("/?tag=eod", headers=HTMX))
    assert "1 thing needs attention (tag eod) 0 Running 0 Queued" in evening
    assert "All is well (tag web) 0 Running 1 Queued" in words(admin_client.get("/?tag=web"))
    assert "1 thing needs attention 0 Running" in words(admin_client.get("/?tag=gone"))
