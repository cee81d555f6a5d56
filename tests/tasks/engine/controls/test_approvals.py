"""The gate, the decision, and the check before each attempt."""

import pytest
from django.core.exceptions import PermissionDenied

from reports.models import Message
from scheduler_site import operations
from scheduler_site.operations.approvals import approval_request, approve, reject
from tasks.engine import controls, specs
from tasks.engine.controls import preparation, pruning
from tasks.errors import Refused
from tasks.models import Approval, Attention, Execution, Property, SqlMaintain, TaskState
from tasks.runtime.runner import Run
from tests.support.definitions import apply, save


def events(execution):
    return [str(event.coded_detail) for event in execution.events.all()]


def test_it_waits_until_it_is_approved_and_then_runs_once(bank, night):
    launched = controls.launch(bank.pay, "clerk", {"amount": "250"})
    assert bank.paid() == []
    assert night.last("pay").blocked_by == "approval"
    assert night.why("pay") == "Waits for approval by treasury."

    assert approve(bank.signer, launched, dry_run=True).effect == "pay can start now."
    assert bank.paid() == []
    approve(bank.signer, launched, "Invoice 7")
    again = approve(bank.deputy, launched)

    assert (again.is_repeat, again.by) == (True, "signer")
    assert bank.paid() == ["250"]
    assert events(launched)[1:3] == [
        "Approved by signer, as revision 1.",
        "Note by signer: Invoice 7",
    ]
    with pytest.raises(Refused, match=r"signer approved .* It is ok"):
        reject(bank.deputy, launched)


def test_a_rejection_stops_it_and_is_final(bank, night):
    launched = controls.launch(bank.pay, "clerk")
    reject(bank.signer, launched, "Wrong account")

    assert night.ending("pay") == "stopped"
    assert night.why("pay") == "Rejected by signer. Note by signer: Wrong account"
    assert reject(bank.deputy, launched).is_repeat
    with pytest.raises(Refused, match="signer rejected"):
        approve(bank.deputy, launched)
    assert bank.paid() == []


def test_a_stopped_one_can_no_longer_be_approved(bank):
    launched = controls.launch(bank.pay, "clerk")
    controls.stop(launched, "clerk")
    with pytest.raises(Refused, match="has ended as stopped"):
        approve(bank.signer, launched)
    assert not Approval.objects.awaited().exists()


def test_unanswered_in_time_it_is_a_timeout_that_is_not_retried(bank, night):
    bank.edit(approval={"by": ["treasury"], "within": "2h"}, retries=3, pause_after=1)
    launched = controls.launch(bank.pay, "clerk")
    night.at("2027-01-04 02:00:29")
    assert night.ending("pay") == "queued"

    night.clock.set("2027-01-04 02:00:31")
    with pytest.raises(Refused, match="has run out"):
        approve(bank.signer, launched)
    night.at("2027-01-04 02:00:31")

    ended = night.last("pay")
    assert (ended.status, ended.phase, ended.attempt) == ("timeout", "wait", 0)
    assert ended.detail.startswith("Nobody had approved it by 2027-01-04 02:00")
    assert TaskState.objects.get(task=bank.pay).attention == "failing"
    assert ended.task.paused_at is None


def test_a_shorter_limit_applies_to_what_waits_already(bank, night):
    controls.launch(bank.pay, "clerk")
    bank.edit(approval={"by": ["treasury"], "within": "1h"})
    night.at("2027-01-04 01:01")
    assert night.ending("pay") == "timeout"


def test_without_a_limit_it_raises_failed_once_and_goes_on_waiting(bank, night):
    bank.edit(reports=[{"type": "broadcast", "users": ["clerk"], "when": ["failed"]}])
    launched = controls.launch(bank.pay, "clerk")
    night.at("2027-01-05 00:01")
    night.at("2027-01-06 00:01")
    assert Message.objects.filter(event="failed").count() == 1
    assert Attention.objects.get().execution_id == launched.pk

    approve(bank.signer, launched)
    assert not Attention.objects.exists()
    assert bank.paid() == ["100"]


def test_it_holds_no_lock_or_turn_and_makes_no_other_date_skip(bank, night):
    bank.edit(locks=["bank"], schedules=[{"times": ["01:00"]}])
    other = save({"name": "other", "command": "true", "locks": ["bank"]}).task
    night.at("2027-01-04 01:00")
    monday = night.last("pay")
    controls.launch(other, "clerk")
    assert night.running() == ["other"]
    night.end("other")

    night.at("2027-01-05 01:00")
    approve(bank.signer, night.last("pay"))
    assert night.running() == ["pay"]
    approve(bank.signer, monday)
    assert Execution.objects.get(pk=monday.pk).blocked_by == "overlap"
    assert night.end("pay") == ["pay"]


