"""Trying the outbox's messages again."""

from collections.abc import Iterable

from django.db import transaction

from reports import outbox
from reports.models import Message
from scheduler_site import audit
from tasks import access
from tasks.models.project import Actor


@transaction.atomic
def retry_messages(user: Actor, messages: Iterable[Message]) -> int:
    """Returns how many will be tried: one that is sent, or being sent, is left alone."""
    access.require_administrator(user)
    retried = [message for message in messages if outbox.retry([message])]
    audit.record_many(user, (("retry", message, {}) for message in retried))
    return len(retried)
