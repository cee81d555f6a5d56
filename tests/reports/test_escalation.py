"""A report with `after` is sent only if its cause is still open by then."""

from datetime import time

import pytest
from django.contrib.auth.models import User

from reports.audience import Visibility
from reports.letter import Letter
from reports.models import Message
from reports.rules import replace_reports
from scheduler_site import operations
from tasks.engine import controls
from tasks.engine.controls import pruning
from tasks.models import Project
from tests.reports.conftest import EMAIL, OPS
from tests.support.factories import make_task
from tests.support.parts import wait_for
from tests.support.screens import words
from tests.support.troubles import NIGHTLY, due, end

LATER = EMAIL | {"when": ["failed"], "after": "15m", "title": "${status} ${businessDate}"}


def subjects(mail):
    return [sent["Subject"] for sent in mail.mails]


def test_of_two_failures_in_flight_only_the_open_one_is_sent(
    mail, deliver, engine, clock, monkeypatch, admin_client
):
    monkeypatch.setattr(pruning, "PAUSE", 0)
    clock.set("2027-01-08 00:00")
    task = make_task("load", schedules=[{"cron": "0 2 * * mon-fri"}], keep=0)
    replace_reports({task: [LATER | {"when": ["failed", "recovered"], "after": "4d"}]})
    friday = due(engine, clock, "2027-01-08 02:00", "error")
    monday = due(engine, clock, "2027-01-11 02:00", "error")
    clock.advance(seconds=30)
    pruning.prune()
    controls.run_again(friday, "operator")
    end(engine)
    clock.set("2027-01-15 01:59")
    deliver()
    assert subjects(mail) == []
    admin_client.force_login(User.objects.get())
    outbox = words(admin_client.get("/outbox/"))
    assert "Dropped at 2027-01-11 02:00 UTC. It was put right." in outbox
    assert "Held Unless it is put right or acknowledged, it is sent" in outbox
    clock.set("2027-01-15 02:00")
    deliver()
    assert subjects(mail) == ["ERROR 2027-01-11"]
    controls.run_again(monday, "operator")
    end(engine)
    deliver()
    assert subjects(mail) == ["ERROR 2027-01-11", "OK 2027-01-11"]


def test_it_says_since_when_nobody_has_answered(mail, deliver, engine, clock):
    task = make_task("load", schedules=NIGHTLY)
    replace_reports({task: [EMAIL, LATER | {"to": ["lead@example.com"]}]})
    due(engine, clock, "2027-01-04 02:00", "error")
    deliver()
    clock.advance(minutes=15)
    message = deliver()

    first, second = (sent.get_body(["plain"]).get_content() for sent in mail.mails)
    said = "Nobody has acknowledged this or put it right since 2027-01-04 02:00:00 UTC."
    assert ("Nobody" in first, said in second) == (False, True)
    # A mail that gets through only later must not say what is no longer so.
    operations.acknowledge(User.objects.create_superuser("maria"), [task])
    assert "Nobody" not in Letter(message).plain(Visibility())


@pytest.mark.parametrize("event", ["error", "late", "missed"])
@pytest.mark.parametrize("is_acknowledged", [False, True])
def test_an_acknowledgement_drops_it(mail, deliver, engine, clock, event, is_acknowledged):
    task = make_task("load", schedules=NIGHTLY, deadline=time(6))
    replace_reports({task: [LATER | {"when": [event]}]})
    due(engine, clock, "2027-01-04 02:00" if event == "error" else "2027-01-04 06:00", "error")
    assert not Message.objects.unsent().exists()
    if is_acknowledged:
        operations.acknowledge(User.objects.create_superuser("maria"), [task])
    clock.advance(minutes=15)
    message = deliver()
    assert len(mail.mails) == (not is_acknowledged)
    assert ("It was acknowledged by maria." in message.error) == is_acknowledged


@pytest.mark.parametrize(("is_repaired", "subject"), [(False, "ERROR"), (True, "TIMEOUT")])
def test_waiters_that_timed_out_escalate_once_and_only_if_their_cause_did_not(
    mail, deliver, engine, clock, is_repaired, subject
):
    replace_reports({Project.objects.get(): [LATER]})
    extract = make_task("extract", schedules=NIGHTLY)
    for name in "abc":
        make_task(name, schedules=NIGHTLY, waits_for=[extract], wait_until_seconds=300)
    failed = due(engine, clock, "2027-01-04 02:00", "error")
    due(engine, clock, "2027-01-04 02:05")
    if is_repaired:
        controls.run_again(failed, "operator")
        end(engine)
    clock.advance(minutes=15)
    deliver()
    assert subjects(mail) == [f"{subject} 2027-01-04"]


def test_it_outlives_its_worker(site, mail_server):
    task = {"name": "load", "command": "exit 1", "reports": [LATER | {"after": "2s"}]}
    site.apply(task, servers=[{"name": "mail", **mail_server.definition}])
    first = site.worker()
    site.command("run", "load", "--wait", exit_code=1)
    first.end()
    site.worker()
    wait_for(lambda: mail_server.mails)
    assert len(mail_server.received_by(OPS)) == 1
