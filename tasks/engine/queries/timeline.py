"""All that has happened to an execution, in order: its launch, events, attempts and end."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from django.utils.translation import gettext as _

from tasks.details import Detail
from tasks.engine.queue import journal
from tasks.models import Attempt, Execution, Status


class Entry(NamedTuple):
    at: datetime
    #: Empty for an event, whose detail says it all.
    title: str
    detail: Detail = Detail()
    #: What an attempt, or the execution, ended as.
    status: str = ""
    #: For the start of an attempt that is still running: when it times out.
    deadline_at: datetime | None = None


def timeline(execution: Execution, most_attempts: int) -> list[Entry]:
    """The execution's entries in order, with only the latest attempts and events if many."""
    attempts = attempts_of(execution, most_attempts)
    events = list(execution.events.reverse()[: 2 * most_attempts])[::-1]
    entries = [Entry(event.at, "", event.coded_detail) for event in events]
    for attempt in attempts:
        entries += _of_attempt(execution, attempt)
    if execution.finished_at and not _ended_with(execution, attempts):
        detail = execution.coded_detail
        entries.append(Entry(execution.finished_at, _("Ended"), detail, execution.status))
    entries.sort(key=lambda entry: entry.at)
    is_only_a_record = execution.status == Status.SKIPPED and len(entries) == 1
    if is_only_a_record and execution.finished_at == execution.created_at:
        return entries
    # The launch comes first, whatever the clocks of the workers say.
    return [
        Entry(execution.created_at, _("Recorded") if execution.skip_count > 1 else _("Queued")),
        *entries,
    ]


def attempts_of(execution: Execution, most: int) -> list[Attempt]:
    """The latest attempts, oldest first, whichever version of Dueline claimed and ended them."""
    rows = execution.attempts.filter(number__gt=execution.attempt - most)
    # Version 0.1.0 ends an attempt by inserting a second row, which replaces that of the claim.
    by_number = {row.number: row for row in sorted(rows, key=lambda row: bool(row.finished_at))}
    latest = by_number.get(execution.attempt)
    has_ended = bool(execution.own_status) or not execution.is_live
    if execution.attempt and (latest is None or (has_ended and not latest.finished_at)):
        # Version 0.1.0 keeps its last attempt only in the execution's own columns.
        status = execution.own_status or execution.status if has_ended else Status.RUNNING
        latest = journal.latest_attempt(execution, status, execution.finished_at)
        latest.execution, by_number[execution.attempt] = execution, latest
    return [by_number[number] for number in sorted(by_number)]


def _of_attempt(execution: Execution, attempt: Attempt) -> Iterator[Entry]:
    values = {"number": attempt.number, "worker": attempt.worker_name}
    if attempt.started_at:
        is_timed = execution.status == Status.RUNNING and not attempt.finished_at
        title = _("Attempt %(number)d started on %(worker)s") % values
        if attempt.worker_id is None and not attempt.worker_name:
            title = _("The job reported")
        yield Entry(
            attempt.started_at, title, deadline_at=attempt.deadline_at if is_timed else None
        )
    if attempt.finished_at:
        phase = f"{attempt.get_phase_display()}:" if attempt.phase not in ("", "execute") else ""
        detail = Detail.of(phase, attempt.coded_detail)
        yield Entry(
            attempt.finished_at, _("Attempt %(number)d ended") % values, detail, attempt.status
        )


def _ended_with(execution: Execution, attempts: Sequence[Attempt]) -> bool:
    """Whether the end of its last attempt says all that its own end would."""
    ending = (execution.status, execution.finished_at, execution.detail)
    return any((last.status, last.finished_at, last.detail) == ending for last in attempts[-1:])
