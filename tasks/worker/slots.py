"""The threads in which a worker's attempts run."""

import logging
import threading
from queue import SimpleQueue

from django.db import connections
from django.utils import timezone

from servers.intervals import GRACE_SECONDS
from tasks import wakeup
from tasks.engine.controls import adoption, attempts
from tasks.models import Execution, Status
from tasks.runtime.keeper.client import Keeper
from tasks.runtime.phases import first_phase
from tasks.runtime.places import Books, Progress
from tasks.runtime.results import Result
from tasks.runtime.runner import Run
from tasks.runtime.spec import ClaimedAttempt, RunSpec
from tasks.worker.ledger import StoredLedger
from tasks.worker.registration import Registration
from tasks.worker.writer import Writer

logger = logging.getLogger(__name__)

#: A thread cannot be killed, so its slot is freed this many seconds after a timeout or Stop.
ABANDON_AFTER = max(30, GRACE_SECONDS + 25)
#: A burst of short commands gathers about half as many results on purpose.
MAX_UNSTORED_RESULTS = 2000
#: A claim costs a commit, however many it takes. So while the queue is long, the next one waits
#: until so many slots are free, but no longer than so many seconds.
_SEVERAL, _MOMENT = 4, 0.01


class Slots:
    def __init__(
        self, registration: Registration, keeper: Keeper, writer: Writer, books: Books | None = None
    ) -> None:
        """Without `books`, no work outlives the worker."""
        self._books = books
        self._registration, self._keeper, self._writer = registration, keeper, writer
        self._lock = threading.Lock()
        self._runs: set[Run] = set()
        #: What the database was last told about each run whose server is out of reach.
        self._out_of_reach: dict[Run, str] = {}
        self._idle_threads = 0
        self._several_are_free = threading.Event()
        self._inbox: SimpleQueue[Run] = SimpleQueue()

    @property
    def free(self) -> int:
        """A long line of unstored output or results takes slots too.

        That bounds the spool, and how much ended work shows as running while the engine is behind.
        """
        slots, writer = self._registration.worker.slots, self._writer
        excess = max(writer.backlog - slots, writer.unstored - MAX_UNSTORED_RESULTS, 0)
        return slots - len(self._runs) - excess

    def wait_for_several_free(self) -> None:
        self._several_are_free.clear()
        if not self._are_several_free():
            self._several_are_free.wait(_MOMENT)

    def _are_several_free(self) -> bool:
        return self.free >= min(_SEVERAL, self._registration.worker.slots // 2)

    def runs(self) -> list[Run]:
        with self._lock:
            return list(self._runs)

    def start(self, execution: ClaimedAttempt, spec: RunSpec) -> None:
        worker_id = self._registration.worker.pk
        try:
            run = self.new_run(execution, spec)
        except Exception as error:
            # End the attempt: put back in the queue, it would fail again and block the others.
            logger.exception("Execution %d could not be prepared.", execution.pk)
            now, detail = timezone.now(), f"It could not be prepared: {type(error).__name__}."
            result = Result(
                execution.pk,
                execution.attempt,
                worker_id,
                Status.ERROR,
                now,
                first_phase(execution, spec),
                detail,
                handle=execution.handle,
            )
            attempts.finish([result])
            return
        self.add(run)

    def new_run(
        self, execution: ClaimedAttempt, spec: RunSpec, earlier: Progress | None = None
    ) -> Run:
        worker_id, has_lease = self._registration.worker.pk, self._registration.lease()
        run = Run(execution, spec, worker_id, has_lease, self._books, earlier)
        run.ledger = StoredLedger(execution, worker_id, run.interrupted)
        return run

    def add(self, run: Run) -> None:
        with self._lock:
            if self._idle_threads:
                self._idle_threads -= 1
            else:
                # A daemon thread, unlike a ThreadPoolExecutor's, cannot block the worker's exit.
                threading.Thread(target=self._work, name="slot", daemon=True).start()
            self._runs.add(run)
        self._writer.add(run)
        self._inbox.put(run)

    def supervise(self) -> None:
        """Pass on Stop, and take back the slots of attempts that ignore it or their timeout."""
        if not (runs := self.runs()):
            return
        for run in runs:
            if run.seconds_overdue > ABANDON_AFTER:
                self._end(run, run.abandon())
        self._let_go_of_adopted([run for run in runs if _may_be_adopted(run)])
        rows = Execution.objects.filter(pk__in=[run.execution.pk for run in runs])
        wanted = set(rows.filter(stopped_by="").values_list("pk", "attempt"))
        for run in runs:
            if (run.execution.pk, run.execution.attempt) not in wanted:
                run.stop()
        self._tell_of_servers(runs)

    def leave(self, run: Run) -> bool:
        """Follow the run no further, and report nothing of it. False if it has just ended."""
        if not run.first_to_report():
            return False
        if run.placement.work:
            run.placement.work.let_go()
        self._writer.drop(run)
        with self._lock:
            self._runs.discard(run)
        return True

    def _let_go_of_adopted(self, runs: list[Run]) -> None:
        """Others adopt a worker's work if they take that worker for dead."""
        if not runs:
            return
        worker_id = self._registration.worker.pk
        owned = adoption.still_owned(worker_id, [run.execution for run in runs])
        for run in runs:
            if run.execution.handle not in owned and self.leave(run):
                logger.warning("Execution %d has been taken over.", run.execution.pk)

    def _tell_of_servers(self, runs: list[Run]) -> None:
        causes = {run: cause for run in runs if (cause := run.out_of_reach)}
        for run in runs:
            if (cause := causes.get(run, "")) != self._out_of_reach.get(run, ""):
                adoption.note_out_of_reach(run.execution, self._registration.worker.pk, cause)
        self._out_of_reach = causes

    def _work(self) -> None:
        while True:
            run = self._inbox.get()
            execution = run.execution
            logger.debug("Starting execution %d of %s.", execution.pk, run.task.name)
            with self._keeper.guard(execution.handle, run.task.repeatable) as guard:
                result = run.perform(guard)
            connections.close_all()
            with self._lock:
                self._idle_threads += 1
            self._end(run, result)

    def _end(self, run: Run, result: Result) -> None:
        if run.first_to_report():
            self._writer.end(run, result)
            with self._lock:
                self._runs.discard(run)
            if self._writer.busy:
                wakeup.alarm.set()
                if self._are_several_free():
                    self._several_are_free.set()


def _may_be_adopted(run: Run) -> bool:
    placement = run.placement
    return placement.may_change_hands and placement.outlives and not placement.ended_at
