from datetime import timedelta

from django.utils import timezone

from reports.models import Message
from scheduler_site import operations
from scheduler_site.definitions.save import save_task
from servers.models import Server
from tasks.engine import controls
from tasks.models import Execution
from tests.support.factories import make_task
from tests.support.screens import words


def test_a_failed_message_is_tried_again_and_a_sent_one_is_not(admin_client):
    common = {"task": make_task("load"), "event": "error", "type": "email"}
    failed = Message.objects.create(state="failed", error="Mailbox full", **common)
    sent = Message.objects.create(state="sent", **common)
    assert "Mailbox full" in words(admin_client.get("/outbox/?state=failed"))
    assert "Mailbox full" not in words(admin_client.get("/outbox/?state=sent"))
    admin_client.post("/outbox/retry/", {"id": [failed.pk, sent.pk]})
    assert [it.state for it in Message.objects.order_by("pk")] == ["pending", "sent"]


def test_a_message_names_its_recipients_and_links_to_its_execution(admin_client, admin_user):
    controls.launch(task := make_task("load"), "operator")
    execution = Execution.objects.get()
    Message.objects.create(
        task=task,
        execution=execution,
        event="error",
        type="email",
        to=["ops@example.com", "<i>@example.com"],
        user_ids=[admin_user.pk, 0],
        delivered_to=["ops@example.com"],
    )
    Message.objects.create(task=task, event="late", type="email", to=["night@example.com"])
    page = admin_client.get("/outbox/?search=ops@")
    assert "ops@example.com, <i>@example.com, a deleted user, admin Has reached ops@" in words(page)
    assert "night@" not in page.text
    assert f'href="/executions/{execution.pk}/"' in page.text


def test_held_mail_says_why_it_waits_and_can_be_given_up(admin_client):
    server, now = Server.objects.create(name="mail", type="smtp"), timezone.now()
    server.maintenance.create(starts_at=now, ends_at=now + timedelta(hours=1))
    common = {"task": make_task("load"), "event": "error", "type": "email", "server": server}
    held, sent = (Message.objects.create(state=state, **common) for state in ("pending", "sent"))
    assert words(admin_client.get("/outbox/")).count("Server maintenance ends") == 1
    answer = admin_client.post("/outbox/give-up/", {"id": [held.pk, sent.pk]}, follow=True)
    assert "will not be sent: 1." in answer.text
    assert [it.state for it in Message.objects.order_by("pk")] == ["acknowledged", "sent"]


def test_an_escalation_shows_as_held_and_then_as_dropped(admin_client, admin_user, engine, clock):
    report = {"type": "broadcast", "users": ["admin"], "after": "15m"}
    task = save_task({"name": "load", "command": "false", "reports": [report]}, None).task

    def states_that_list_it():
        states = ("pending", "acknowledged", "held", "dropped")
        return [it for it in states if 'name="id"' in admin_client.get(f"/outbox/?state={it}").text]

    operations.launch(admin_user, task, {})
    engine.run_all()
    assert "acknowledged, it is sent: in 15 min" in words(admin_client.get("/outbox/"))
    assert states_that_list_it() == ["held"]
    operations.acknowledge(admin_user, [task])
    assert words(admin_client.get("/outbox/")).count("Dropped at 2027-01-04") == 1
    assert states_that_list_it() == ["dropped"]
