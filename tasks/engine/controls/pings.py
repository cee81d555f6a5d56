"""Takes an outside job's pings, and keeps its secret key. A ping comes with no login."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from tasks.actions.external import is_external
from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.engine.planning import ping_targets, pings, planner
from tasks.errors import Refused
from tasks.models import Ping, PingKey, Task
from tasks.models.ping import digest_of

MAX_PINGS_A_MINUTE = 120
MAX_PENDING_PINGS = 2000


class UnknownKey(Exception):
    pass


class TooManyPings(Exception):
    pass


def give_keys(saved: Sequence[Task]) -> None:
    """Each outside job keeps one key, through renames and edits, until it is renewed."""
    for ids in bulk.batches(task.pk for task in saved if is_external(task.type)):
        have = set(PingKey.objects.filter(pk__in=ids).values_list("pk", flat=True))
        PingKey.objects.bulk_create(PingKey.new(pk) for pk in ids if pk not in have)


def key_of(task: Task) -> str:
    stored = PingKey.objects.filter(pk=task.pk).first() if is_external(task.type) else None
    if stored is None:
        raise Refused(_("%s is no outside job, so it takes no pings.") % task.name)
    return stored.key


def renew_key(task: Task) -> None:
    with engine_transaction():
        key_of(task)
        PingKey.new(task.pk).save()


def receive(key: str, ping: Ping) -> None:
    """Store a ping that has its `kind`, `exit_code`, `rid` and `body`, and apply it if possible."""
    ping.body_digest = digest_of(ping.body) if ping.kind == Ping.Kind.LOG else ""
    # Ask without the lock first, so that a flood of refused pings holds up no worker.
    if not _is_wanted(key, ping, timezone.now()):
        return
    with engine_transaction():
        now = timezone.now()
        if not _is_wanted(key, ping, now):
            return
        # No worker may be alive to plan the due time that it reports on.
        planner.plan_one(ping.task, now)
        ping.at = now
        ping_targets.aim(ping)
        ping.save()
        pings.apply_own(ping.task, now)


def _is_wanted(key: str, ping: Ping, now: datetime) -> bool:
    """Gives the ping its task. False for a repeat."""
    task = Task.objects.filter(ping_key__digest=digest_of(key)).first()
    if task is None or not is_external(task.type):
        raise UnknownKey
    ping.task = task
    if ping.rid and _is_repeat(ping):
        return False
    if task.pings.filter(at__range=(now - timedelta(minutes=1), now)).count() >= MAX_PINGS_A_MINUTE:
        raise TooManyPings(_("A task takes at most %d pings a minute.") % MAX_PINGS_A_MINUTE)
    if task.pings.filter(is_pending=True).count() >= MAX_PENDING_PINGS:
        raise TooManyPings(_("%d pings of this task are held back already.") % MAX_PENDING_PINGS)
    return True


def _is_repeat(ping: Ping) -> bool:
    of_run = ping.task.pings.filter(rid=ping.rid)
    if ping.kind == Ping.Kind.START:
        # A start that its own result has overtaken must not begin another run.
        return of_run.exclude(kind=Ping.Kind.LOG).exists()
    return of_run.filter(kind=ping.kind, body_digest=ping.body_digest).exists()
