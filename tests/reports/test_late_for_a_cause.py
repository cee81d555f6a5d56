"""Many tasks that are late for one cause: each needs attention, and one report stands for all."""

from datetime import time

import pytest

from reports import escalation, inbox
from reports.models import Message
from reports.rules import replace_reports
from tasks.engine import controls
from tasks.models import Attention, Project
from tests.reports.conftest import EMAIL, member
from tests.support.definitions import apply
from tests.support.factories import add_waits, make_task
from tests.support.screens import words
from tests.support.troubles import NIGHTLY, rows

PAGE = {"type": "maintain", "maintain": "page", "when": ["late", "recovered"]}
SIX = {"deadline": time(6)}


def reported():
    return list(Message.objects.order_by("pk").values_list("task__name", "event"))


def fail_and_pass_the_deadline(night):
    night.at("2027-01-04 00:01")
    night.at("2027-01-04 02:00")
    night.end("extract", "error")
    night.at("2027-01-04 06:00")


def test_waiters_of_every_kind_share_one_mail_that_names_them(mail, deliver, night):
    replace_reports({Project.objects.get(): [EMAIL | {"when": ["late"]}]})
    extract = make_task("extract", schedules=NIGHTLY)
    make_task("direct", schedules=NIGHTLY, waits_for=[extract], **SIX)
    gave_up = make_task(
        "gave-up", schedules=NIGHTLY, waits_for=[extract], wait_until_time=time(5), **SIX
    )
    ready = make_task("ready", waits_for=[gave_up], start_when_ready=True, **SIX)
    make_task("last", schedules=NIGHTLY, waits_for=[ready], late_after=4 * 3600)
    steps = [make_task("held", waits_for=[extract], **SIX), make_task("unreached", **SIX)]
    make_task("batch", schedules=NIGHTLY, members=steps, **SIX)
    night.at("2027-01-04 00:01")
    night.at("2027-01-04 02:00")
    night.end("extract", "error")
    night.at("2027-01-04 05:00")
    night.at("2027-01-04 06:00")
    assert [kind for *_, kind in rows()].count("late") == 7
    deliver()
    (sent,) = mail.mails
    text = sent.get_body(["plain"]).get_content()
    assert "held waits for extract, which failed" in text
    assert "The same cause holds up direct, gave-up, held, last, ready, unreached." in text


def test_the_root_is_the_one_reported_and_the_spared_hear_of_no_recovery(night, admin_client):
    replace_reports({Project.objects.get(): [PAGE]})
    load = make_task("load", schedules=NIGHTLY, **SIX)
    extract = make_task("extract", schedules=NIGHTLY, **SIX)
    add_waits(load, extract)
    make_task("unrelated", schedules=NIGHTLY, **SIX)
    fail_and_pass_the_deadline(night)
    assert reported() == [("extract", "late"), ("unrelated", "late")]
    page = words(admin_client.get("/"))
    assert "2 things need attention" in page
    assert "It blocks load. It has made 1 other run late." in page

    controls.run_again(night.last("extract"), "operator")
    night.end("extract")
    assert ("load", "01-04", "late") in rows()
    night.end("load")
    assert reported()[2:] == [("extract", "recovered")]


def test_whoever_hears_of_a_later_failure_hears_of_its_recovery(night):
    replace_reports({Project.objects.get(): [PAGE | {"when": ["late", "error", "recovered"]}]})
    extract = make_task("extract", schedules=NIGHTLY, **SIX)
    make_task("load", schedules=NIGHTLY, waits_for=[extract], **SIX)
    fail_and_pass_the_deadline(night)
    for name, status in [("extract", "ok"), ("load", "error"), ("load", "ok")]:
        if name not in night.running():
            controls.run_again(night.last(name), "operator")
        night.end(name, status)
    assert reported()[-2:] == [("load", "error"), ("load", "recovered")]


def test_the_steps_that_a_failed_workflow_never_reached_are_one_cause_a_date(night):
    replace_reports({Project.objects.get(): [PAGE]})
    steps = [make_task("extract"), make_task("load", **SIX), make_task("publish", **SIX)]
    make_task("batch", schedules=NIGHTLY, members=steps)
    fail_and_pass_the_deadline(night)
    night.at("2027-01-05 02:00")
    night.at("2027-01-05 06:00")
    assert reported() == [("load", "late")] * 2


