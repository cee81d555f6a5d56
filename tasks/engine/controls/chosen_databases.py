"""The database server of a maintain that names none, and means one by an alias or as the default.

A launch, a parent or a property may give the alias, so it is known only once the attempt is
claimed. If that server is in maintenance, the execution is queued again as one of that server.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from zoneinfo import ZoneInfo

from django.conf import settings
from django.utils import timezone

from dueline import Failure
from servers.models import MaintenanceWindow, Server
from tasks import access, plugins
from tasks.actions.maintains import datasources
from tasks.db.lock import engine_transaction
from tasks.engine.controls import edits
from tasks.engine.lifecycle import propagation, transitions
from tasks.engine.specs import on_database
from tasks.models import Project, Status
from tasks.runtime.resolution import resolve
from tasks.runtime.spec import ClaimedAttempt, RunSpec
from tasks.wakeup import wake_workers

Prepared = tuple[ClaimedAttempt, RunSpec]


def with_chosen_databases(prepared: Sequence[Prepared]) -> list[Prepared]:
    """An attempt whose chosen server is in maintenance is left out, and is queued again."""
    choosing = [(attempt, spec) for attempt, spec in prepared if _may_choose(attempt, spec)]
    if not (choosing and (servers := datasources.stored_servers())):
        return list(prepared)
    chosen = {
        attempt.pk: server
        for attempt, spec in choosing
        if (server := _chosen(attempt, spec, servers))
    }
    windows = MaintenanceWindow.objects.at(timezone.now()).ends() if chosen else {}
    closed = {pk: server for pk, server in chosen.items() if server.pk in windows}
    if closed:
        _queue_again([attempt for attempt, _spec in choosing if attempt.pk in closed], closed)
    return [
        (each, on_database(spec, its.pk, its.address) if (its := chosen.get(each.pk)) else spec)
        for each, spec in prepared
        if each.pk not in closed
    ]


def _may_choose(attempt: ClaimedAttempt, spec: RunSpec) -> bool:
    task = spec.task
    only_launches = attempt.carried_over or (task.fan_out and attempt.item is None)
    if only_launches or spec.recorded_server or spec.refusal:
        return False
    return bool(plugins.maintain_named_by(task.type, task.config))


def _chosen(attempt: ClaimedAttempt, spec: RunSpec, servers: Sequence[Server]) -> Server | None:
    """None also for an alias that is faulty or not granted, which the attempt then reports."""
    values = resolve(spec, attempt, attempt.due_at.astimezone(ZoneInfo(spec.task.time_zone)))
    is_known = settings.DUELINE_DATABASE_PARAMETER not in values.files
    if values.problem or values.missing_output or not is_known:
        return None
    with suppress(Failure):
        if server := datasources.server_for(datasources.requested(values.typed), servers):
            project = Project.objects.filter(name=spec.task.project).first()
            if project and access.granted_servers(project).filter(pk=server.pk).exists():
                return server
    return None


def _queue_again(attempts: Sequence[ClaimedAttempt], servers: Mapping[int, Server]) -> None:
    with engine_transaction():
        now, claims = timezone.now(), {(each.pk, each.attempt) for each in attempts}
        running = propagation.locked().filter(pk__in=servers, status=Status.RUNNING)
        rows = [row for row in running if (row.pk, row.attempt) in claims]
        for row in rows:
            row.server_id = servers[row.pk].pk
            row.save(update_fields=["server_id"])
        transitions.unclaim(rows, now)
        # An edit since the claim has left these executions alone, because they were running.
        edited = {row.task_id: row.task for row in rows if row.revision != row.task.revision}
        if edited:
            edits.follow_in_queue(edited, now)
        # Their slots are free for other work.
        wake_workers()
