"""The one thread of a worker that stores output and results, in batches.

While the database is down, the writer retries the write, never the command. Whatever goes wrong
here, an attempt keeps the status that it ended with: a success that was called an error would run
again. Only a success whose outputs cannot be stored becomes an error, and that is not retried.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from weakref import WeakKeyDictionary

from servers.outages import is_outage
from tasks import signals, wakeup
from tasks.db.lock import Transaction, drop_connection, engine_transaction, side_transaction
from tasks.engine.controls import adoption, attempts
from tasks.masking import storable
from tasks.models import Execution, OutputChunk, Status
from tasks.models.status import Phase
from tasks.runtime.bookmarks import Bookmark
from tasks.runtime.chunks import KEPT_BYTES, Chunk
from tasks.runtime.results import Result
from tasks.runtime.runner import Run
from tasks.worker.gathering import Gathering
from tasks.worker.troubles import Troubles

logger = logging.getLogger(__name__)

BYTES_PER_TRANSACTION = 1024 * 1024
_LEAST_SHARE = BYTES_PER_TRANSACTION // 4
RESULTS_PER_TRANSACTION = 250
#: How far live output may trail, and how long results wait while the queue is long. In a burst,
#: `Gathering` allows more.
INTERVAL = 0.25


class Writer:
    def __init__(self, troubles: Troubles | None = None) -> None:
        self._troubles = troubles or Troubles()
        #: Set by the dispatcher while more is queued than there are slots. Results then collect for
        #: up to `INTERVAL`, so that starting work comes first.
        self.busy = False
        #: How many results wait for their output to be stored.
        self.backlog = 0
        #: What results are stored in. A worker's own also claims the steps that follow them.
        self.transaction: Transaction = engine_transaction
        self._lock = threading.Lock()
        self._running: set[Run] = set()
        #: Start times of runs whose inputs are not in the database yet. A short run's inputs are
        #: stored with its result instead.
        self._inputs_pending: dict[Run, float] = {}
        self._ended: dict[Run, Result] = {}
        self._gathering = Gathering()
        self._progress_written_at = 0.0
        self._output_taken_at: WeakKeyDictionary[Run, float] = WeakKeyDictionary()
        self._has_work = threading.Event()
        self._has_results = threading.Event()

    @property
    def unstored(self) -> int:
        """How many results are not stored yet, for any reason."""
        return len(self._ended)

    def start(self) -> None:
        threading.Thread(target=self._work, name="writer", daemon=True).start()

    def add(self, run: Run) -> None:
        with self._lock:
            self._running.add(run)
            self._inputs_pending[run] = time.monotonic()
            self._has_work.set()

    def end(self, run: Run, result: Result) -> None:
        with self._lock:
            self._running.discard(run)
            self._inputs_pending.pop(run, None)
            # Its last lines go first, since its result waits for them.
            self._output_taken_at.pop(run, None)
            self._ended[run] = result
        if not self.busy or run.task.is_group or result.phase == Phase.FOR_EACH:
            self._has_results.set()

    def drop(self, run: Run) -> None:
        """Store nothing more of a run that another worker is to follow."""
        with self._lock:
            self._running.discard(run)
            self._inputs_pending.pop(run, None)

    def hurry(self) -> None:
        """Clear `busy`, and store the collected results without waiting for `INTERVAL`."""
        self.busy = False
        if self._ended:
            self._has_results.set()

    def expect_due_time(self) -> None:
        """Store what has gathered, since the planner is about to ask what still runs."""
        self._gathering.expect_due_time(time.monotonic())
        if self._ended:
            self._has_results.set()

    def held(self) -> set[tuple[int, int]]:
        """The execution's id and the number of each attempt whose result is not stored yet."""
        with self._lock:
            runs = (*self._running, *self._ended)
            return {(run.execution.pk, run.execution.attempt) for run in runs}

    def write(self) -> None:
        """Store the results that are there, and some of the output of what still runs."""
        while self._write_round():
            pass

    def _write_round(self) -> bool:
        """Returns whether a result still waits for its output. It holds up no other result."""
        with self._lock:
            running, ended = list(self._running), dict(self._ended)
            old = time.monotonic() - INTERVAL / 2
            inputs_pending = [run for run, since in self._inputs_pending.items() if since < old]
        # Store all output before the result, so that whoever sees a result can read all of it.
        waiting = self._write_output(list(ended))
        self.backlog = len(waiting)
        runs = [run for run in ended if run not in waiting]
        for run in runs:
            # Without its files the result still counts, and the mail says that they are missing.
            if run.files and (error := self._try(partial(_write_files, run))):
                logger.error(
                    "The files of execution %d are lost.", run.execution.pk, exc_info=error
                )
        errors: list[Exception] = []
        for start in range(0, len(runs), RESULTS_PER_TRANSACTION):
            batch = runs[start : start + RESULTS_PER_TRANSACTION]
            unstored = self._write_results({run: ended[run] for run in batch})
            errors += unstored.values()
            self._let_go([run for run in batch if run not in unstored])
        if not ended or time.monotonic() - self._progress_written_at >= INTERVAL:
            self._progress_written_at = time.monotonic()
            if inputs_pending:
                # The inputs are tried only once, since each run's result stores them too.
                with self._lock:
                    for run in inputs_pending:
                        self._inputs_pending.pop(run, None)
                self._retry_while_database_down(partial(_write_inputs, inputs_pending))
            self._write_output(running)
        if errors:
            raise errors[0]
        return bool(waiting)

    def _let_go(self, stored: list[Run]) -> None:
        self._try(partial(_forget, stored))
        with self._lock:
            for run in stored:
                del self._ended[run]
                run.capture.close()
        if self.busy:
            # If unstored results have taken all slots, no ending wakes the dispatcher.
            wakeup.alarm.set()

    def _work(self) -> None:
        while True:
            self._has_work.wait()
            is_hurried = self._has_results.wait(INTERVAL)
            if self._gathering.goes_on(0 if is_hurried else self._safe_results(), time.monotonic()):
                continue
            self._has_results.clear()
            with self._troubles.contain("writer"):
                self.write()
            with self._lock:
                if not self._running and not self._ended:
                    self._has_work.clear()

    def _safe_results(self) -> int:
        """How many results there are, or 0 if one of them would be lost with this worker."""
        with self._lock:
            are_safe = all(run.placement.outlives for run in self._ended)
            return len(self._ended) if are_safe else 0

    def _write_output(self, runs: Sequence[Run]) -> set[Run]:
        """Store a transaction's worth of output, in turns. Returns the runs that may have more."""
        runs = [run for run in runs if run.capture.may_have_unstored]
        runs.sort(key=lambda run: self._output_taken_at.get(run, 0))
        share = max(BYTES_PER_TRANSACTION // max(len(runs), 1), _LEAST_SHARE)
        chunks: dict[Run, list[Chunk]] = {}
        room, now = BYTES_PER_TRANSACTION, time.monotonic()
        for run in runs:
            if room <= 0:
                break
            chunks[run], self._output_taken_at[run] = run.capture.take(share), now
            room -= sum(len(chunk.text) for chunk in chunks[run])
        bookmarks = {run: at for run in chunks if (at := run.capture.take_bookmark(chunks[run]))}
        if bookmarks or any(chunks.values()):
            self._retry_while_database_down(partial(_write_chunks, chunks, bookmarks))
        # A run that gave nothing is through, even if a frozen keeper has not told its end.
        return {run for run in runs if chunks.get(run, True) and run.capture.may_have_unstored}

    def _write_results(self, results: dict[Run, Result]) -> dict[Run, Exception]:
        """Store the results. Returns the runs whose results could not be stored in any form.

        A batch that fails is stored one by one. A result that fails is stored without what the work
        returned, or else parked.
        """
        finish = partial(attempts.finish, list(results.values()), self.transaction)
        if not (error := self._try(finish)):
            return {}
        if len(results) > 1:
            unstored: dict[Run, Exception] = {}
            for run, result in results.items():
                unstored |= self._write_results({run: result})
            return unstored
        ((run, result),) = results.items()
        bare = _without_values(result, error)
        fallbacks = [partial(attempts.finish, [bare]), partial(_park, result), partial(_park, bare)]
        if result.outputs:
            # Later tasks trust a success to have its outputs.
            failed = replace(bare, status=Status.ERROR, phase=Phase.EXECUTE, outputs=None)
            fallbacks += [partial(attempts.finish, [failed]), partial(_park, failed)]
        for fallback in fallbacks:
            if not self._try(fallback):
                message = "The result of execution %d could be stored only in part."
                logger.error(message, result.execution_id, exc_info=error)
                return {}
        return {run: error}

    def _try(self, write: Callable[[], None]) -> Exception | None:
        try:
            self._retry_while_database_down(write)
        except Exception as error:
            drop_connection()
            return error
        return None

    def _retry_while_database_down(self, write: Callable[[], None]) -> None:
        """Repeat the write for as long as the database is away."""
        while True:
            try:
                return write()
            except Exception as error:
                if not is_outage(error):
                    raise
                if not self._troubles.is_failing("writer"):
                    logger.warning("Results are held until the database takes them.")
                self._troubles.note_failure("writer", error)
                time.sleep(0.5)


def _forget(stored: list[Run]) -> None:
    """Have the work's place remove what it holds, unless an adopter is still to read that."""
    shared = [run for run in stored if run.placement.may_change_hands]
    owned = shared and adoption.still_owned(shared[0].worker_id, [run.execution for run in shared])
    for run in stored:
        if run.placement.work and (run not in shared or run.execution.handle in owned):
            run.placement.work.forget()


def _park(result: Result) -> None:
    if not attempts.park(result):
        raise LookupError("Its worker was given up for dead, and the correction must wait.")


def _without_values(result: Result, error: Exception) -> Result:
    """The result without what the work returned. Parameters and outputs stay, for later steps."""
    note = f"What it returned could not be stored: {type(error).__name__}."
    if inputs := result.inputs:
        parameters = {name: storable(text) for name, text in inputs.parameters.items()}
        inputs = replace(inputs, parameters=parameters)
    return replace(
        result,
        detail=f"{result.detail} {note}".strip(),
        detail_without_settings=(bare := result.detail_without_settings) and f"{bare} {note}",
        may_retry=False,
        exit_code=None,
        result="",
        result_format="text",
        inputs=inputs,
    )


def _write_inputs(runs: list[Run]) -> None:
    with side_transaction():
        for run in runs:
            claim = run.execution
            mine = {"pk": claim.pk, "attempt": claim.attempt, "worker_id": run.worker_id}
            # A row that the engine has locked is left alone: its result brings the same values.
            free = Execution.objects.select_for_update(skip_locked=True).filter(**mine)
            if free.values_list("pk").first():
                Execution.objects.filter(**mine).update(**asdict(run.inputs))


def _write_files(run: Run) -> None:
    claim = run.execution
    with side_transaction():
        if claim.handle in adoption.still_owned(run.worker_id, [claim]):
            signals.files_collected.send(
                None, execution_id=claim.pk, attempt=claim.attempt, files=run.files
            )
    run.files = []


def _write_chunks(taken: dict[Run, list[Chunk]], bookmarks: dict[Run, Bookmark]) -> None:
    with side_transaction():
        # By the time its worker is back, an attempt can have been adopted, or lost and pruned.
        worker_id = next(iter(taken)).worker_id
        attempts.note_bookmarks(worker_id, [(run.execution, bookmarks.get(run)) for run in taken])
        owned = adoption.still_owned(worker_id, [run.execution for run in taken])
        chunks = [
            OutputChunk(
                execution_id=run.execution.pk, attempt=run.execution.attempt, **chunk._asdict()
            )
            for run in taken
            if run.execution.handle in owned
            for chunk in taken[run]
        ]
        OutputChunk.objects.bulk_create(chunks, ignore_conflicts=True)
        ends = {(chunk.execution_id, chunk.attempt): chunk.end for chunk in chunks}
        attempts.note_output_offsets(ends)
        for (execution_id, attempt), end in ends.items():
            if end > 2 * KEPT_BYTES:
                OutputChunk.objects.filter(
                    execution=execution_id,
                    attempt=attempt,
                    start__gte=KEPT_BYTES,
                    end__lte=end - KEPT_BYTES,
                ).delete()
    for run, bookmark in bookmarks.items():
        if run.execution.handle in owned:
            run.capture.note_stored(bookmark)
