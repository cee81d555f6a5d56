"""Which worker checks which folder and when, for watches and for waits alike."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone

from servers.folders.listing import MAX_LISTING_SECONDS
from servers.models import MaintenanceWindow
from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.db.prepared import prepared
from tasks.engine.queue.routes import Route
from tasks.engine.watches import awaited_folders, watched_folders
from tasks.liveness import live_workers
from tasks.models import SystemSettings, Watch, Worker
from tasks.models.awaited_file import AwaitedFolder

#: Both have `server`, `next_check_at`, `claimed_at` and `claimed_by`.
Folder = Watch | AwaitedFolder

CHECKS_PER_SERVER = 4
#: A check that takes longer than this is taken over, and its result is thrown away. A listing
#: gives up sooner, so that its failure is recorded.
CLAIM_EXPIRES = timedelta(seconds=MAX_LISTING_SECONDS + 30)


class _Due(NamedTuple):
    since: datetime
    kind: type[Folder]
    pk: int
    server_id: int | None
    route: Route


@prepared
def _any_due(now: datetime) -> QuerySet[Any, int]:
    watched = Watch.objects.filter(next_check_at__lte=now).values_list("pk", flat=True)
    awaited = AwaitedFolder.objects.filter(next_check_at__lte=now).values_list("pk", flat=True)
    return watched.union(awaited, all=True)[:1]


def claim_due(worker: Worker, checking: Collection[Folder]) -> list[Folder]:
    """Take the due checks that this worker may make beside those that it is `checking`."""
    now = timezone.now()
    if not _any_due(now) or SystemSettings.load().standby:
        return []
    if not (chosen := _choose(worker, checking, now)):
        return []
    claimed: list[Folder] = []
    with engine_transaction():
        for kind, related in (Watch, ["task__project", "server"]), (AwaitedFolder, ["server"]):
            for ids in bulk.batches(due.pk for due in chosen if due.kind is kind):
                # Another worker may have taken some since they were chosen.
                _claimable(kind, worker, now).filter(pk__in=ids).update(
                    claimed_at=now, claimed_by=worker
                )
                mine = kind.objects.filter(pk__in=ids, claimed_at=now, claimed_by=worker)
                claimed += mine.select_related(*related)
    return claimed


def check(folder: Folder) -> None:
    """List a claimed folder, store what follows, and give up the claim."""
    if isinstance(folder, Watch):
        watched_folders.check(folder)
    else:
        awaited_folders.check(folder)


def _choose(worker: Worker, checking: Collection[Folder], now: datetime) -> list[_Due]:
    busy = {(type(folder), folder.pk) for folder in checking}
    waiting = [due for due in _due(worker, now) if (due.kind, due.pk) not in busy]
    live = live_workers() if any(str(due.route) for due in waiting) else []
    servers, chosen = Counter(folder.server_id for folder in checking), []
    for due in sorted(waiting, key=lambda due: due.since):
        if servers[due.server_id] < CHECKS_PER_SERVER and (
            not str(due.route) or worker in due.route.takers(live, now)
        ):
            servers[due.server_id] += 1
            chosen.append(due)
    return chosen


def _due(worker: Worker, now: datetime) -> Iterator[_Due]:
    columns = ("next_check_at", "pk", "server")
    watches = _claimable(Watch, worker, now)
    for at, pk, server, *route in watches.values_list(
        *columns, "task__workers", "task__start_delay"
    ):
        yield _Due(at, Watch, pk, server, Route(*route))
    awaited = _claimable(AwaitedFolder, worker, now)
    for at, pk, server, text in awaited.values_list(*columns, "route"):
        yield _Due(at, AwaitedFolder, pk, server, Route.parse(text))


def _claimable(kind: type[Folder], worker: Worker, now: datetime) -> QuerySet[Any]:
    others = Worker.objects.filter(state__in=Worker.ALIVE).exclude(pk=worker.pk)
    # If this worker has a claim on a folder that it is not checking, the check could not be stored.
    is_taken = Q(claimed_at__gte=now - CLAIM_EXPIRES, claimed_by__in=others)
    closed = Q(server__in=MaintenanceWindow.objects.at(now).closed_servers())
    return kind.objects.filter(~is_taken, next_check_at__lte=now).exclude(closed)
