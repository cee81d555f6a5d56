"""The Celery executor's receiving side: one for each process of a Celery worker."""

import threading
import time

from django.conf import settings

from tasks.models import Worker
from tasks.models.worker import HEARTBEAT
from tasks.runtime.keeper.spools import new_keeper
from tasks.worker.adopter import tidy_spools
from tasks.worker.dispatcher import Dispatcher
from tasks.worker.duties import Duties
from tasks.worker.registration import Registration
from tasks.worker.slots import Slots
from tasks.worker.writer import Writer


class Consumer:
    """Claims, heartbeats and reports like any worker, so its death makes its executions `lost`."""

    def __init__(self, name: str) -> None:
        self._keeper = new_keeper(settings.DUELINE_HOME)
        self._registration = Registration(name, 1, Worker.Executor.CELERY_WORKER, self._keeper)
        self._troubles = self._registration.troubles
        self._writer = Writer(self._troubles)
        self._slots = Slots(self._registration, self._keeper, self._writer)
        self._dispatcher = Dispatcher(self._registration.worker, self._slots, self._writer)
        self._claiming = threading.Lock()
        self._writer.start()
        self._duties = Duties(self._troubles)
        self._duties.add("heartbeat", self._registration.beat, every=HEARTBEAT.total_seconds())
        self._duties.add("upkeep", self._keep_up, every=1)
        # Celery's hosts may have no other worker to do this.
        self._duties.add("tidying of spools", tidy_spools, every=60)
        self._duties.start()

    def run(self, execution_id: int, attempt: int) -> None:
        """Run an attempt until its result is stored. Returns at once if it cannot be claimed."""
        with self._claiming:
            try:
                claimed = self._dispatcher.dispatch_attempt(execution_id, attempt)
            except Exception as error:
                self._troubles.note_failure("dispatcher", error)
                raise
            self._troubles.note_success("dispatcher")
        while claimed and (execution_id, attempt) in self._writer.held():
            time.sleep(0.01)

    def close(self) -> None:
        self._duties.stop()
        self._keeper.close()
        # Deregister only if no result is unstored and no claim is in doubt. Otherwise recovery must
        # find this worker dead, not stopped.
        if not self._writer.held() and not self._dispatcher.is_unsure:
            self._registration.leave()

    def _keep_up(self) -> None:
        self._slots.supervise()
        with self._claiming:
            self._dispatcher.take_back_claims()
