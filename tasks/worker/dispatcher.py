"""Claims admitted executions for a worker's free slots."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from tasks import wakeup
from tasks.db.lock import engine_transaction
from tasks.engine.controls import attempts, edits, preparation
from tasks.models import Execution, Worker
from tasks.runtime.spec import RunSpec
from tasks.worker.slots import Slots
from tasks.worker.writer import Writer

logger = logging.getLogger(__name__)

#: While the queue is long, routes and run specs are read ahead, and trusted for so many seconds.
FRESH_FOR = 1.0
READ_AHEAD = 200


class Dispatcher:
    def __init__(self, worker: Worker, slots: Slots, writer: Writer) -> None:
        self._worker, self._slots, self._writer = worker, slots, writer
        self._routes: list[str] = []
        self._specs: dict[int, RunSpec] = {}
        self._read_at = 0.0
        self._left: set[tuple[int, int]] = set()
        #: A pass failed, so the database may hold claims of this worker that it never started.
        self.is_unsure = False
        #: Held from a claim until its attempts have their slots.
        self.claiming = threading.Lock()

    def dispatch(self) -> None:
        self.take_back_claims()
        # Set `busy` before counting slots, so that a slot freed meanwhile wakes the dispatcher.
        was_busy, self._writer.busy = self._writer.busy, True
        if (free := self._slots.free) <= 0:
            return
        now = timezone.now()
        is_fresh = was_busy and time.monotonic() - self._read_at < FRESH_FOR
        if not is_fresh:
            self._read_routes(now)
        claimed = []
        if self._routes:
            self.is_unsure = True
            claimed = attempts.claim(self._worker, free, self._routes, now)
            self._start(claimed, read_ahead=len(claimed) == free)
            self.is_unsure = False
        if len(claimed) < free:
            self._writer.hurry()
            if is_fresh:
                # The routes were cached, so read them again: work may be waiting on a new one.
                self.dispatch()

    @contextmanager
    def claiming_transaction(self, may_claim: Callable[[], bool]) -> Iterator[None]:
        """An engine transaction that ends by claiming what it has queued, such as the next step.

        That saves a commit and a hand-over to the dispatcher's thread. Whatever cannot be claimed
        or started here is left to that thread, and the transaction's own work is stored even so.
        """
        with ExitStack() as until_started:
            claimed, free = None, 0
            with engine_transaction():
                with wakeup.diverted() as has_queued:
                    yield
                if not has_queued.is_set():
                    return
                until_started.callback(lambda: self._wake_for_the_rest(claimed, free))
                # Never wait: the holder may be waiting for the engine's lock.
                if self.claiming.acquire(blocking=False):
                    until_started.callback(self.claiming.release)
                    if may_claim() and not self.is_unsure and (free := self._slots.free) > 0:
                        claimed = self._claim_before_commit(free)
            if claimed is not None:
                try:
                    self._start(claimed, read_ahead=len(claimed) == free)
                    self.is_unsure = False
                except Exception:
                    logger.warning(
                        "Claimed work was not started, and is taken back.", exc_info=True
                    )

    def dispatch_attempt(self, execution_id: int, attempt: int) -> bool:
        """Start an attempt that was offered to this worker. False if it could not be claimed."""
        was_unsure, self.is_unsure = self.is_unsure, True
        claimed = attempts.claim_attempt(self._worker, execution_id, attempt, timezone.now())
        if claimed:
            # Wake the Celery sender, so that it offers the next queued execution.
            wakeup.wake_workers()
            self._specs = {}
            self._start(claimed, read_ahead=False)
        self.is_unsure = was_unsure
        return bool(claimed)

    def take_back_claims(self) -> None:
        if self.is_unsure:
            attempts.take_back(self._worker.pk, self._writer.held() | self._left)
            self.is_unsure = False

    def leave_runs(self) -> int:
        """Leave what runs to the next worker. Returns how many runs that is."""
        runs = self._slots.runs()
        # The writer forgets them, so they would pass for claims that were never started.
        self._left = self._left | {(run.execution.pk, run.execution.attempt) for run in runs}
        return sum(map(self._slots.leave, runs))

    def _read_routes(self, now: datetime) -> None:
        self._routes, self._specs = attempts.open_routes(self._worker, now), {}
        self._read_at = time.monotonic()

    def _claim_before_commit(self, most: int) -> list[Execution] | None:
        """None if it failed. The dispatcher's own pass then meets the error, and reports it."""
        self.is_unsure, now = True, timezone.now()
        try:
            with transaction.atomic():
                self._read_routes(now)
                return attempts.claim(self._worker, most, self._routes, now) if self._routes else []
        except Exception:
            # Without its savepoint, the transaction would be rolled back in silence.
            if transaction.get_rollback():
                raise
            return None

    def _wake_for_the_rest(self, claimed: list[Execution] | None, free: int) -> None:
        if claimed is None or len(claimed) == free or self.is_unsure or self._writer.busy:
            wakeup.alarm.set()

    def _start(self, claimed: list[Execution], read_ahead: bool) -> None:
        if not all(map(self._has_spec, claimed)):
            wanted = {execution.task_id for execution in claimed}
            if read_ahead:
                coming = attempts.next_in_line(READ_AHEAD, self._routes, timezone.now())
                wanted.update(task_id for _, task_id, _ in coming)
            self._specs = attempts.load_specs(wanted)
            if edited := [execution for execution in claimed if not self._has_spec(execution)]:
                # These tasks were edited after the claim, so give the executions the new steps.
                with engine_transaction():
                    self._specs |= attempts.load_specs({execution.task_id for execution in edited})
                    edits.follow_claimed(edited)
        for attempt, spec in preparation.prepare(claimed, self._specs):
            self._slots.start(attempt, spec)

    def _has_spec(self, execution: Execution) -> bool:
        spec = self._specs.get(execution.task_id)
        return spec is not None and spec.task.revision == execution.revision
