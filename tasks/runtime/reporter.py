"""Makes an attempt's `Result` fit to be stored: masked, and within its limits."""

from collections.abc import Sequence
from datetime import datetime

from dueline import Outcome
from tasks.masking import mask, storable
from tasks.models import Status
from tasks.models.status import SUCCESSES, Phase
from tasks.runtime.capture import Capture
from tasks.runtime.results import AttemptInputs, Result

MAX_DETAIL = 2000
MAX_RESULT = 10 * 1024 * 1024


class Reporter:
    def __init__(
        self, worker_id: int, inputs: AttemptInputs, capture: Capture, secrets: Sequence[str]
    ) -> None:
        self._worker_id, self._inputs = worker_id, inputs
        self._capture, self._secrets = capture, secrets
        #: For each sentence that quotes a setting, how it reads to those who may not view that.
        self.without_settings: dict[str, str] = {}
        self.may_retry = True

    def result(
        self, status: str, detail: str, outcome: Outcome, phase: Phase, at: datetime, handle: str
    ) -> Result:
        returned, may_retry = str(outcome.result), self.may_retry
        if len(returned) > MAX_RESULT:
            # The work itself is done, and must not be done again for the sake of its result.
            may_retry = status not in SUCCESSES
            status, detail, returned = Status.ERROR, "Its result is longer than 10 MB.", ""
        has_phase = status not in SUCCESSES or phase == Phase.FOR_EACH
        self._capture.flush()
        return Result(
            self._capture.execution_id,
            self._capture.attempt,
            self._worker_id,
            status,
            at,
            phase=phase if has_phase else "",
            detail=self.as_detail(detail),
            exit_code=outcome.exit_code,
            result=self._clean(returned),
            result_format=outcome.result_format,
            output_bytes=self._capture.size,
            inputs=self._inputs,
            handle=handle,
            may_retry=may_retry,
            detail_without_settings=self._detail_without_settings(str(detail)),
        )

    def as_detail(self, text: str) -> str:
        return self._clean(text)[:MAX_DETAIL]

    def _detail_without_settings(self, detail: str) -> str | None:
        shown = detail
        # Longest first, since one sentence may be the start of another.
        for sentence in sorted(self.without_settings, key=len, reverse=True):
            shown = shown.replace(sentence, self.without_settings[sentence])
        return None if shown == detail else self.as_detail(shown)

    def _clean(self, text: str) -> str:
        return mask(storable(str(text)), self._secrets) if text else ""
