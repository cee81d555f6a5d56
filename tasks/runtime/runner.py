"""Runs one attempt: `only_if`, pre-conditions, the action, post-conditions. It writes no row.

An adopted attempt is the same run, entered at its work.
"""

import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

from django.utils import timezone

from dueline import Action, ConnectionLost, Context, Failure, Outcome
from dueline.ledger import Ledger
from servers.work import LetGo, NeverStarted
from tasks import plugins
from tasks.actions.outliving import outliving_action
from tasks.models import Status
from tasks.models.status import SUCCESSES, Phase
from tasks.runtime import attachments, checks, outputs
from tasks.runtime.capture import Capture
from tasks.runtime.contexts import context_for
from tasks.runtime.interruption import Interruption
from tasks.runtime.keeper.client import AttemptGuard
from tasks.runtime.places import Books, Placement, Progress
from tasks.runtime.reporter import Reporter
from tasks.runtime.resolution import resolve
from tasks.runtime.results import AttemptInputs, Result
from tasks.runtime.secret_files import SecretFiles
from tasks.runtime.spec import ClaimedAttempt, RunSpec

_BEFORE_THE_WORK = (Phase.ONLY_IF, Phase.PRECONDITION)
_NOT_RETRIED = "Its work was done, so it is not retried."
_WITHHELD = (
    "A secret file has changed since it began, so the worker that took it over could not mask the"
    " rest of its output, which is left out."
)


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
            *(secret for each in spec.named_servers.values() for secret in each.secrets),
        ]
        self._action = plugins.actions().get(self.task.type)
        self._earlier = earlier
        #: Set by the worker. Without it, the action's notes end with the attempt.
        self.ledger: Ledger | None = None
        self.placement = Placement(execution, spec, books, earlier, has_lease)
        self._phase = Phase.EXECUTE if earlier else first_phase(execution, spec)
        fan_out = self.task.fan_out
        self._is_parent_of_items = bool(fan_out) and execution.item is None
        # Its items can tell from this that they are servers, whatever an edit makes of the task.
        server_pattern = fan_out.servers if fan_out and self._is_parent_of_items else ""
        seconds = earlier.seconds_left if earlier else spec.timeout or None
        self._interruption = Interruption(seconds)
        self._cut_off_at: float | None = None
        self._reported = threading.Lock()
        #: What its reports attach. The writer stores it before the result.
        self.files: list[attachments.CollectedFile] = []
        self._work_context: Context | None = None
        self._is_collecting = False
        #: Why the rest of its output is not stored, if so.
        self._withheld = ""
        server_id, address = spec.recorded_server or (None, server_pattern)
        self.inputs = AttemptInputs(
            self.task.revision,
            spec.run_as,
            server_id,
            address,
            self._values.masked,
            # A retry needs every secret that the launch gave, even one that did not fit its type.
            {**execution.secret_values, **self._values.secrets, **self._values.files},
        )
        self.capture = Capture(
            execution.pk,
            execution.attempt,
            self._secrets,
            stored=self.task.stores_output,
            read_back=bool(self.task.postconditions) or _has_own_conditions(self._action),
        )
        self._reporter = Reporter(worker_id, self.inputs, self.capture, self._secrets)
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
        return self._phase in _BEFORE_THE_WORK or self._is_cut_off()

    def first_to_report(self) -> bool:
        """True for the first caller only: the attempt's thread, or the one that abandons it."""
        return self._reported.acquire(blocking=False)

    def perform(self, guard: AttemptGuard) -> Result:
        result = self._perform_whatever_happens(guard)
        if self._interruption.is_for_leaving and self._phase in _BEFORE_THE_WORK:
            return self._never_started("its worker left")
        self._collect_files(result.status)
        return result

    def _collect_files(self, status: str) -> None:
        patterns = self._spec.attach_to_success if status in SUCCESSES else self._spec.attach
        has_ended = status != Status.LOST and (self.placement.ending or not self.placement.work)
        if not (patterns and self._work_context and has_ended):
            return
        if self._withheld:
            self.files = attachments.not_collected(patterns, "Its secrets could not be masked.")
            return
        self._is_collecting = True
        self.files = attachments.collect(
            patterns, self._spec, self._work_context, self._secrets, self._is_cut_off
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
            is_ended = self.placement.is_in_keeper and self._phase == Phase.EXECUTE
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
        if self._spec.refusal:
            self._reporter.may_retry = False
            raise Failure(self._spec.refusal)
        self._read_secret_files()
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
        context.without_settings, context.mask = self._reporter.without_settings, self._mask
        context.ledger = self.ledger or context.ledger
        if self._earlier:
            return self._work(context, guard)
        if self._phase == Phase.ONLY_IF:
            if (unmet := self._why_not_needed(context)) or self._interruption.status:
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

    def _read_secret_files(self) -> None:
        files, attempt = SecretFiles(self.execution), self.execution
        self._spec = files.for_servers(self._spec, is_adopted=self._earlier is not None)
        if self._values.files:
            self._values = resolve(self._spec, attempt, self._due_at, files.read)
            self._mask(*self._values.secret_texts)
            attempt = files.noted()
            # A keeper masks with the secrets that it was given. A server's output comes unmasked.
            if self.placement.is_shared and files.have_changed:
                self.capture.withhold()
                self._withheld = _WITHHELD
        self._mask(*files.logins)
        self.placement.begin_with(attempt, self._spec)

    def _mask(self, *texts: str) -> None:
        if new := [text for text in texts if text and text not in self._secrets]:
            # In place, since the reporter and the work's terms share the list.
            self._secrets += new
            self.capture.add_secrets(new)

    def _require_values(self) -> None:
        if self._values.missing_output and not self.execution.carried_over:
            self._reporter.may_retry = False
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
        self._work_context = context
        outcome = context.outcome = self._act(self._action, context, guard)
        if outcome.status not in (Status.OK, Status.WARNING, Status.ERROR):
            detail = (
                f"The task type {self.task.type} gave the status {outcome.status!r:.50},"
                f" which is none of ok, warning and error. {outcome.detail}"
            )
            outcome = replace(outcome, status="error", detail=detail.strip())
        output_problem = self.placement.work and self.placement.work.output_problem
        if remark := output_problem or self._withheld:
            outcome = replace(
                outcome,
                status="error" if outcome.status == "error" else "warning",
                detail=f"{outcome.detail} {remark}".strip(),
            )
        if outcome.status == "error" or self._interruption.status:
            return self._result(outcome.status, outcome.detail, outcome)
        if output_problem and self.task.postconditions:
            self._reporter.may_retry = False
            detail = f"{outcome.detail} Its post-conditions cannot be trusted. {_NOT_RETRIED}"
            return self._result(Status.ERROR, detail, outcome)
        self.capture.flush()
        self._phase = Phase.POSTCONDITION
        if unmet := self._first_unmet(context):
            return self._result(Status.ERROR, unmet, outcome)
        self._phase = Phase.EXECUTE
        detail = " ".join(filter(None, [outcome.detail, *context.warnings]))
        declared = self.task.outputs
        problem = self._withheld and f"{self._withheld} So are its outputs."
        if declared and (
            problem := problem or outputs.problem_with(context.outputs, declared, self._secrets)
        ):
            self._reporter.may_retry = False
            return self._result(Status.ERROR, f"{problem} {_NOT_RETRIED}", outcome)
        status = Status.WARNING if context.warnings else outcome.status
        result = self._result(status, detail, outcome)
        if declared and result.status in SUCCESSES:
            return replace(result, outputs=context.outputs.texts)
        return result

    def _act(self, action: Action, context: Context, guard: AttemptGuard) -> Outcome:
        settings = self.task.settings()
        outliving = outliving_action(self.task.type, context.server is not None)
        work = outliving and self.placement.open(
            outliving, guard, self._interruption.seconds_left, self._secrets, self.interrupted
        )
        if not (outliving and work):
            return action.run(settings, context)
        act = outliving.rejoin if self._earlier else outliving.run
        try:
            return act(settings, replace(context, host=work))
        finally:
            if work.ending:
                self.placement.ended_at = time.monotonic()
                self._interruption.go_by(work.ending)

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
        # The keeper may have killed the command before the run saw that the lease had expired.
        is_work_over = self.placement.ending and self._phase == Phase.EXECUTE
        if status == Status.ERROR and not is_work_over and self._has_lapsed():
            self.interrupted()
        if instead := self._interruption.status:
            status, detail = instead, self._interruption.detail(self._spec.timeout)
        at = timezone.now() - timedelta(seconds=self.placement.seconds_unwatched)
        handle = self.execution.handle if self.placement.is_shared else ""
        return self._reporter.result(status, detail, outcome or Outcome(), self._phase, at, handle)


def _has_own_conditions(action: Action | None) -> bool:
    return action is not None and type(action).conditions is not Action.conditions
