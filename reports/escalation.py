"""Messages of a report with `after`. Each is held, and dropped if its row of attention closes.

A held message is pending, so it keeps its execution from being pruned, and a worker of version
0.1.0 sends it when its time has come.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from reports import repeats, retention
from reports.models import Message
from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.db.prepared import prepared


def hold(message: Message, seconds: int) -> None:
    delay = timedelta(seconds=seconds)
    message.held_until, message.next_try_at = timezone.now() + delay, Now() + delay


def drop_for_closed(reasons: Mapping[int, str], **_: Any) -> None:
    for ids in bulk.batches(reasons):
        by_reason = defaultdict(list)
        held = Message.objects.held().filter(attention_id__in=ids)
        for pk, attention_id in held.values_list("pk", "attention_id"):
            by_reason[reasons[attention_id or 0]].append(pk)
        for why, message_ids in by_reason.items():
            _drop(message_ids, why)


def hold_again(ids: Collection[int], **_: Any) -> None:
    """An acknowledgement was undone. What it dropped keeps its time, which may be up already."""
    for some in bulk.batches(ids):
        dropped = Message.objects.filter(state=Message.State.ACKNOWLEDGED, held_until__isnull=False)
        dropped.filter(attention_id__in=some).update(state=Message.State.PENDING, error="")


def release_due() -> None:
    """Let go of the messages whose time is up, but for those that are no news by now."""
    while _due_ids(timezone.now()):
        with engine_transaction():
            due = Message.objects.filter(pk__in=_due_ids(timezone.now())).order_by("pk")
            messages = list(due.select_related("task", "execution").defer("execution__result"))
            news = repeats.news_among(messages)
            bulk.update(news, ["to", "user_ids"])
            released = {message.pk for message in news}
            Message.objects.filter(pk__in=released).update(held_until=None, next_try_at=Now())
            told = [message.pk for message in messages if message.pk not in released]
            _drop(told, "Its recipients have been told of the same cause.")


@prepared
def _due_ids(now: datetime) -> QuerySet[Message, int]:
    due = Message.objects.held().filter(held_until__lte=now).order_by("pk")
    return due.values_list("pk", flat=True)[: bulk.BATCH]


def _drop(message_ids: list[int], why: str) -> None:
    for ids in bulk.batches(message_ids):
        dropped = Message.objects.filter(pk__in=ids)
        when = f"{timezone.localtime():%Y-%m-%d %H:%M %Z}"
        dropped.update(state=Message.State.ACKNOWLEDGED, error=f"Dropped at {when}. {why}")
        for task_id in set(dropped.filter(execution=None).values_list("task", flat=True)):
            retention.drop_old_without_execution(task_id)
