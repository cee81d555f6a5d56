"""The phases of one attempt, in order: `only_if`, pre-conditions, the action, post-conditions.

An adopted attempt is entered at its work.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dueline import Action, Context, Failure, Outcome
from dueline.ledger import Ledger
from tasks import plugins
from tasks.actions.outliving import outliving_action
from tasks.models import Status
from tasks.models.status import Phase
from tasks.runtime import checks, outputs
from tasks.runtime.capture import Capture
from tasks.runtime.contexts import context_for
from tasks.runtime.interruption import Interruption
from tasks.runtime.keeper.client import AttemptGuard
from tasks.runtime.places import Placement
from tasks.runtime.reporter import Reporter
from tasks.runtime.resolution import resolve
from tasks.runtime.results import AttemptInputs
from tasks.runtime.secret_files import SecretFiles
from tasks.runtime.spec import ClaimedAttempt, RunSpec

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


class Verdict(NamedTuple):
    """How the phases ended. A stop or a timeout may yet overrule it."""

    status: str
    detail: str = ""
    outcome: Outcome | None = None
    outputs: dict[str, str] | None = None


class Phases:
    def __init__(
        self,
        execution: ClaimedAttempt,
        spec: RunSpec,
        worker_id: int,
        placement: Placement,
        interruption: Interruption,
        is_adopted: bool,
    ) -> None:
        self._execution, self.spec, self._task = execution, spec, spec.task
        self._placement, self._interruption, self._is_adopted = placement, interruption, is_adopted
        self.phase = Phase.EXECUTE if is_adopted else first_phase(execution, spec)
        self._due_at = execution.due_at.astimezone(ZoneInfo(self._task.time_zone))
        self._values = resolve(spec, execution, self._due_at)
        self.secrets = [
            *self._values.secret_texts,
            *map(str, self._task.config_secrets.values()),
            *(spec.server.secrets if spec.server else ()),
            *(secret for each in spec.named_servers.values() for secret in each.secrets),
        ]
        self._action = plugins.actions().get(self._task.type)
        fan_out = self._task.fan_out
        self._is_parent_of_items = bool(fan_out) and execution.item is None
        # Its items can tell from this that they are servers, whatever an edit makes of the task.
        server_pattern = fan_out.servers if fan_out and self._is_parent_of_items else ""
        #: Set once the work has begun.
        self.work_context: Context | None = None
        #: Why the rest of its output is not stored, if so.
        self.withheld = ""
        server_id, address = spec.recorded_server or (None, server_pattern)
        self.inputs = AttemptInputs(
            self._task.revision,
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
            self.secrets,
            stored=self._task.stores_output,
            read_back=bool(self._task.postconditions) or _has_own_conditions(self._action),
        )
        self.reporter = Reporter(worker_id, self.inputs, self.capture, self.secrets)

    def go_through(
        self, guard: AttemptGuard, interrupted: Callable[[], bool], ledger: Ledger | None
    ) -> Verdict:
        """Raises whatever a condition or the action raises. `phase` then says where that was."""
        if self.spec.refusal:
            self.reporter.may_retry = False
            raise Failure(self.spec.refusal)
        self._read_secret_files()
        if self.phase == Phase.PRECONDITION:
            self._require_values()
        if self._execution.carried_over:
            return Verdict(*self._execution.carried_over)
        context = context_for(
            self._execution,
            self.spec,
            self._due_at,
            self._values,
            self.capture,
            interrupted,
            guard,
        )
        context.without_settings, context.mask = self.reporter.without_settings, self._mask
        context.ledger = ledger or context.ledger
        if self._is_adopted:
            return self._work(context, guard)
        if self.phase == Phase.ONLY_IF:
            if (unmet := self._why_not_needed(context)) or self._interruption.status:
                return Verdict(Status.SKIPPED, unmet or "")
            self.phase = Phase.PRECONDITION
            self._require_values()
        if self._is_parent_of_items:
            self.phase = Phase.FOR_EACH
            interrupted()
            return Verdict(Status.OK)
        if not self._execution.is_forced and (unmet := self._first_unmet(context)):
            return Verdict(Status.SKIPPED, unmet)
        if self._task.is_group or interrupted():
            return Verdict(Status.OK)
        return self._work(context, guard)

    def _read_secret_files(self) -> None:
        files, attempt = SecretFiles(self._execution), self._execution
        self.spec = files.for_servers(self.spec, is_adopted=self._is_adopted)
        if self._values.files:
            self._values = resolve(self.spec, attempt, self._due_at, files.read)
            self._mask(*self._values.secret_texts)
            attempt = files.noted()
            # A keeper masks with the secrets that it was given. A server's output comes unmasked.
            if self._placement.is_shared and files.have_changed:
                self.capture.withhold()
                self.withheld = _WITHHELD
        self._mask(*files.logins)
        self._placement.begin_with(attempt, self.spec)

    def _mask(self, *texts: str) -> None:
        if new := [text for text in texts if text and text not in self.secrets]:
            # In place, since the reporter and the work's terms share the list.
            self.secrets += new
            self.capture.add_secrets(new)

    def _require_values(self) -> None:
        if self._values.missing_output and not self._execution.carried_over:
            self.reporter.may_retry = False
            raise Failure(self._values.missing_output)
        if self._values.problem:
            raise Failure(self._values.problem)

    def _why_not_needed(self, context: Context) -> str | None:
        """A faulty parameter counts only if a condition reads it: skipped work needs no input."""
        for check in checks.listed(self._task.only_if):
            if not checks.can_do_with(check, context):
                self._require_values()
            if unmet := checks.why_unmet(check, context, self.spec):
                return unmet
        return None

    def _work(self, context: Context, guard: AttemptGuard) -> Verdict:
        self.phase = Phase.EXECUTE
        if self._action is None:
            raise Failure(f"The task type {self._task.type} is not installed on this worker.")
        checks.require_grant(self._action, context, self.spec)
        self._watch_output()
        self.work_context = context
        outcome = context.outcome = self._act(self._action, context, guard)
        if outcome.status not in (Status.OK, Status.WARNING, Status.ERROR):
            detail = (
                f"The task type {self._task.type} gave the status {outcome.status!r:.50},"
                f" which is none of ok, warning and error. {outcome.detail}"
            )
            outcome = replace(outcome, status="error", detail=detail.strip())
        output_problem = self._placement.work and self._placement.work.output_problem
        if remark := output_problem or self.withheld:
            outcome = replace(
                outcome,
                status="error" if outcome.status == "error" else "warning",
                detail=f"{outcome.detail} {remark}".strip(),
            )
        if outcome.status == "error" or self._interruption.status:
            return Verdict(outcome.status, outcome.detail, outcome)
        if output_problem and self._task.postconditions:
            self.reporter.may_retry = False
            detail = f"{outcome.detail} Its post-conditions cannot be trusted. {_NOT_RETRIED}"
            return Verdict(Status.ERROR, detail, outcome)
        return self._judge_success(outcome, context)

    def _judge_success(self, outcome: Outcome, context: Context) -> Verdict:
        """Work that has succeeded must still meet its post-conditions, and set its outputs."""
        self.capture.flush()
        self.phase = Phase.POSTCONDITION
        if unmet := self._first_unmet(context):
            return Verdict(Status.ERROR, unmet, outcome)
        self.phase = Phase.EXECUTE
        detail = " ".join(filter(None, [outcome.detail, *context.warnings]))
        declared = self._task.outputs
        problem = self.withheld and f"{self.withheld} So are its outputs."
        if declared and (
            problem := problem or outputs.problem_with(context.outputs, declared, self.secrets)
        ):
            self.reporter.may_retry = False
            return Verdict(Status.ERROR, f"{problem} {_NOT_RETRIED}", outcome)
        status = Status.WARNING if context.warnings else outcome.status
        return Verdict(status, detail, outcome, context.outputs.texts if declared else None)

    def _act(self, action: Action, context: Context, guard: AttemptGuard) -> Outcome:
        settings = self._task.settings()
        outliving = outliving_action(self._task.type, context.server is not None)
        work = outliving and self._placement.open(
            outliving, guard, self._interruption.seconds_left, self.secrets, context.interrupted
        )
        if not (outliving and work):
            return action.run(settings, context)
        act = outliving.rejoin if self._is_adopted else outliving.run
        try:
            return act(settings, replace(context, host=work))
        finally:
            if work.ending:
                self._placement.ended_at = time.monotonic()
                self._interruption.go_by(work.ending)

    def _watch_output(self) -> None:
        # A condition that is not installed is reported later, when it is checked.
        with suppress(Failure):
            for condition, settings in checks.of_phase(
                Phase.POSTCONDITION, self._task, self._action
            ):
                self.capture.watch_for(condition.texts_sought(settings))

    def _first_unmet(self, context: Context) -> str | None:
        for check in checks.of_phase(self.phase, self._task, self._action):
            if unmet := checks.why_unmet(check, context, self.spec):
                return unmet
        return None


def _has_own_conditions(action: Action | None) -> bool:
    return action is not None and type(action).conditions is not Action.conditions
