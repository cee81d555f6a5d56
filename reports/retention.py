"""Limits how long the outbox keeps messages, and keeps executions whose reports are unsent."""

import logging
from collections.abc import Collection
from typing import Any

from reports.models import Message
from tasks.db.lock import turn_to_write

logger = logging.getLogger(__name__)

#: The most unsent messages of one task for one destination. Unsent messages keep their executions,
#: so without a limit a dead server would let the history grow for ever.
MAX_UNSENT = 1000
#: How many finished messages without an execution a task keeps. Pruning executions never deletes
#: these.
KEPT_WITHOUT_EXECUTION = 20


def spare_unsent(execution_ids: Collection[int], **_: Any) -> set[int]:
    unsent = Message.objects.filter(state__in=Message.UNSENT, execution__in=execution_ids)
    # A deleted task's failed messages do not count: no page shows them, so nobody could retry or
    # acknowledge them.
    wanted = unsent.exclude(state=Message.State.FAILED, task__deleted_at__isnull=False)
    return set(wanted.values_list("execution_id", flat=True))


def give_up_oldest(failed: Message) -> None:
    """Acknowledge the oldest unsent messages of this task and destination beyond MAX_UNSENT."""
    alike = Message.objects.unsent().filter(
        task=failed.task_id, type=failed.type, destination=failed.destination
    )
    for newest in alike.order_by("-pk").values_list("pk", flat=True)[MAX_UNSENT : MAX_UNSENT + 1]:
        with turn_to_write():
            count = alike.filter(pk__lte=newest).update(
                state=Message.State.ACKNOWLEDGED,
                error=f"Given up, since {MAX_UNSENT:,} newer reports were unsent too.",
            )
        logger.warning("Gave up %d reports of %s to %s.", count, failed.task, failed.destination)


def drop_old_without_execution(task_id: int) -> None:
    settled = Message.objects.filter(task=task_id, execution=None).exclude(state__in=Message.UNSENT)
    old = list(settled.order_by("-pk").values_list("pk", flat=True)[KEPT_WITHOUT_EXECUTION:])
    with turn_to_write():
        Message.objects.filter(pk__in=old).delete()
