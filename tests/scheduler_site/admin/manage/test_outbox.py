from reports.models import Message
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
