"""Removes expired sessions, and audit entries and revisions older than the retention period."""

import time
from datetime import timedelta
from typing import Any

from auditlog.models import LogEntry
from django.contrib.sessions.models import Session
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from scheduler_site.models import Retention
from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.models import Execution, Revision

#: A task keeps this many of its newest revisions, however old they are.
REVISIONS_KEPT = 20
#: Seconds to sleep between transactions, so that due times never wait for pruning.
PAUSE = 0.05


def prune() -> None:
    now = timezone.now()
    _delete(Session.objects.filter(expire_date__lt=now))
    if days := Retention.load().days:
        cutoff = now - timedelta(days=days)
        _delete(LogEntry.objects.filter(timestamp__lt=cutoff))
        of_task = {"task": OuterRef("task")}
        # A revision's age counts from when it was replaced, since it was in force until then.
        replaced = Revision.objects.filter(
            **of_task, number__gt=OuterRef("number"), created_at__lt=cutoff
        )
        in_history = Execution.objects.filter(**of_task, revision=OuterRef("number"))
        # Revision 1 is kept too: a repeated crontab import recognises an edited task by it.
        surplus = Revision.objects.filter(number__range=(2, F("task__revision") - REVISIONS_KEPT))
        # So is the last change of what the task runs, whose author may not approve it.
        later_work = Revision.objects.filter(
            **of_task, number__gt=OuterRef("number"), changes_work=True
        )
        surplus = surplus.filter(~Q(changes_work=True) | Exists(later_work))
        _delete(surplus.filter(Exists(replaced), ~Exists(in_history)))


def _delete(rows: QuerySet[Any]) -> None:
    while ids := list(rows.order_by().values_list("pk", flat=True)[: bulk.BATCH]):
        with engine_transaction():
            rows.model._default_manager.filter(pk__in=ids).delete()
        time.sleep(PAUSE)
