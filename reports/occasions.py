"""What can send a report, and which reports each such occasion sends."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from reports.models import Event
from tasks.details import storage
from tasks.models import Execution, Task
from tasks.models.status import FAILURES, MISSES
from tasks.signals import AtRisk, Ending, Stuck


@dataclass(frozen=True)
class Occasion:
    """An ending, a lateness, a deadline at risk, or an execution that is stuck."""

    task: Task
    #: A report that lists several of these events is sent once, for the first of them.
    events: Sequence[str]
    detail: str
    date: date | None
    execution: Execution | None
    attention_id: int | None = None
    detail_codes: storage.Codes = None
    #: If the work only waited in vain, or is late for what holds it up: the `cause` of that.
    cause: str = ""
    ending: Ending | None = None
    risk: AtRisk | None = None

    @classmethod
    def of(cls, ending: Ending) -> "Occasion":
        execution = ending.execution
        return cls(
            execution.task,
            list(_events_of(ending)),
            execution.detail,
            execution.date,
            execution,
            ending.attention_id,
            execution.detail_codes,
            ending.cause,
            ending,
        )

    @classmethod
    def of_stuck(cls, stuck: Stuck) -> "Occasion":
        execution, (text, codes) = stuck.execution, storage.encode(stuck.detail)
        cause = stuck.detail.cause or f"execution:{execution.pk}"
        return cls(
            execution.task,
            [Event.FAILED],
            text,
            execution.date,
            execution,
            stuck.attention_id,
            codes,
            cause,
        )

    @classmethod
    def of_risk(cls, risk: AtRisk) -> "Occasion":
        text, codes = storage.encode(risk.detail)
        events, attention_id = [Event.AT_RISK], risk.attention_id
        return cls(risk.task, events, text, risk.day, None, attention_id, codes, risk=risk)

    def event_for(self, when: Collection[str], from_failure: int) -> str | None:
        """The event for which a report with these settings is sent, or None if it is not sent."""
        if all(status in when for status in FAILURES):
            when = [*when, Event.FAILED]
        events = [event for event in self.events if event in when]
        if ending := self.ending:
            # A failure that pauses the task is reported even before `from_failure` is reached,
            # since no further failure would follow.
            if 0 < ending.failure_streak < from_failure and not ending.paused_task:
                return None
            has_heard_of_it = ending.was_late and Event.LATE in when
            if from_failure > 1 and ending.previous_streak < from_failure and not has_heard_of_it:
                events = [event for event in events if event != Event.RECOVERED]
        return events[0] if events else None


def _events_of(ending: Ending) -> Iterator[str]:
    execution = ending.execution
    if execution.is_not_needed and not execution.has_failed:
        return
    if ending.recovered or ending.was_late:
        yield Event.RECOVERED
    if execution.set_ok_by:
        # Its real ending has been reported already.
        return
    if execution.reason in MISSES:
        yield Event.MISSED
    yield execution.status
    if execution.output_bytes:
        yield Event.OUTPUT
    if execution.has_failed:
        yield Event.FAILED