def reader_of(bank):
    total = save({"name": "total", "command": "true", "outputs": ["sum"]}).task
    amount = {"name": "amount", "source": "output", "value": "total.sum"}
    bank.edit(waits_for=["total"], parameters=[amount])
    return total, controls.launch(bank.pay, "clerk")


def test_it_asks_after_its_waits_and_again_if_an_output_changes(bank, night):
    total, launched = reader_of(bank)
    with pytest.raises(Refused, match="only when its other waits are over"):
        approve(bank.signer, launched)
    controls.launch(total, "clerk")
    night.end("total", outputs={"sum": "5"})
    assert approval_request(bank.signer, launched).values == {"amount": "5"}
    approve(bank.signer, launched)

    controls.launch(total, "clerk")
    assert night.end("total", outputs={"sum": "5000"}) == []
    assert "The approval by signer is void: what it runs has changed." in events(launched)
    approve(bank.signer, launched)
    assert bank.paid() == ["5000"]


def test_a_request_is_withdrawn_while_it_waits_for_something_else(bank, night):
    total, launched = reader_of(bank)
    controls.launch(total, "clerk")
    night.end("total", outputs={"sum": "5"})
    seen = approval_request(bank.signer, launched).fingerprint

    controls.launch(total, "clerk")
    assert not Approval.objects.exists()
    night.end("total", outputs={"sum": "5000"})
    with pytest.raises(Refused, match="has changed since you looked"):
        approve(bank.signer, launched, fingerprint=seen)
    assert bank.paid() == []


def test_one_approval_covers_the_retries_until_an_edit(bank, night):
    failing = {"command": f"{bank.definition['command']}; false", "retries": 3, "retry_delay": "1m"}
    secret = {"name": "key", "type": "secret", "source": "variable"}
    day = {"name": "day", "type": "date", "value": "business-1wd"}
    failing["parameters"] = [*bank.definition["parameters"], secret, day]
    bank.edit(**failing)
    launched = controls.launch(bank.pay, "clerk", {"key": "s3cret"})
    shown = approval_request(bank.signer, launched).values
    assert (shown["day"], "s3cret" in shown["key"]) == ("2027-01-01", False)
    approve(bank.signer, launched)
    bank.paid()
    night.clock.set("2027-01-04 00:02")
    assert bank.paid() == ["100", "100"]

    bank.edit(**failing, description="Edited")
    assert night.at("2027-01-04 00:04") == []
    assert night.why("pay") == "Waits for approval by treasury."
    approve(bank.signer, launched)
    assert bank.paid() == ["100", "100", "100"]


def test_an_edit_during_an_attempt_is_caught_before_the_retry(bank, night):
    bank.edit(retries=1, retry_delay="0s")
    launched = controls.launch(bank.pay, "clerk")
    approve(bank.signer, launched)
    (claimed,) = night.engine.claim()
    bank.edit(retries=1, retry_delay="0s", command=f"echo edited >> {bank.ledger}")
    night.engine.finish(claimed, "error")

    assert bank.paid() == []
    waiting = night.last("pay")
    assert (waiting.status, waiting.attempt, waiting.blocked_by) == ("queued", 1, "approval")
    reject(bank.signer, launched)
    assert night.ending("pay") == "stopped"


def test_an_edit_between_the_claim_and_the_start_runs_nothing(bank, night):
    launched = controls.launch(bank.pay, "clerk")
    approve(bank.signer, launched)
    (claimed,) = night.engine.claim()
    bank.edit(command=f"echo edited >> {bank.ledger}")
    night.engine.run(claimed)

    assert bank.paid() == []
    waiting = night.last("pay")
    assert (waiting.attempt, waiting.admitted, waiting.blocked_by) == (0, False, "approval")
    assert not waiting.attempts.exists()


def test_an_approval_that_is_added_holds_what_is_queued_and_removing_it_lets_go(bank, night):
    bank.edit(approval="none")
    controls.launch(bank.pay, "clerk")
    bank.edit()
    assert bank.paid() == []
    bank.edit(approval="none")
    assert bank.paid() == ["100"]
    assert not Approval.objects.exists()


