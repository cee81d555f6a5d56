"""Checks the folders that tasks watch: which worker checks which, and when."""

import uuid
from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils import timezone

from dueline import Failure, Server
from servers.folders import list_files, name_matcher
from servers.folders.listing import MAX_LISTING_SECONDS
from servers.models import MaintenanceWindow
from tasks import access
from tasks.db.lock import engine_transaction
from tasks.db.prepared import prepared
from tasks.engine.lifecycle import transitions
from tasks.engine.queue.routes import Route
from tasks.engine.watches import arrivals
from tasks.liveness import live_workers
from tasks.masking import mask, storable
from tasks.models import Execution, Status, SystemSettings, Trigger, Watch, Worker
from tasks.models.status import Phase, Variant

CHECKS_PER_SERVER = 4
#: A check that takes longer than this is taken over, and its result is thrown away. A listing
#: gives up sooner, so that its failure is recorded.
CLAIM_EXPIRES = timedelta(seconds=MAX_LISTING_SECONDS + 30)


@prepared
def _any_due(now: datetime) -> QuerySet[Watch, int]:
    return Watch.objects.filter(next_check_at__lte=now).values_list("pk", flat=True)[:1]


def claim_due(worker: Worker, checking: dict[int, int | None]) -> list[Watch]:
    now = timezone.now()
    if not _any_due(now):
        return []
    due = Watch.objects.filter(next_check_at__lte=now).exclude(pk__in=checking)
    # If this worker has a claim on a watch that it is not checking, the check could not be stored.
    due = due.filter(
        Q(claimed_at=None) | Q(claimed_at__lt=now - CLAIM_EXPIRES) | Q(claimed_by=worker)
    )
    if not due.exists() or SystemSettings.load().standby:
        return []
    closed = MaintenanceWindow.objects.at(now).values("server")
    servers, chosen = Counter(checking.values()), []
    live = live_workers()
    with engine_transaction():
        waiting = due.exclude(server__in=closed).order_by("next_check_at")
        columns = ("pk", "server", "task__workers", "task__start_delay")
        for pk, server_id, workers, start_delay in waiting.values_list(*columns):
            route = Route(workers, start_delay)
            if servers[server_id] < CHECKS_PER_SERVER and (
                not str(route) or worker in route.takers(live, now)
            ):
                servers[server_id] += 1
                chosen.append(pk)
        claimed = Watch.objects.filter(pk__in=chosen)
        claimed.update(claimed_at=now, claimed_by=worker)
        return list(claimed.select_related("task__project", "server"))


def check(watch: Watch) -> None:
    listing, problem = None, ""
    try:
        listing = list_files(server_of(watch), watch.path, name_matcher(watch.pattern, watch.regex))
    except (Failure, ValidationError) as error:
        problem = mask(storable(str(error)), [watch.password])
    found = None if listing is None else arrivals.compare(watch, listing, timezone.now())
    with engine_transaction():
        # Only the check that holds the claim writes a watch's files, and it gives the claim up as
        # it does. So while this claim stands, the files are still those that were compared.
        still_mine = Watch.objects.filter(pk=watch.pk, claimed_at=watch.claimed_at)
        if not (current := still_mine.select_related("task", "server").first()):
            return
        now = timezone.now()
        current.claimed_at = current.claimed_by = None
        # After an edit during the check, the watch stays due, so the folder is checked again.
        if current.task.revision == watch.task.revision and current.source == watch.source:
            current.next_check_at = None
            if found is not None:
                arrivals.store(current, found, watch.claimed_at or now, now)
            elif not current.problem:
                transitions.enqueue([_failed_check(current, problem, now)], now)
            current.checked_at, current.problem = now, problem
        current.save()


def server_of(watch: Watch) -> Server | None:
    project = watch.task.project
    if watch.server is None:
        if not access.may_use_worker_host(project):
            raise Failure(access.not_granted(project, "worker_host"))
        return None
    if not access.granted_servers(project).filter(pk=watch.server.pk).exists():
        raise Failure(access.not_granted(project, "servers", watch.server))
    server = watch.server.as_data()
    if watch.user:
        return replace(server, user=watch.user, password=watch.password, private_key="")
    return replace(server, password=watch.password or server.password)


def _failed_check(watch: Watch, problem: str, now: datetime) -> Execution:
    return Execution(
        task=watch.task,
        launch_key=f"check:{uuid.uuid4().hex}",
        trigger=Trigger.FILE,
        variant=Variant.CHECK,
        due_at=now,
        business_date=watch.task.business_days.date_of(now),
        finished_at=now,
        status=Status.ERROR,
        phase=Phase.PRECONDITION,
        detail=f"The folder could not be checked: {problem}",
        revision=watch.task.revision,
    )
