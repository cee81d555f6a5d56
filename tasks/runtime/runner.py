"""Runs one attempt for a worker, and gives it a `Result` whatever happens. It writes no row.

`phases.py` does the work. Here it is stopped, timed out, or cut off by a worker that leaves.
"""

import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from dueline import ConnectionLost, Failure, Outcome
from dueline.ledger import Ledger
from servers.work import LetGo, NeverStarted
from tasks.models import Status
from tasks.models.status import SUCCESSES, Phase
from tasks.runtime import attachments
from tasks.runtime.interruption import Interruption
from tasks.runtime.keeper.client import AttemptGuard
from tasks.runtime.phases import Phases
from tasks.runtime.places import Books, Placement, Progress
from tasks.runtime.results import Result
from tasks.runtime.spec import ClaimedAttempt, RunSpec

_BEFORE_THE_WORK = (Phase.ONLY_IF, Phase.PRECONDITION)


class Run:
    def __init__(
        self,
        execution: ClaimedAttempt,
        spec: RunSpec,
        worker_id: int,
        has_lease: Callable[[], bool],
        books: Books | None = None,
        earlier: Progress | None = None,
    ) -> None:
        """Given how far it had got `earlier`, it is adopted, and starts nothing."""
        self.execution, self.task = execution, spec.task
        self.worker_id, self._has_lease = worker_id, has_lease
        self._earlier = earlier
        #: Set by the worker. Without it, the action's notes end with the attempt.
        self.ledger: Ledger | None = None
        self.placement = Placement(execution, spec, books, earlier, has_lease)
        seconds = earlier.seconds_left if earlier else spec.timeout or None
        self._interruption = Interruption(seconds)
        self._cut_off_at: float | None = None
        self._reported = threading.Lock()
        #: What its reports attach. The writer stores it before the result.
        self.files: list[attachments.CollectedFile] = []
        self._is_collecting = False
        self._phases = phases = Phases(
            execution, spec, worker_id, self.placement, self._interruption, earlier is not None
        )
        self.inputs, self.capture, self._reporter = phases.inputs, phases.capture, phases.reporter
        if earlier:
            self.capture.resume(earlier.output_offset, earlier.bookmark, earlier.chunks)

    def stop(self) -> None:
        self._interruption.stop()

    def interrupted(self) -> bool:
        return self._interruption.check(self._has_lapsed(), self._must_make_way())

    def make_way(self, seconds: float) -> None:
        """Its worker is leaving.

        Work that has not begun is queued again. Work that cannot outlive the worker gets so long.
        """
        self._cut_off_at = time.monotonic() + seconds

    @property
    def seconds_overdue(self) -> float:
        """Work on a server is never overdue: it gives up by itself if the server stays away.

        Nor is the reading of its files, which has a limit of its own.
        """
        if self.placement.is_detached or self._is_collecting:
            return 0
        return time.monotonic() - max(self._interruption.due_since, self.placement.ended_at)

    @property
    def out_of_reach(self) -> str:
        """Why its server cannot be reached, if so."""
        return self._reporter.as_detail(getattr(self.placement.work, "out_of_touch", ""))

    def _has_lapsed(self) -> bool:
        """Whether another worker may repeat it. Work on a server is adopted instead."""
        is_adopted_instead = self.placement.is_shared and self.placement.outlives
        return self.task.repeatable and not is_adopted_instead and not self._has_lease()

    def _must_make_way(self) -> bool:
        if self._cut_off_at is None or self.placement.outlives:
            return False
        return self._phases.phase in _BEFORE_THE_WORK or self._is_cut_off()

    def first_to_report(self) -> bool:
        """True for the first caller only: the attempt's thread, or the one that abandons it."""
        return self._reported.acquire(blocking=False)

    def perform(self, guard: AttemptGuard) -> Result:
        result = self._perform_whatever_happens(guard)
        if self._interruption.is_for_leaving and self._phases.phase in _BEFORE_THE_WORK:
            return self._never_started("its worker left")
        self._collect_files(result.status)
        return result

    def _collect_files(self, status: str) -> None:
        spec, context = self._phases.spec, self._phases.work_context
        patterns = spec.attach_to_success if status in SUCCESSES else spec.attach
        has_ended = status != Status.LOST and (self.placement.ending or not self.placement.work)
        if not (patterns and context and has_ended):
            return
        if self._phases.withheld:
            self.files = attachments.not_collected(patterns, "Its secrets could not be masked.")
            return
        self._is_collecting = True
        self.files = attachments.collect(
            patterns, spec, context, self._phases.secrets, self._is_cut_off
        )

    def _is_cut_off(self) -> bool:
        return self._cut_off_at is not None and time.monotonic() >= self._cut_off_at

    def _perform_whatever_happens(self, guard: AttemptGuard) -> Result:
        try:
            return self._perform(guard)
        except NeverStarted:
            return self._never_started("the start was cut off")
        except LetGo:
            return self._lost("Its worker stopped following it.", may_be_running=True)
        except ConnectionLost as error:
            # A keeper ends the processes whose outcome it cannot tell.
            is_ended = self.placement.is_in_keeper and self._phases.phase == Phase.EXECUTE
            return self._lost(str(error), may_be_running=error.may_be_running and not is_ended)
        except Failure as failure:
            if failure.without_settings:
                self._reporter.without_settings[str(failure)] = failure.without_settings
            return self._failed(str(failure))
        except BaseException as error:
            self.capture.write(traceback.format_exc(), "stderr")
            return self._failed(f"{type(error).__name__}: {error}")

    def _never_started(self, cause: str) -> Result:
        result = self._lost(f"Its work never began, since {cause}.")
        return replace(result, never_started=True, handle=self.execution.handle)

    def _lost(self, detail: str, may_be_running: bool = False) -> Result:
        self._interruption.status = None
        return replace(self._result(Status.LOST, detail), may_be_running=may_be_running)

    def _failed(self, detail: str) -> Result:
        """An `error` would be retried, which must not happen beside adopted work that runs on."""
        if self._earlier and not self.placement.ending:
            self._reporter.may_retry = False
            return self._lost(f"Its work could not be taken over. {detail}", may_be_running=True)
        return self._result(Status.ERROR, detail)

    def abandon(self) -> Result:
        self.interrupted()
        result = self._result(Status.ERROR, "")
        return replace(result, detail=f"{result.detail} Its code did not return, and was left.")

    def _perform(self, guard: AttemptGuard) -> Result:
        verdict = self._phases.go_through(guard, self.interrupted, self.ledger)
        result = self._result(verdict.status, verdict.detail, verdict.outcome)
        if verdict.outputs is not None and result.status in SUCCESSES:
            return replace(result, outputs=verdict.outputs)
        return result

    def _result(self, status: str, detail: str, outcome: Outcome | None = None) -> Result:
        # The keeper may have killed the command before the run saw that the lease had expired.
        is_work_over = self.placement.ending and self._phases.phase == Phase.EXECUTE
        if status == Status.ERROR and not is_work_over and self._has_lapsed():
            self.interrupted()
        if instead := self._interruption.status:
            status, detail = instead, self._interruption.detail(self._phases.spec.timeout)
        at = timezone.now() - timedelta(seconds=self.placement.seconds_unwatched)
        # Local work that has succeeded cannot have been queued again, which spares a query.
        is_certain = status == Status.OK and self.placement.is_in_keeper
        handle = "" if is_certain else self.execution.handle
        return self._reporter.result(
            status, detail, outcome or Outcome(), self._phases.phase, at, handle
        )
