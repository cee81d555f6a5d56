"""Reports that did not go out: giving up on them, or trying them again."""

from collections.abc import Iterable

from django.db import transaction

from reports import outbox
from reports.models import Message
from scheduler_site import audit
from tasks import access
from tasks.models import Permission, Task
from tasks.models.project import Actor


def acknowledge_reports(user: Actor, tasks: Iterable[Task]) -> None:
    """The undelivered ones of these tasks."""
    tasks = list(tasks)
    access.require(user, Permission.LAUNCH, *{task.project_id for task in tasks})
    with transaction.atomic():
        for task in tasks:
            if count := outbox.acknowledge(Message.objects.undelivered().filter(task=task)):
                audit.record(user, "acknowledge_reports", task, {"reports": (None, count)})


@transaction.atomic
def retry_messages(user: Actor, messages: Iterable[Message]) -> int:
    """Returns how many will be tried: one that is sent, or being sent, is left alone."""
    access.require_administrator(user)
    retried = [message for message in messages if outbox.retry([message])]
    audit.record_many(user, (("retry", message, {}) for message in retried))
    return len(retried)
