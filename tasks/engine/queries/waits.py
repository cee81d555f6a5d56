"""In a sentence: what a queued execution waits for, and why a running one is out of touch."""

from collections.abc import Iterable
from datetime import datetime

from django.utils import timezone
from django.utils.translation import gettext as _

from calendars.zones import format_moment
from tasks.details import Detail
from tasks.engine.queue import admission
from tasks.engine.queue.causes import with_root_causes
from tasks.engine.queue.gates.hold import HOLD
from tasks.engine.queue.routes import Route
from tasks.liveness import live_workers
from tasks.models import Attempt, Execution, Status, SystemSettings, Worker
from tasks.models.project import Actor
from tasks.readers import worded_for


def waits_for(executions: Iterable[Execution], reader: Actor = None) -> dict[int, str]:
    """By id, for each that is queued or out of touch. Without a reader, nothing is hidden."""
    details = wait_details(executions)
    return dict(zip(details, worded_for(reader, list(details.values())), strict=True))


def wait_details(executions: Iterable[Execution]) -> dict[int, Detail]:
    rows = list(executions)
    queued = [execution for execution in rows if execution.status == Status.QUEUED]
    running = [row for row in rows if row.status == Status.RUNNING and not row.is_running_outside]
    live = live_workers() if queued or running else []
    return _of_queued(queued, live) | _out_of_touch(running, live)


def _out_of_touch(running: list[Execution], live: list[Worker]) -> dict[int, Detail]:
    here = {worker.pk for worker in live}
    away = _(
        "Out of touch: its worker, %s, is away. It keeps its place and its locks"
        " until a worker finds out what has become of it."
    )
    told = {row.pk: away % row.worker_name for row in running if row.worker_id not in here}
    if on_servers := [row.pk for row in running if row.server_id and row.pk not in told]:
        cut_off = Attempt.objects.filter(execution__in=on_servers, finished_at=None)
        for pk, cause in cut_off.exclude(detail="").values_list("execution", "detail"):
            told[pk] = _("Out of touch with its server, where it may still be running: %s") % cause
    return {pk: Detail.of(sentence) for pk, sentence in told.items()}


def _of_queued(queued: list[Execution], live: list[Worker]) -> dict[int, Detail]:
    if not queued:
        return {}
    now, standby = timezone.now(), SystemSettings.load().standby
    blockers = with_root_causes(queued, now)
    blockers |= admission.blockers([row for row in queued if row.pk not in blockers], now)

    def reason(execution: Execution) -> Detail | str:
        if execution.blocked_by == HOLD and execution.pk in blockers:
            return blockers[execution.pk]
        if execution.admitted and execution.not_before and execution.not_before > now:
            at = format_moment(execution.not_before, timezone.get_current_timezone())
            return _("Waits to try again at %s.") % at
        if execution.admitted and standby and not execution.parent_id and not execution.attempt:
            return _("Waits for the scheduler to come off standby.")
        return blockers.get(execution.pk) or _for_a_worker(Route.parse(execution.route), live, now)

    return {execution.pk: Detail.of(reason(execution)) for execution in queued}


def _for_a_worker(route: Route, live: list[Worker], now: datetime) -> str:
    if route.takers(live, now):
        return _("Waits for a free slot.")
    if route.permitted(live):
        return _("Waits for its start delay to pass on a worker.")
    if route.workers:
        return _("No live worker may run it. It needs one named %s.") % ", ".join(route.workers)
    return _("Waits for a worker: none is running.")