@pytest.mark.parametrize("is_secret", [False, True])
def test_a_changed_property_voids_it(bank, night, is_secret):
    apply(properties=[{"key": "limit", "value": "1", "secret": is_secret}])
    bank.edit(parameters=[{"name": "amount", "source": "property", "value": "limit"}])
    launched = controls.launch(bank.pay, "clerk")
    approve(bank.signer, launched)
    apply(properties=[{"key": "limit", "value": "999", "secret": is_secret}])
    assert night.last("pay").blocked_by == "approval"

    approve(bank.signer, launched)
    # As an edit would that told nobody: the check before the attempt finds it.
    Property.objects.update(value="7")
    assert bank.paid() == []
    approve(bank.signer, launched)
    assert bank.paid() == ["7"]


def test_a_property_in_the_workers_environment_does_not_void_it(bank, monkeypatch):
    apply(properties=[{"key": "limit", "value": "1"}])
    bank.edit(parameters=[{"name": "amount", "source": "property", "value": "limit"}])
    approve(bank.signer, controls.launch(bank.pay, "clerk"))
    monkeypatch.setenv("DUELINE_PROPERTY_LIMIT", "2")
    assert bank.paid() == ["2"]


def test_changed_sql_voids_it_even_at_the_last_moment(bank, night):
    sql = SqlMaintain.objects.create(name="settle", sql="SELECT 1")
    task = save({"name": "settle", "maintain": "settle", "approval": {"by": ["treasury"]}}).task
    launched = controls.launch(task, "clerk")
    assert approval_request(bank.signer, launched).works[0].sql == "SELECT 1"
    approve(bank.signer, launched)
    with operations.editing(None, sql):
        SqlMaintain.objects.update(sql="SELECT 2")
    assert night.running() == []

    approve(bank.signer, launched)
    ((attempt, spec),) = preparation.prepare(night.engine.claim(), specs.load([task.pk]))
    SqlMaintain.objects.update(sql="SELECT 3")
    with night.engine.keeper.guard("settle", False) as guard:
        result = Run(attempt, spec, night.engine.worker.pk, lambda: True).perform(guard)
    assert result.detail == "Its SQL has changed since it was approved. Nothing was run."


def test_one_approval_covers_the_items_but_not_after_an_edit(bank, night):
    each = {"for_each": {"values": ["1", "2", "3"], "as": "amount", "at_once": 1}, "parameters": []}
    bank.edit(**each)
    approve(bank.signer, controls.launch(bank.pay, "clerk"))
    for _parent_and_first_item in range(2):
        night.engine.run(*night.engine.claim(1))
    bank.edit(**each, command=f"echo edited >> {bank.ledger}")

    assert bank.paid() == ["1"]
    assert night.ending("pay") == "error"
    assert "not what was approved" in Execution.objects.get(item="2").detail
    approve(bank.signer, controls.resume(night.last("pay"), "clerk"))
    assert bank.paid() == ["1", "edited", "edited"]


def test_a_group_shows_its_members_and_an_edit_of_one_voids_it(bank, night):
    bank.edit(approval="none")
    run = {"name": "run", "group": {"members": ["pay"]}, "approval": {"by": ["treasury"]}}
    launched = controls.launch(save(run).task, "clerk")
    assert [work.task for work in approval_request(bank.signer, launched).works] == ["run", "pay"]
    approve(bank.signer, launched)

    bank.edit(bank.deputy, approval="none", command=f"echo edited >> {bank.ledger}")
    assert bank.paid() == []
    with pytest.raises(PermissionDenied, match="last changed"):
        approve(bank.deputy, launched)


def test_a_resume_does_not_ask_again_for_work_that_is_done(bank, night):
    save({"name": "confirm", "command": "false"})
    bank.edit(dependencies=[{"task": "confirm", "blocking": True}])
    launched = controls.launch(bank.pay, "clerk")
    approve(bank.signer, launched)
    bank.paid()
    save({"name": "confirm", "command": "true"})
    controls.resume(launched, "clerk")

    assert bank.paid() == ["100"]
    assert night.ending("pay") == night.ending("confirm") == "ok"


def test_an_approval_goes_with_its_execution(bank, night):
    bank.edit(keep=1)
    for _twice in range(2):
        approve(bank.signer, controls.launch(bank.pay, "clerk"))
        bank.paid()
    Message.objects.update(state="sent")
    night.clock.set("2027-01-09 00:00")
    pruning.prune()
    assert [row.pk for row in Approval.objects.all()] == [night.last("pay").pk]
