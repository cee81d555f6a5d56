"""A worker's own row: its heartbeat, its lease, and its leaving."""

import os
import socket
import time
from collections.abc import Callable

from django.db.models import Case, F, Value, When
from django.db.models.functions import Now

from tasks import liveness
from tasks.db import lock_times
from tasks.db.lock import is_postgresql, turn_to_write
from tasks.models import Worker
from tasks.models.worker import HEARTBEAT, LEASE
from tasks.runtime.keeper.client import Keeper
from tasks.worker.troubles import Troubles

#: `repeatable` work is ended this long after the last heartbeat: early enough for TERM and KILL
#: to be over before another worker may run it again.
OWN_LEASE = (LEASE - 2 * HEARTBEAT).total_seconds()


class Registration:
    def __init__(
        self,
        name: str,
        slots: int,
        executor: str,
        keeper: Keeper,
        address: str = "",
        token: str = "",
    ) -> None:
        token = token or keeper.spool.name
        #: Failures of the worker's duties. Each heartbeat stores which duties keep failing.
        self.troubles = Troubles()
        self._keeper = keeper
        self._lock_file = liveness.hold(token, address)
        self._has_lease = is_postgresql()
        self._connected_since = self._beat_at = time.monotonic()
        self._lapses = 0
        self.worker = Worker.objects.create(
            name=name,
            token=token,
            host=socket.gethostname(),
            pid=os.getpid(),
            slots=slots,
            executor=executor,
        )
        self.worker.refresh_from_db()
        self._renew_keeper()

    def beat(self, has_planned: bool = False) -> None:
        """Store a heartbeat. This also revives a worker that the others had declared dead."""
        began = time.monotonic()
        with turn_to_write():
            Worker.objects.filter(pk=self.worker.pk).update(
                state=self.worker.state,
                heartbeat_at=Now(),
                planned_at=Now() if has_planned else F("planned_at"),
                failing=self.troubles.lasting(),
                lock_times=lock_times.of_this_process(),
                runs_system_jobs=Case(
                    When(state__in=Worker.ALIVE, then=F("runs_system_jobs")), default=Value(False)
                ),
            )
        silence = time.monotonic() - self._beat_at
        if silence > 2 * HEARTBEAT.total_seconds():
            self._connected_since = time.monotonic()
        if silence > OWN_LEASE:
            self._lapses += 1
        self._beat_at = began
        self._renew_keeper()

    @property
    def may_judge_others(self) -> bool:
        """Whether this worker may declare others dead.

        After an outage of the database all heartbeats are old, so the others get a full lease to
        come back first.
        """
        now = time.monotonic()
        is_connected = now - self._beat_at <= 2 * HEARTBEAT.total_seconds()
        return is_connected and now - self._connected_since >= LEASE.total_seconds()

    def lease(self) -> Callable[[], bool]:
        """Returns a check of whether the lease has held without a break since this call."""
        lapses = self._lapses
        return lambda: (
            not self._has_lease
            or (self._lapses == lapses and time.monotonic() - self._beat_at < OWN_LEASE)
        )

    def leave(self) -> None:
        self.worker.state = Worker.State.STOPPED
        self.beat()
        liveness.lock_file(self.worker.token).unlink(missing_ok=True)
        self._lock_file.close()

    def _renew_keeper(self) -> None:
        if self._has_lease:
            self._keeper.renew_lease(self._beat_at + OWN_LEASE - time.monotonic())
