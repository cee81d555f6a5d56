"""A message in the chosen users' inboxes."""

from django.db import transaction
from django.utils import timezone

from reports import inbox
from reports.audience import visibility_by_user
from reports.delivery import Delivery, Undeliverable, record
from reports.models import Event, InboxItem, Message
from tasks.db.lock import turn_to_write
from tasks.masking import storable

MAX_TEXT = 20_000


def send(delivery: Delivery) -> None:
    message, letter = delivery.message, delivery.letter
    visibilities, delivery.notes = visibility_by_user(
        message, set(), letter.details, letter.named_tasks
    )
    if message.event == Event.APPROVAL and not message.user_ids:
        raise Undeliverable(
            "Nobody can approve it: each approver had a hand in launching it or in what it runs,"
            " is inactive, or may not view the task."
        )
    if not visibilities:
        raise Undeliverable(" ".join(delivery.notes) or "Its users no longer exist.")
    # Build the items before the transaction, which on SQLite holds up every other writer.
    items = [
        InboxItem(
            user=user,
            task=message.task,
            execution_id=message.execution_id,
            event=message.event,
            title=letter.title(visibility),
            text=storable(letter.short_text(visibility)[:MAX_TEXT]),
        )
        for user, visibility in visibilities.items()
    ]
    # Mark the message as sent in the same transaction, so that a crash cannot deliver it twice.
    with turn_to_write(), transaction.atomic():
        record(message, state=Message.State.SENT, sent_at=timezone.now())
        for item in items:
            inbox.add(item)
