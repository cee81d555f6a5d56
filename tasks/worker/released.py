"""Notices workers of version 0.1.0, whose executions this one must date and record for them."""

from collections.abc import Iterable
from datetime import datetime

from tasks import liveness
from tasks.engine.controls import takeover
from tasks.models import SystemSettings, Worker
from tasks.models.worker import LEASE


class ReleasedWorkers:
    def __init__(self) -> None:
        self._takeover: takeover.Takeover | None = None
        #: False at first, since one may have come and gone before this process started.
        self._is_settled = False

    @property
    def is_any_alive(self) -> bool:
        """As of the last call of `follow`."""
        return self._takeover is not None

    def follow(self, workers: Iterable[Worker]) -> None:
        """`workers` includes all that are alive. Once no released one is, this makes no query."""
        if any(liveness.is_released(each) and each.state in Worker.ALIVE for each in workers):
            self._is_settled, self._takeover = False, self._takeover or takeover.Takeover()
            self._takeover.follow()
        elif not self._is_settled:
            if last_heard := _last_heard_since_the_record_began():
                takeover.finish(last_heard)
            self._is_settled, self._takeover = True, None


def _last_heard_since_the_record_began() -> datetime | None:
    released = list(filter(liveness.is_released, Worker.objects.filter(lock_times__isnull=True)))
    if not released:
        return None
    began = SystemSettings.load().record_began_at
    # A worker that stops says so with a last heartbeat. One that died may have written after its.
    heard = [
        worker.heartbeat_at
        for worker in released
        if began is None
        or worker.heartbeat_at > (began if worker.state == Worker.State.STOPPED else began - LEASE)
    ]
    return max(heard, default=None)
