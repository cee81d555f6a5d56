"""Runs one attempt: `only_if`, pre-conditions, the action, post-conditions. It writes no row.

An adopted attempt is the same run, entered at its work.
"""

import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from math import inf
from zoneinfo import ZoneInfo

from django.utils import timezone

from dueline import Action, ConnectionLost, Context, Failure, Outcome
from servers.work import Ending, LetGo, NeverStarted
from tasks import plugins
from tasks.actions.outliving import outliving_action
from tasks.masking import mask, storable
from tasks.models import Status
from tasks.models.status import SUCCESSES, Phase
from tasks.runtime import checks, outputs
from tasks.runtime.capture import Capture
from tasks.runtime.contexts import context_for
from tasks.runtime.keeper.client import AttemptGuard
from tasks.runtime.places import Books, Placement, Progress
from tasks.runtime.resolution import resolve
from tasks.runtime.results import AttemptInputs, Result
from tasks.runtime.spec import ClaimedAttempt, RunSpec

MAX_DETAIL = 2000
MAX_RESULT = 10 * 1024 * 1024
_NOT_RETRIED = "Its work was done, so it is not retried."


def first_phase(execution: ClaimedAttempt, spec: RunSpec) -> Phase:
    """An ending in any phase but `ONLY_IF` tells the lifecycle that `only_if` was met."""
    if execution.carried_over and execution.carried_over[0] == Status.SKIPPED:
        return Phase.SKIP
    is_settled = execution.is_needed or execution.item is not None or execution.carried_over
    return Phase.ONLY_IF if spec.task.only_if and not is_settled else Phase.PRECONDITION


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
        self._spec, self.worker_id, self._has_lease = spec, worker_id, has_lease
        self._due_at = execution.due_at.astimezone(ZoneInfo(self.task.time_zone))
        self._values = resolve(spec, execution, self._due_at)
        self._secrets = [
            *self._values.secret_texts,
            *map(str, self.task.config_secrets.values()),
            *(spec.server.secrets if spec.server else ()),
        ]
        self._action = plugins.actions().get(self.task.type)
        self._earlier = earlier
        self.placement = Placement(execution, spec, books, earlier, has_lease)
        self._phase = Phase.EXECUTE if earlier else first_phase(execution, spec)
        self._may_retry = True
        fan_out = self.task.fan_out
        self._is_parent_of_items = bool(fan_out) and execution.item is None
        # Its items can tell from this that they are servers, whatever an edit makes of the task.
        server_pattern = fan_out.servers if fan_out and self._is_parent_of_items else ""
        # Monotonic, so that a timeout holds whatever the wall clock does.
        self._began = time.monotonic()
        seconds = earlier.seconds_left if earlier else spec.timeout or None
        self._deadline = inf if seconds is None else self._began + seconds
        self._stopped_at: float | None = None
        #: Set once the work has been told that it is interrupted.
        self._interruption: str | None = None
        self._without_settings: dict[str, str] = {}
        self._reported = threading.Lock()
        self.inputs = AttemptInputs(
            self.task.revision,
            spec.run_as,
            spec.server.id if spec.server else None,
            spec.server.address if spec.server else server_pattern,
            self._values.masked,
            # A retry needs every secret that the launch gave, even one that did not fit its type.
            {**execution.secret_values, **self._values.secrets},
        )
        self.capture = Capture(
            execution.pk,
            execution.attempt,
            self._secrets,
            stored=self.task.stores_output,
            read_back=bool(self.task.postconditions) or _has_own_conditions(self._action),
        )
        if earlier:
            self.capture.resume(earlier.output_offset, earlier.bookmark, earlier.chunks)

    def stop(self) -> None:
        self._stopped_at = self._stopped_at or time.monotonic()

    def interrupted(self) -> bool:
        if not self._interruption:
            if self._stopped_at:
                self._interruption = Status.STOPPED
            elif time.monotonic() >= self._deadline:
                self._interruption = Status.TIMEOUT
            elif self._has_lapsed():
                self._interruption = Status.LOST
        return bool(self._interruption)

    @property
    def seconds_overdue(self) -> float:
        """Work on a server is never overdue: it gives up by itself if the server stays away."""
        if self.placement.is_detached:
            return 0
        since = min(self._deadline, self._stopped_at or inf)
        return time.monotonic() - max(since, self._began, self.placement.ended_at)

    @property
    def out_of_reach(self) -> str:
        """Why its server cannot be reached, if so."""
        return self._clean(getattr(self.placement.work, "out_of_touch", ""))[:MAX_DETAIL]

    def _has_lapsed(self) -> bool:
        """Whether another worker may repeat it. Work on a server is adopted instead."""
        is_adopted_instead = self.placement.is_shared and self.placement.outlives
        return self.task.repeatable and not is_adopted_instead and not self._has_lease()

    def first_to_report(self) -> bool:
        """True for the first caller only: the attempt's thread, or the one that abandons it."""
        return self._reported.acquire(blocking=False)

    def perform(self, guard: AttemptGuard) -> Result:
        try:
            return self._perform(guard)
        except NeverStarted:
            result = self._lost("Its work never began, since the start was cut off.")
            return replace(result, never_started=True, handle=self.execution.handle)
        except LetGo:
            return self._lost("Its worker stopped following it.", may_be_running=True)
        except ConnectionLost as error:
            # A keeper ends the processes whose outcome it cannot tell.
            is_ended = self.placement.is_in_keeper and self._phase == Phase.EXECUTE
            return self._lost(str(error), may_be_running=not is_ended)
        except Failure as failure:
            if failure.without_settings:
                self._without_settings[str(failure)] = failure.without_settings
            return self._failed(str(failure))
        except BaseException as error:
            self.capture.write(traceback.format_exc(), "stderr")
            return self._failed(f"{type(error).__name__}: {error}")

    def _lost(self, detail: str, may_be_running: bool = False) -> Result:
        self._interruption = None
        return replace(self._result(Status.LOST, detail), may_be_running=may_be_running)

    def _failed(self, detail: str) -> Result:
        """An `error` would be retried, which must not happen beside adopted work that runs on."""
        if self._earlier and not self.placement.ending:
            self._may_retry = False
            return self._lost(f"Its work could not be taken over. {detail}", may_be_running=True)
        return self._result(Status.ERROR, detail)

    def abandon(self) -> Result:
        self.interrupted()
        result = self._result(Status.ERROR, "")
        return replace(result, detail=f"{result.detail} Its code did not return, and was left.")

    def _perform(self, guard: AttemptGuard) -> Result:
        if self._spec.refusal:
            self._may_retry = False
            raise Failure(self._spec.refusal)
        if self._phase == Phase.PRECONDITION:
            self._require_values()
        if self.execution.carried_over:
            return self._result(*self.execution.carried_over)
        context = context_for(
            self.execution,
            self._spec,
            self._due_at,
            self._values,
            self.capture,
            self.interrupted,
            guard,
        )
        context.without_settings = self._without_settings
        if self._earlier:
            return self._work(context, guard)
        if self._phase == Phase.ONLY_IF:
            if (unmet := self._why_not_needed(context)) or self._interruption:
                return self._result(Status.SKIPPED, unmet or "")
            self._phase = Phase.PRECONDITION
            self._require_values()
        if self._is_parent_of_items:
            self._phase = Phase.FOR_EACH
            self.interrupted()
            return self._result(Status.OK, "")
        if not self.execution.is_forced and (unmet := self._first_unmet(context)):
            return self._result(Status.SKIPPED, unmet)
        if self.task.is_group or self.interrupted():
            return self._result(Status.OK, "")
        return self._work(context, guard)

    def _require_values(self) -> None:
        if self._values.missing_output and not self.execution.carried_over:
            self._may_retry = False
            raise Failure(self._values.missing_output)
        if self._values.problem:
            raise Failure(self._values.problem)

    def _why_not_needed(self, context: Context) -> str | None:
        """A faulty parameter counts only if a condition reads it: skipped work needs no input."""
        for check in checks.listed(self.task.only_if):
            if not checks.can_do_with(check, context):
                self._require_values()
            if unmet := checks.why_unmet(check, context, self._spec):
                return unmet
        return None

    def _work(self, context: Context, guard: AttemptGuard) -> Result:
        self._phase = Phase.EXECUTE
        if self._action is None:
            raise Failure(f"The task type {self.task.type} is not installed on this worker.")
        checks.require_grant(self._action, context, self._spec)
        self._watch_output()
        outcome = context.outcome = self._act(self._action, context, guard)
        if outcome.status not in (Status.OK, Status.WARNING, Status.ERROR):
            detail = (
                f"The task type {self.task.type} gave the status {outcome.status!r:.50},"
                f" which is none of ok, warning and error. {outcome.detail}"
            )
            outcome = replace(outcome, status="error", detail=detail.strip())
        if output_problem := getattr(self.placement.work, "output_problem", ""):
            outcome = replace(
                outcome,
                status="error" if outcome.status == "error" else "warning",
                detail=f"{outcome.detail} {output_problem}".strip(),
            )
        if outcome.status == "error" or self._interruption:
            return self._result(outcome.status, outcome.detail, outcome)
        if output_problem and self.task.postconditions:
            self._may_retry = False
            detail = f"{outcome.detail} Its post-conditions cannot be trusted. {_NOT_RETRIED}"
            return self._result(Status.ERROR, detail, outcome)
        self.capture.flush()
        self._phase = Phase.POSTCONDITION
        if unmet := self._first_unmet(context):
            return self._result(Status.ERROR, unmet, outcome)
        self._phase = Phase.EXECUTE
        detail = " ".join(filter(None, [outcome.detail, *context.warnings]))
        declared = self.task.outputs
        if declared and (problem := outputs.problem_with(context.outputs, declared, self._secrets)):
            self._may_retry = False
            return self._result(Status.ERROR, f"{problem} {_NOT_RETRIED}", outcome)
        status = Status.WARNING if context.warnings else outcome.status
        result = self._result(status, detail, outcome)
        if declared and result.status in SUCCESSES:
            return replace(result, outputs=context.outputs.texts)
        return result

    def _act(self, action: Action, context: Context, guard: AttemptGuard) -> Outcome:
        settings = self.task.settings()
        left = None if self._deadline == inf else self._deadline - time.monotonic()
        outliving = outliving_action(self.task.type, context.server is not None)
        work = outliving and self.placement.open(
            outliving, guard, left, self._secrets, self.interrupted
        )
        if not (outliving and work):
            return action.run(settings, context)
        act = outliving.rejoin if self._earlier else outliving.run
        try:
            return act(settings, replace(context, host=work))
        finally:
            if work.ending:
                self._go_by(work.ending)

    def _go_by(self, ending: Ending) -> None:
        """The work's place knows whether it was interrupted. This worker may have looked late."""
        self.placement.ended_at = time.monotonic()
        # Post-conditions get the time that was left when the work ended.
        self._deadline += max(time.time() - ending.at, 0)
        if ending.interruption != "stopped":
            self._interruption = ending.interruption
        else:
            # Whatever interrupts a worker, it asks the place to stop the work.
            self._interruption = self._interruption or Status.STOPPED

    def _watch_output(self) -> None:
        # A condition that is not installed is reported later, when it is checked.
        with suppress(Failure):
            for condition, settings in checks.of_phase(
                Phase.POSTCONDITION, self.task, self._action
            ):
                self.capture.watch_for(condition.texts_sought(settings))

    def _first_unmet(self, context: Context) -> str | None:
        for check in checks.of_phase(self._phase, self.task, self._action):
            if unmet := checks.why_unmet(check, context, self._spec):
                return unmet
        return None

    def _result(self, status: str, detail: str, outcome: Outcome | None = None) -> Result:
        outcome = outcome or Outcome()
        # The keeper may have killed the command before the run saw that the lease had expired.
        is_work_over = self.placement.ending and self._phase == Phase.EXECUTE
        if status == Status.ERROR and not is_work_over and self._has_lapsed():
            self.interrupted()
        if self._interruption:
            status, detail = self._interruption, self._interruption_detail()
        result = str(outcome.result)
        may_retry = self._may_retry
        if len(result) > MAX_RESULT:
            # The work itself is done, and must not be done again for the sake of its result.
            may_retry = status not in SUCCESSES
            status, detail, result = Status.ERROR, "Its result is longer than 10 MB.", ""
        has_phase = status not in SUCCESSES or self._phase == Phase.FOR_EACH
        self.capture.flush()
        return Result(
            self.execution.pk,
            self.execution.attempt,
            self.worker_id,
            status,
            self._finished_at(),
            phase=self._phase if has_phase else "",
            detail=self._clean(detail)[:MAX_DETAIL],
            exit_code=outcome.exit_code,
            result=self._clean(result),
            result_format=outcome.result_format,
            output_bytes=self.capture.size,
            inputs=self.inputs,
            handle=self.execution.handle if self.placement.is_shared else "",
            may_retry=may_retry,
            detail_without_settings=self._detail_without_settings(str(detail)),
        )

    def _finished_at(self) -> datetime:
        now = timezone.now()
        if not (self._earlier and (ending := self.placement.ending)):
            return now
        # A server's clock only tells how long ago it was, and only to the second.
        age = self._earlier.age + time.monotonic() - self._began
        return now - timedelta(seconds=min(max(time.time() - ending.at, 0), max(age, 0)))

    def _detail_without_settings(self, detail: str) -> str | None:
        shown = detail
        # Longest first, since one sentence may be the start of another.
        for sentence in sorted(self._without_settings, key=len, reverse=True):
            shown = shown.replace(sentence, self._without_settings[sentence])
        return None if shown == detail else self._clean(shown)[:MAX_DETAIL]

    def _interruption_detail(self) -> str:
        if self._interruption == Status.TIMEOUT:
            return f"It did not end within its timeout of {self._spec.timeout:,} s."
        if self._interruption == Status.LOST:
            return "It was ended, since its worker was gone or cut off from the database."
        return "Stopped, because its worker was shut down."

    def _clean(self, text: str) -> str:
        return mask(storable(str(text)), self._secrets) if text else ""


def _has_own_conditions(action: Action | None) -> bool:
    return action is not None and type(action).conditions is not Action.conditions
