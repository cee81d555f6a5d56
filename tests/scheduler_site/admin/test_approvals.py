"""What approvers and others are told and shown."""

import re

import pytest
from django.test import Client

from reports import inbox
from reports.letter import Letter
from reports.models import InboxItem, Message
from scheduler_site import operations
from tasks.engine import controls
from tests.support.api import Caller
from tests.support.screens import words


def browser_of(user):
    client = Client()
    client.force_login(user)
    return client


def fingerprint_in(response):
    return re.search(r'name="fingerprint" value="([^"]+)"', response.text)[1]


@pytest.fixture
def launched(bank):
    return operations.launch(bank.clerk, bank.pay, {"amount": "<b>250"})


def test_an_approver_who_may_only_view_sees_what_runs_and_approves(bank, launched):
    signer, address = browser_of(bank.signer), f"/executions/{launched.pk}/approval/"
    page = signer.get(address)
    for shown in ("amount <b>250", 'echo "$amount"', "Mon 4 Jan", "Launched by clerk"):
        assert shown in words(page)
    assert "If you approve: pay can start now." in words(page)
    assert "<b>250" not in page.text

    decision = {"decision": "approve", "fingerprint": fingerprint_in(page)}
    assert "Approved pay" in signer.post(address, decision, follow=True).text
    assert "That was done by signer" in signer.post(address, decision, follow=True).text
    assert bank.paid() == ["<b>250"]
    assert "signer approved it" in words(signer.get(address))


@pytest.mark.parametrize("how", ["run again", "rerun"])
def test_an_approver_is_told_that_the_work_is_done_already(bank, launched, how):
    signer = browser_of(bank.signer)
    assert "done already" not in words(signer.get(f"/executions/{launched.pk}/approval/"))
    operations.approve(bank.signer, launched)
    assert bank.paid() == ["<b>250"]
    launched.refresh_from_db()
    if how == "rerun":
        operations.rerun(bank.clerk, bank.pay, launched.date)
    else:
        controls.run_again(launched, "clerk")

    page = words(signer.get(f"/executions/{bank.pay.executions.latest('pk').pk}/approval/"))

    assert f"That work is done already, by execution {launched.pk}." in page


def test_a_stale_page_approves_nothing_and_shows_what_runs_now(bank, launched):
    signer, address = browser_of(bank.signer), f"/executions/{launched.pk}/approval/"
    seen = fingerprint_in(signer.get(address))
    bank.edit(bank.clerk, command=f"echo edited >> {bank.ledger}")

    for stale in (seen, ""):
        page = signer.post(address, {"decision": "approve", "fingerprint": stale})
        assert "has changed since you looked" in words(page)
    assert "echo edited" in words(page)
    assert bank.paid() == []
    signer.post(address, {"decision": "approve", "fingerprint": fingerprint_in(page)})
    assert bank.paid() == ["edited"]


def test_others_see_neither_the_command_nor_a_button(bank, launched, client_with):
    viewer, address = client_with("viewer"), f"/executions/{launched.pk}/approval/"
    page = viewer.get(address)
    assert "This needs one of the approvers of pay: treasury." in words(page)
    assert "echo" not in words(page)
    assert 'name="decision"' not in page.text
    assert viewer.post(address, {"decision": "reject"}).status_code == 403
    assert Caller(viewer.user)(f"GET executions/{launched.pk}/approval")["runs"] is None


def test_the_dashboard_lists_it_until_it_is_decided(bank, launched):
    signer, clerk = browser_of(bank.signer), browser_of(bank.clerk)
    assert "1 execution awaits approval" in words(signer.get("/"))
    for address in ("/", f"/executions/{launched.pk}/"):
        assert "Approve or reject" in words(signer.get(address))
        assert "Approve or reject" not in words(clerk.get(address))
    assert "Approvers: treasury." in words(clerk.get("/"))

    signer.post(f"/executions/{launched.pk}/approval/", {"decision": "reject"})
    assert "awaits approval" not in words(signer.get("/")).lower()


def test_the_api_approves_what_was_read(bank, launched):
    signer, address = Caller(bank.signer), f"executions/{launched.pk}"
    assert signer(f"GET {address}")["blocked_by"] == "approval"
    runs = signer(f"GET {address}/approval")["runs"]
    assert runs["values"] == {"amount": "<b>250"}
    assert runs["works"][0]["command"] == bank.definition["command"]

    signer(f"POST {address}/approve", {"fingerprint": "other"}, 409)
    answer = signer(f"POST {address}/approve", {"fingerprint": runs["fingerprint"]})
    assert (answer["blocked_by"], answer["repeated"]) == (None, False)
    assert signer(f"POST {address}/approve")["repeated"]
    assert "signer approved" in signer(f"POST {address}/reject", status=409)["detail"]


def test_those_who_may_approve_are_told_once_with_a_link(bank, settings):
    settings.DUELINE_URL = "https://dueline.example.com"
    report = {"type": "broadcast", "users": ["clerk"], "when": ["approval"]}
    bank.edit(reports=[report])
    launched = operations.launch(bank.deputy, bank.pay)
    bank.edit(reports=[report], description="An edit does not ask again")
    bank.deliver()

    items = {item.user.username: item for item in InboxItem.objects.all()}
    assert (sorted(items), InboxItem.objects.count()) == (["clerk", "signer"], 2)
    assert items["signer"].title == "pay awaits your approval for 2027-01-04"
    assert items["clerk"].title == "pay awaits approval for 2027-01-04"
    address = f"/executions/{launched.pk}/approval/?task={bank.pay.pk}"
    assert Letter(Message.objects.first()).link == f"https://dueline.example.com{address}"
    assert "Awaits approval" in words(browser_of(bank.signer).get("/inbox/"))


@pytest.mark.parametrize("answer", ["approve", "reject", "stop"])
def test_a_request_that_is_over_is_no_longer_news(bank, launched, answer):
    bank.deliver()
    signer = browser_of(bank.signer)
    assert "awaits your approval" in signer.get("/pulse/?after=0").text

    caller = Caller(bank.deputy if answer == "stop" else bank.signer)
    caller(f"POST executions/{launched.pk}/{answer}")

    assert "awaits your approval" not in signer.get("/pulse/?after=0").text
    assert not inbox.unread(bank.signer)
    listed = words(signer.get("/inbox/"))
    assert ("No longer waits" in listed, "Awaits approval" in listed) == (True, False)


def test_it_is_not_said_to_hold_itself_up(bank, launched):
    text = words(browser_of(bank.clerk).get(f"/executions/{launched.pk}/"))
    assert "Waits for approval" in text
    assert "held up by" not in text


def test_it_is_said_if_nobody_can_approve(bank):
    bank.edit(approval={"by": ["deputy"]})
    launched = controls.launch(bank.pay, "deputy")
    bank.deliver()
    assert Message.objects.undelivered().get().error.startswith("Nobody can approve it")
    why, clerk = "Nobody can approve it: deputy launched or resumed it.", browser_of(bank.clerk)
    pages = [f"/executions/{launched.pk}/{page}" for page in ("", "approval/")]
    assert all(why in words(clerk.get(page)) for page in pages)
    assert why in Caller(bank.clerk)(f"GET executions/{launched.pk}/approval")["impasse"]

    bank.edit(approval={"by": ["deputy", "signer"]})
    assert not any("Nobody can" in words(clerk.get(page)) for page in pages)
