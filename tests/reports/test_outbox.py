import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now

from reports import outbox, retention
from reports.models import Message
from reports.rules import replace_reports
from scheduler_site import operations
from servers.models import Server
from tasks.engine import controls
from tasks.signals import task_late
from tests.reports.conftest import EMAIL, announce, execution_of, member, task_with
from tests.support.parts import wait_for


def test_an_idle_pass_is_one_query(db, shared_keeper, django_assert_num_queries):
    with django_assert_num_queries(1):
        outbox.deliver_due(shared_keeper)


def test_five_failures_among_fifty_successes_are_five_mails_each_about_its_own_run(mail, deliver):
    task = task_with(EMAIL | {"title": "${executionId} ${number}"})
    executions = [
        execution_of(task, "ok" if number % 11 else "error", parameters={"number": str(number)})
        for number in range(55)
    ]
    announce(*executions)
    deliver()
    assert sorted(sent["Subject"] for sent in mail.mails) == sorted(
        f"{executions[number].pk} {number}" for number in range(0, 55, 11)
    )


def test_workers_that_race_claim_each_message_once(mail):
    task = task_with(EMAIL)
    announce(*(execution_of(task) for _ in range(40)))
    start = threading.Barrier(4)

    def claim_all(_):
        start.wait()
        claimed = [message.pk for message in iter(lambda: outbox._claim(outbox._due()), None)]
        connection.close()
        return claimed

    with ThreadPoolExecutor(4) as workers:
        claimed = [pk for pks in workers.map(claim_all, range(4)) for pk in pks]
    assert sorted(claimed) == sorted(Message.objects.values_list("pk", flat=True))


def test_a_silent_server_holds_up_no_other_message(mail, new_mail_server, shared_keeper):
    other = new_mail_server()
    Server.objects.create(name="other", **other.definition)
    mail.speaks.clear()
    stuck = task_with(EMAIL)
    announce(*(execution_of(stuck) for _ in range(outbox.MAX_COURIERS + 1)))
    for _ in range(outbox.MAX_COURIERS):
        outbox.deliver_due(shared_keeper)
    wait_for(lambda: mail.is_stalling)
    announce(execution_of(task_with(EMAIL | {"server": "other"}, name="other")))
    outbox.deliver_due(shared_keeper)
    wait_for(lambda: other.mails)
    assert not mail.mails


def test_a_try_that_drags_on_keeps_its_lease_and_shows(mail, deliver, shared_keeper):
    mail.speaks.clear()
    announce(execution_of(task_with(EMAIL)))
    outbox.deliver_due(shared_keeper)
    wait_for(lambda: mail.is_stalling)
    Message.objects.update(next_try_at=Now())
    outbox._couriers[0].leased_at -= 30
    outbox._couriers[0].claimed_at -= outbox.STALLED_AFTER
    outbox.deliver_due(shared_keeper)
    assert not outbox._due()
    assert Message.objects.undelivered()
    assert outbox.retry(Message.objects.all()) == 0
    mail.speaks.set()
    assert deliver().tries == len(mail.mails) == 1


def test_a_message_passes_from_a_frozen_worker_to_another_and_is_sent_once(
    mail, deliver, shared_keeper
):
    announce(execution_of(task_with(EMAIL)))
    frozen = outbox._claim(outbox._due())
    assert deliver().state == "pending"
    Message.objects.update(next_try_at=Now() - timedelta(seconds=1))
    assert deliver().state == "sent"
    outbox._deliver(frozen, shared_keeper)
    assert len(mail.mails) == 1


@pytest.mark.real_clock
def test_tries_wait_longer_each_time_and_then_end(mail, deliver):
    mail.answers["MAIL"] = "421 Later"
    announce(execution_of(task_with(EMAIL)))
    for seconds in outbox.BACKOFF[:3]:
        message = deliver()
        assert message.next_try_at >= message.created_at + timedelta(seconds=seconds)
    Message.objects.update(tries=len(outbox.BACKOFF))
    assert deliver().state == "failed"
    assert outbox.acknowledge(Message.objects.undelivered()) == 1
    assert not Message.objects.undelivered()


def test_a_message_outlives_an_edit_of_its_report(mail, deliver):
    task = task_with(EMAIL)
    announce(execution_of(task))
    replace_reports({task: []})
    assert deliver().state == "sent"
    assert outbox.retry(Message.objects.all()) == 0


def test_messages_without_an_execution_do_not_pile_up(mail, deliver, monkeypatch):
    monkeypatch.setattr(retention, "KEPT_WITHOUT_EXECUTION", 2)
    task = task_with(EMAIL | {"when": ["late"]})
    for _ in range(4):
        task_late.send(None, task=task, detail="", execution=None)
        deliver()
    assert [sent["Subject"] for sent in mail.mails] == ["load: LATE"] * 4
    assert Message.objects.count() == 2


def test_only_the_newest_unsent_messages_keep_their_executions(deliver, monkeypatch):
    monkeypatch.setattr(retention, "MAX_UNSENT", 2)
    nobody = {"type": "broadcast", "when": ["error"]}
    busy, quiet = task_with(nobody), task_with(nobody, name="quiet")
    executions = [execution_of(task) for task in (quiet, busy, busy, busy)]
    ids = [execution.pk for execution in executions]
    for execution in executions:
        announce(execution)
        deliver()

    assert retention.spare_unsent(ids) == set(ids) - {ids[1]}
    assert "Given up" in executions[1].outbox.get().error

    controls.delete([busy])
    assert retention.spare_unsent(ids) == {ids[0]}


def test_an_acknowledged_mail_is_still_retried(mail, deliver):
    mail.answers["MAIL"] = "421 Later"
    announce(execution := execution_of(task := task_with(EMAIL)))
    deliver()
    said = operations.acknowledge_reports(member("operator", "operator"), [task])
    assert "1 report is still being retried" in said
    assert deliver().tries == 2
    assert not Message.objects.undelivered()
    assert retention.spare_unsent([execution.pk]) == {execution.pk}
    del mail.answers["MAIL"]
    assert deliver().state == "sent"
    assert len(mail.mails) == 1


def test_an_acknowledged_mail_needs_attention_again_when_its_last_try_fails(mail, deliver):
    mail.answers["MAIL"] = "421 Later"
    announce(execution_of(task := task_with(EMAIL)))
    deliver()
    operator = member("operator", "operator")
    operations.acknowledge_reports(operator, [task])
    Message.objects.update(tries=len(outbox.BACKOFF))
    assert deliver() == Message.objects.undelivered().get()
    assert "1 report has failed for good" in operations.acknowledge_reports(operator, [task])
    assert "No undelivered report" in operations.acknowledge_reports(operator, [task])
    outbox.retry(Message.objects.all())
    assert deliver() == Message.objects.undelivered().get()


def test_a_mail_that_is_given_up_is_not_sent_and_one_under_way_is_left(mail, deliver):
    task = task_with(EMAIL)
    announce(execution_of(task), execution_of(task))
    under_way = outbox._claim(outbox._due())
    assert outbox.give_up(Message.objects.all()) == 1
    outbox._deliver(under_way, keeper=None)
    assert deliver().state == "acknowledged"
    assert len(mail.mails) == 1