@pytest.mark.parametrize("is_acknowledged", [False, True])
def test_acknowledging_the_cause_drops_its_waiters_escalations(
    night, admin_client, is_acknowledged
):
    replace_reports({Project.objects.get(): [PAGE | {"after": 900}]})
    extract = make_task("extract", schedules=NIGHTLY)
    for name in ("load", "publish"):
        make_task(name, schedules=NIGHTLY, waits_for=[extract], **SIX)
    fail_and_pass_the_deadline(night)
    if is_acknowledged:
        row = Attention.objects.get(task=extract)
        admin_client.post("/", {"row": row.pk, "seen_at": "2027-01-04T06:01:00Z"})
    night.at("2027-01-04 06:15")
    escalation.release_due()
    assert Message.objects.unsent().count() == (0 if is_acknowledged else 1)


def test_the_report_names_nothing_that_its_reader_may_not_view(deliver, night, other_project):
    viewer = member("viewer", "viewer")
    extract = make_task("extract", schedules=NIGHTLY, project=other_project)
    bonuses = make_task(
        "bonuses", schedules=NIGHTLY, waits_for=[extract], project=other_project, **SIX
    )
    load = make_task("load", schedules=NIGHTLY, waits_for=[extract], **SIX)
    report = {"type": "broadcast", "when": ["late"], "users": ["viewer"]}
    replace_reports({bonuses: [report], load: [report]})
    fail_and_pass_the_deadline(night)
    deliver()
    (item,) = inbox.items(viewer)
    assert "The same cause holds up" not in item.text
    assert "extract" not in item.text


def test_the_file_that_a_hidden_task_waits_for_is_not_named(
    night, client_with, other_project, tmp_path
):
    hidden = {"waits_for": [{"file": f"{tmp_path}/wages.csv"}], "project": other_project}
    awaited = make_task("import", schedules=NIGHTLY, **hidden)
    make_task("load", schedules=NIGHTLY, waits_for=[awaited], **SIX)
    make_task("batch", schedules=NIGHTLY, members=[make_task("step", **hidden)], **SIX)
    night.at("2027-01-04 02:00")
    night.at("2027-01-04 06:00")
    page = words(client_with("viewer").get("/"))
    assert "wages.csv" in night.why("load")
    assert "2 things need attention" in page
    assert "(hidden): It is waiting." in page
    assert "wages.csv" not in page


def test_a_failure_that_holds_up_later_dates_is_reported_for_each_of_them(night):
    replace_reports({Project.objects.get(): [PAGE | {"when": ["late", "failed"]}]})
    extract = make_task("extract", schedules=NIGHTLY, **SIX)
    add_waits(extract, {"awaited": extract, "date": "previous"})
    fail_and_pass_the_deadline(night)
    for moment in ("05 02:00", "05 06:00", "06 00:00"):
        night.at(f"2027-01-{moment}")
    sent = Message.objects.order_by("pk").values_list("business_date__day", "event")
    assert list(sent) == [(4, "failed"), (4, "late"), (5, "late"), (5, "failed")]


def test_late_waiters_stay_with_their_cause_when_it_is_redated(night, admin_client):
    extract = {"name": "extract", "command": "true", "schedules": NIGHTLY}
    load = extract | {"name": "load", "waits_for": ["extract"], "deadline": "06:00"}
    apply(extract, load)
    fail_and_pass_the_deadline(night)
    apply(extract | {"day_starts": "07:00"}, load | {"day_starts": "07:00"})
    assert rows() == [("extract", "01-03", "failing"), ("load", "01-03", "late")]
    assert "1 thing needs attention" in words(admin_client.get("/"))


@pytest.mark.parametrize("late", ["load", "batch"])
@pytest.mark.parametrize(
    ("share", "named"),
    [({"locks": ["books"]}, "the lock books"), ({"uses": {"db": 1}}, "1 of the pool db")],
)
def test_it_names_the_lock_or_pool_that_is_waited_for(mail, deliver, night, late, share, named):
    load = {"name": "load", "command": "true"} | share
    timed = {"schedules": NIGHTLY, "deadline": "06:00", "reports": [EMAIL | {"when": ["late"]}]}
    batch = {"name": "batch", "group": {"members": ["load"]}}
    apply(
        load | {"name": "backup", "schedules": [{"times": ["01:00"]}]},
        *([load | timed] if late == "load" else [load, batch | timed]),
        pools=[{"name": "db", "size": 1}],
    )
    for hour in ("01", "02", "06"):
        assert night.at(f"2027-01-04 {hour}:00") == ["backup"]
    deliver()

    (sent,) = mail.mails
    assert f"Waits for {named}" in sent.get_body(["plain"]).get_content()
