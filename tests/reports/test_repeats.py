"""One cause is reported once to each recipient, with what it blocks."""

from datetime import time

import pytest

from reports import inbox
from reports.models import Message
from reports.rules import replace_reports
from tasks.engine import controls
from tasks.models import Project, Task, TaskState
from tests.reports.conftest import EMAIL, OPS, member
from tests.support.factories import make_task
from tests.support.screens import words
from tests.support.troubles import HOURLY, NIGHTLY, due, end, rows

DEFAULT = {"type": "maintain", "maintain": "page", "when": ["error", "timeout", "lost"]}
FAILED = DEFAULT | {"when": ["failed"]}


def reported():
    return list(Message.objects.order_by("pk").values_list("task__name", "event"))


def waiters_of(task, count, **fields):
    return [
        make_task(f"load-{number:03}", schedules=NIGHTLY, waits_for=[task], **fields)
        for number in range(count)
    ]


def test_one_failure_with_many_waiters_is_one_mail_that_names_them(mail, deliver, engine, clock):
    replace_reports({Project.objects.get(): [EMAIL | {"when": ["error", "timeout", "lost"]}]})
    extract = make_task("extract", schedules=NIGHTLY)
    *_, last = waiters_of(extract, 22)
    Task.objects.filter(name__endswith="1").update(wait_until_time=time(5))
    publish = make_task("publish", waits_for=[last], wait_until_time=time(5))
    make_task("night", schedules=NIGHTLY, members=[publish])
    clock.set("2027-01-04 02:00")
    engine.plan()
    for claimed in engine.claim():
        engine.finish(claimed, "error" if claimed.task_id == extract.pk else "ok")
    deliver()
    for moment in ("2027-01-04 05:00", "2027-01-05 00:00"):
        due(engine, clock, moment)
    assert {kind for *_, kind in rows()} == {"failing", "stuck"}
    assert len(rows()) == 25
    deliver()
    (sent,) = mail.mails
    text = sent.get_body(["plain"]).get_content()
    assert "It blocks load-000, load-001" in text
    assert "load-019 and 3 more." in text


def test_whoever_has_not_heard_of_the_cause_is_told_once(mail, deliver, engine, clock):
    extract = make_task("extract", schedules=NIGHTLY)
    waiters = waiters_of(extract, 3)
    report = EMAIL | {"when": ["failed"], "title": "${taskName} ${status} ${businessDate}"}
    theirs = report | {"to": [OPS, "ledger@example.com"]}
    replace_reports({extract: [report]} | {waiter: [theirs] for waiter in waiters})
    due(engine, clock, "2027-01-04 02:00", "error")
    due(engine, clock, "2027-01-05 00:00")
    deliver()
    assert sorted((sent["To"], sent["Subject"]) for sent in mail.mails) == [
        ("ledger@example.com", "load-000 FAILED 2027-01-04"),
        (OPS, "extract ERROR 2027-01-04"),
    ]
    # Version 0.1.0 knows only these facts, and only its own words for a status.
    assert Message.objects.last().facts["status"] == "late"


def test_a_report_that_kept_silent_about_the_cause_tells_of_its_waiters(engine, clock):
    replace_reports({Project.objects.get(): [DEFAULT | {"from_failure": 3}]})
    waiters_of(make_task("extract", schedules=NIGHTLY), 2, wait_until_time=time(5))
    due(engine, clock, "2027-01-04 02:00", "error")
    due(engine, clock, "2027-01-04 05:00")
    assert reported() == [("load-000", "timeout")]


def test_a_failure_is_reported_though_waiters_have_timed_out_on_it_before(engine, clock):
    replace_reports({Project.objects.get(): [FAILED]})
    waiters_of(make_task("extract", schedules=NIGHTLY), 2, wait_until_time=time(3))
    clock.set("2027-01-04 02:00")
    engine.plan()
    (running,) = engine.claim()
    due(engine, clock, "2027-01-04 03:00")
    engine.finish(running, "error")
    assert reported() == [("load-000", "failed"), ("extract", "failed")]


def test_a_user_hears_only_of_what_they_may_view(deliver, engine, clock, other_project):
    viewer = member("viewer", "viewer")
    report = {"type": "broadcast", "when": ["failed"], "users": ["viewer"]}
    hidden = make_task("salaries", schedules=NIGHTLY, project=other_project)
    own = make_task("load", schedules=NIGHTLY, waits_for=[hidden], wait_until_time=time(5))
    make_task("bonuses", waits_for=[own], project=other_project)
    make_task("publish", waits_for=[own])
    replace_reports({hidden: [report], own: [report]})
    due(engine, clock, "2027-01-04 02:00", "error")
    due(engine, clock, "2027-01-04 05:00")
    deliver()
    (item,) = inbox.items(viewer)
    assert "It blocks publish." in item.text
    assert "salaries" not in item.text


def test_failed_is_sent_again_only_for_another_date_or_a_new_failure(engine, clock):
    task = make_task("load", schedules=HOURLY)
    replace_reports({task: [FAILED, DEFAULT | {"maintain": "log"}]})
    for hour, status in enumerate(["error", "error", "ok", "error"], start=20):
        due(engine, clock, f"2027-01-04 {hour}:00", status)
    due(engine, clock, "2027-01-05 00:00", "error")
    events = [event for _name, event in reported()]
    assert (events.count("failed"), events.count("error")) == (3, 4)


def test_work_that_is_not_needed_sends_nothing(engine, clock):
    task = make_task("load", schedules=NIGHTLY)
    replace_reports({task: [DEFAULT | {"when": ["skipped", "missed", "failed"]}]})
    assert due(engine, clock, "2027-01-04 02:00", "skipped", phase="only_if").is_not_needed
    assert (reported(), rows()) == ([], [])


@pytest.mark.parametrize("is_acknowledged", [False, True])
def test_recovered_follows_late_for_the_same_date_only(engine, clock, is_acknowledged):
    task = make_task("load", schedules=NIGHTLY, deadline=time(6))
    replace_reports({task: [DEFAULT | {"when": ["late", "recovered"], "from_failure": 2}]})
    yesterday = due(engine, clock, "2027-01-04 02:00")
    due(engine, clock, "2027-01-05 02:00", "stopped")
    due(engine, clock, "2027-01-05 06:00")
    controls.acknowledge([task] if is_acknowledged else [])
    controls.run_again(yesterday, "operator")
    end(engine)
    assert reported() == [("load", "late")]
    controls.launch(task, "operator")
    end(engine)
    assert reported() == [("load", "late"), ("load", "recovered")]
    assert TaskState.objects.get().attention == ""


def test_the_dashboard_counts_no_hidden_waiter_either(client_with, night, other_project):
    extract = make_task("extract", schedules=[{"times": ["01:00"]}])
    make_task("load", waits_for=[extract])
    make_task("wages", waits_for=[extract], project=other_project)
    night.at("2027-01-04 01:00")
    night.end("extract", "error")
    assert "It blocks load." in words(client_with("viewer").get("/"))
