"""The worker: puts the engine's parts together, keeps them going, and drains them at the end."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial

from django.conf import settings
from django.db import Error, connection
from django.utils import timezone

from servers.intervals import GRACE_SECONDS
from servers.ssh import close_connections
from tasks import wakeup
from tasks.actions.maintains import pool
from tasks.db import statements
from tasks.db.lock import engine_transaction
from tasks.engine.controls import edits, ticks
from tasks.models import Worker
from tasks.models.worker import HEARTBEAT
from tasks.runtime.keeper.spools import new_keeper
from tasks.worker import recovery
from tasks.worker.adopter import Adopter, tidy_spools
from tasks.worker.books import WorkerBooks
from tasks.worker.celery.sender import Sender
from tasks.worker.dispatcher import Dispatcher
from tasks.worker.duties import Duties
from tasks.worker.file_checks import FileChecks
from tasks.worker.planning import plan_on_time
from tasks.worker.registration import Registration
from tasks.worker.slots import ABANDON_AFTER, Slots
from tasks.worker.writer import Writer

logger = logging.getLogger(__name__)

#: How long a worker that was told to stop at once still waits to store its results.
FINAL_WAIT_SECONDS = ABANDON_AFTER + 10
#: The same for one that leaves. Work that cannot outlive it has the grace to end by itself, and
#: again between TERM and KILL.
LEAVING_SECONDS = 2 * GRACE_SECONDS + 5


class WorkerProcess:
    """A worker. With `send`, it offers attempts to Celery's workers instead of running them."""

    def __init__(self, name: str, slots: int, send: Callable[[int, int], object] | None) -> None:
        statements.keep_plans()
        executor = Worker.Executor.CELERY if send else Worker.Executor.LOCAL
        self.keeper = new_keeper(settings.DUELINE_HOME)
        self.registration = Registration(name, slots, executor, self.keeper, wakeup.listen())
        self.worker = self.registration.worker
        self._troubles = self.registration.troubles
        self.duties = Duties(self._troubles)
        #: Each is called when the wall clock has gone back.
        self.on_clock_change: list[Callable[[], None]] = [self.duties.run_all_now]
        self._writer = Writer(self._troubles)
        self._slots = Slots(
            self.registration,
            self.keeper,
            self._writer,
            WorkerBooks(self.worker, recovery.released),
        )
        self._adopter = Adopter(self.worker, self._slots, self._writer)
        self._dispatcher = Dispatcher(self.worker, self._slots, self._writer)
        self._dispatch = (Sender(self.worker, send) if send else self._dispatcher).dispatch
        self._file_checks = FileChecks(self.worker)
        self._deadlocks = ticks.DeadlockWatch()
        self._claiming = self._dispatcher.claiming
        self._transaction = (
            engine_transaction
            if send
            else partial(self._dispatcher.claiming_transaction, lambda: not self.stop_requests)
        )
        self._adopting = threading.Lock()
        #: True once it has stopped with every result stored, so that no adopter needs its spool.
        self._is_settled = False
        self._has_left_runs = False
        self._planned_at = 0.0
        #: How many times the worker has been asked to stop. Signal handlers increment this.
        self.stop_requests: int = 0

    def run(self, leaves: bool = False) -> None:
        """With `leaves`, it does not wait at the end for what runs."""
        self._start()
        # This thread next needs a connection when it drains, and the database may have restarted by
        # then.
        connection.close()
        logger.info("The worker %s is ready, with %d slots.", self.worker.name, self.worker.slots)
        offset = time.time() - time.monotonic()
        while not self.stop_requests:
            time.sleep(0.25)
            offset, before = time.time() - time.monotonic(), offset
            if offset < before - 1:
                logger.warning("The clock went back by %.0f s.", before - offset)
                for adjust in self.on_clock_change:
                    adjust()
        self._drain(leaves)
        self.duties.stop()

    def close(self) -> None:
        self.keeper.close(self._is_settled)
        close_connections()
        logger.info("The worker %s has stopped.", self.worker.name)

    def _start(self) -> None:
        # Recover and sweep before planning, so that no due time is skipped as overlapping a dead
        # worker's execution, and nothing starts that has waited too long.
        recovery.recover(by_heartbeat=False, adopter=self._adopter)
        self._writer.start()
        self._adopter.catch_up(lambda: bool(self.stop_requests))
        with self._troubles.contain("sweep"):
            ticks.sweep()
        if planned_until := edits.clock_went_back():
            logger.warning(
                "The clock is behind what has been planned, %s. Nothing is due before then,"
                " unless you run `dueline rewind`.",
                planned_until.isoformat(timespec="seconds"),
            )
        # This pass claims nothing, since the worker has no lease yet.
        if not self.stop_requests:
            ticks.plan()
        self._planned_at = time.monotonic()
        self._beat()
        # Set after the sweep, or an adopted result would start work that has waited too long.
        self._writer.transaction = self._transaction
        if pool.is_needed():
            self.keeper.warm(pool.recipe())
        self.duties.add("planner", self._plan, every=1)
        self.duties.add("dispatcher", self._serve_wakeups, every=1)
        self.duties.add("heartbeat", self._beat, every=HEARTBEAT.total_seconds())
        self.duties.add("upkeep", self._keep_up, every=1)
        self.duties.add("recovery", self._recover, every=min(2, HEARTBEAT.total_seconds()))
        self.duties.start()

    def _plan(self) -> datetime | None:
        if self.stop_requests:
            return None
        again_at = plan_on_time(self._writer, lambda: bool(self.stop_requests))
        self._planned_at = time.monotonic()
        return again_at

    def _serve_wakeups(self) -> datetime | None:
        """Dispatch at each wake-up for 10 s: a pass through APScheduler would delay each launch."""
        until = time.monotonic() + 10
        while time.monotonic() < until:
            wakeup.alarm.clear()
            with self._claiming:
                if self.stop_requests:
                    self._dispatcher.take_back_claims()
                    return None
                self._dispatch()
            self._troubles.note_success("dispatcher")
            wakeup.alarm.wait(1)
            if self._writer.busy:
                self._slots.wait_for_several_free()
        return timezone.now()

    def _beat(self) -> None:
        # Allow at least 2 s: the planner runs once a second, and with a short lease the heartbeat
        # comes more often than that.
        has_planned = time.monotonic() - self._planned_at < max(HEARTBEAT.total_seconds(), 2)
        self.registration.beat(has_planned)

    def _keep_up(self) -> None:
        """Run the small duties on one thread and connection. A failure does not stop the rest."""
        for part, step in [
            ("watch on running work", self._slots.supervise),
            ("sweep", ticks.sweep),
            ("start of file checks", self._file_checks.start_due),
        ]:
            with self._troubles.contain(part):
                step()

    def _recover(self) -> None:
        with self._troubles.contain("storing of what follows a result"):
            ticks.finish_parked()
        with self._troubles.contain("search for deadlocks"):
            self._deadlocks.check()
        with self._adopting:
            adopter = None if self.stop_requests else self._adopter
            recovery.recover(self.registration.may_judge_others, adopter)

    def _drain(self, leaves: bool) -> None:
        wakeup.alarm.set()
        with self._claiming, self._adopting:
            self._writer.hurry()
        self.worker.state = Worker.State.DRAINING
        self._record_stopping(self.registration.beat)
        if leaves:
            for run in self._slots.runs():
                run.make_way(GRACE_SECONDS)
        elif count := len(self._slots.runs()):
            logger.info("Waiting for %d running executions. A second signal stops them.", count)
        if not self._wait_until_stored(leaves):
            self._leave_runs()
            # The worker is not recorded as stopped: it counts as gone only once its process is.
            logger.error("Some results could not be stored. The next worker will look for them.")
            return
        self._is_settled = not self._has_left_runs
        self._record_stopping(self.registration.leave)
        with self._troubles.contain("tidying of spools"):
            tidy_spools()

    def _wait_until_stored(self, leaves: bool) -> bool:
        """Returns False if it has given up."""
        give_up_at = time.monotonic() + LEAVING_SECONDS if leaves else float("inf")
        while time.monotonic() < give_up_at:
            awaited = [run for run in self._slots.runs() if not (leaves and run.placement.outlives)]
            # Work is left only at the very end, since until then this worker is still its owner.
            if leaves and not awaited:
                self._leave_runs()
            if not self._writer.held() and not self._dispatcher.is_unsure:
                return True
            if self.stop_requests > 1:
                give_up_at = min(give_up_at, time.monotonic() + FINAL_WAIT_SECONDS)
                for run in awaited:
                    run.stop()
            time.sleep(0.05)
        return False

    def _leave_runs(self) -> None:
        if count := self._dispatcher.leave_runs():
            self._has_left_runs = True
            logger.info("Leaving %d running executions to the next worker.", count)

    def _record_stopping(self, record: Callable[[], None]) -> None:
        try:
            record()
        except Error as error:
            logger.warning("The database was not told that the worker is stopping: %s", error)
        finally:
            connection.close()
