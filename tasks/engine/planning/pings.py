"""What stored pings do to their executions, and what becomes of an execution without one.

A ping stays pending until its due time is planned and its execution has passed the gates. So it is
never lost, and it takes nothing past a hold, a wait or a standby.
"""

import uuid
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext_noop as _

from calendars.zones import format_moment
from tasks.actions.external import is_external
from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.db.prepared import prepared
from tasks.db.timed_checks import in_batches
from tasks.details import Wording
from tasks.engine.days.decisions import is_skipped
from tasks.engine.lifecycle import outside_runs, propagation, repairs, transitions
from tasks.engine.planning import ping_targets
from tasks.engine.queue import drafts, journal
from tasks.engine.queue.gates.ping import needs_ping
from tasks.models import (
    Execution,
    OutputChunk,
    Ping,
    Reason,
    Schedule,
    Standing,
    Status,
    SystemSettings,
    Task,
    Trigger,
)
from tasks.models.ping import PING
from tasks.models.status import SUCCESSES, Phase, Purpose, Variant

#: Past these, a ping that changes nothing leaves no line in the timeline, and no output.
MAX_EVENTS = 100
MAX_OUTPUT_BYTES = 5 * 1024 * 1024

CHANGED_NOTHING = Wording("ping_noted", _("A ping came ({kind}), and changed nothing."))

#: Skips that nobody chose. A ping shows that the job ran all the same.
_MADE_UP_FOR = (Reason.MISSED, Reason.OVERLAP, Reason.NO_SLOT)
#: Each ping takes some 30 statements, and the engine's lock is held for a batch of them.
_BATCH = 20


def _apply_all(ids: list[int], now: datetime) -> None:
    for pk in ids:
        _apply(pk, now)


def apply_own(task: Task, now: datetime) -> None:
    """Inside the engine's transaction. What is left over is for the next sweep."""
    _apply_all(list(_ready(now).filter(task=task).values_list("pk", flat=True)[:_BATCH]), now)


def time_out_silent(now: datetime) -> None:
    has_ping = Exists(_ready(now).filter(task=OuterRef("task")))
    is_outside = Q(blocked_by=PING) | Q(status=Status.RUNNING, worker_id=None)
    is_silent = Q(is_outside, ~has_ping, ~_is_on_standby(), admitted=True, expires_at__lte=now)
    while Execution.objects.filter(is_silent).exists():
        with engine_transaction():
            silent = propagation.locked().filter(is_silent)[: bulk.BATCH]
            outside_runs.time_out({row: _why_late(row) for row in silent}, now)


@prepared
def ready(now: datetime) -> QuerySet[Ping, int]:
    return _ready(now).values_list("pk", flat=True)[:_BATCH]


def _ready(now: datetime) -> QuerySet[Ping]:
    is_held_back = _held_back().filter(pk=OuterRef("execution_id"))
    is_unplanned = Schedule.objects.filter(
        task=OuterRef("task_id"), next_due_at__lte=OuterRef("due_at")
    )
    has_come = Q(due_at=None) | Q(~Exists(is_unplanned), due_at__lte=now)
    pending = Ping.objects.filter(~Exists(is_held_back), is_pending=True)
    # The order of the index `pending_pings`. By id alone, SQLite reads the pings of a whole week.
    return pending.filter(Q(execution_id__isnull=False) | has_come).order_by("task_id", "pk")


def _held_back() -> QuerySet[Execution]:
    return Execution.objects.live().filter(Q(admitted=False) | _is_on_standby())


def _is_on_standby() -> Q:
    """As for the claim: only a workflow that has begun goes on. An ending would launch steps."""
    return Q(Exists(SystemSettings.objects.filter(standby=True)), parent=None, attempt=0)


def _why_late(silent: Execution) -> str:
    by = format_moment(silent.expires_at or silent.due_at, silent.task.zone)
    if silent.status == Status.RUNNING:
        return f"The job reported its start, but no result by {by}."
    return f"No ping came by {by}."


def _apply(ping_id: int, now: datetime) -> None:
    ping = Ping.objects.select_related("task").get(pk=ping_id)
    row = ping_targets.execution_of(ping)
    if row is None and ping.due_at and not ping.execution_id:
        # An edit may have taken away the due time that it came early for.
        due_at, _is_near = ping_targets.due_time_of(ping.task, ping.at)
        if due_at != ping.due_at:
            Ping.objects.filter(pk=ping.pk).update(due_at=due_at)
            return
    if _is_news(ping, row):
        row = _open(ping, row, now)
    ping.execution_id = row.pk if row else None
    if not (row and _held_back().filter(pk=row.pk).exists()):
        if row:
            _report(ping, row, now)
        ping.is_pending, ping.body = False, ""
    ping.save()
    if row and not ping.due_at and ping.kind == Ping.Kind.START:
        _pass_on(ping)


def _pass_on(start: Ping) -> None:
    """Later pings of its run that came before it had an execution belong to that one."""
    later = Ping.objects.filter(task=start.task_id, pk__gt=start.pk, is_pending=True)
    unaimed = later.filter(execution_id=None, due_at=None, rid=start.rid).order_by("pk")
    for each in unaimed.defer("body"):
        if each.kind != Ping.Kind.START:
            unaimed.filter(pk=each.pk).update(execution_id=start.execution_id)
        if each.kind != Ping.Kind.LOG:
            return


def _is_open(row: Execution) -> bool:
    return row.status in (Status.QUEUED, Status.RUNNING) and needs_ping(row)


def _is_news(ping: Ping, row: Execution | None) -> bool:
    """Whether the ping tells of a run that no live execution is there for."""
    if ping.kind == Ping.Kind.LOG or not (ping.task.active and is_external(ping.task.type)):
        return False
    if row is None:
        return not _repeats_pruned_success(ping)
    if _is_open(row) or row.phase in (Phase.WAIT, Phase.SKIP):
        return False
    if row.status == Status.SKIPPED:
        return row.reason in _MADE_UP_FOR
    own = Status.OK if row.set_ok_by else row.own_status or row.resume_plan.get("own")
    if ping.kind == Ping.Kind.START:
        # A ping that was held back with its execution is stopped with it.
        return own != Status.SKIPPED and not (ping.execution_id and row.stopped_by)
    if own in SUCCESSES:
        return ping.kind == Ping.Kind.FAIL
    return own == Status.TIMEOUT or (own == Status.ERROR and ping.kind == Ping.Kind.SUCCESS)


def _repeats_pruned_success(ping: Ping) -> bool:
    if ping.kind != Ping.Kind.SUCCESS or not ping.due_at:
        return False
    record = ping.task.standings.filter(date=ping.task.business_days.date_of(ping.due_at))
    return record.filter(due_at=ping.due_at, outcome=Standing.Outcome.SUCCEEDED).exists()


def _open(ping: Ping, earlier: Execution | None, now: datetime) -> Execution | None:
    """The execution for a ping that is news: the one that had timed out, or a new one."""
    if earlier and outside_runs.can_be_reopened(earlier):
        outside_runs.reopen(earlier, now)
        return propagation.locked().get(pk=earlier.pk)
    task, key = ping.task, f"ping:{uuid.uuid4().hex}"
    due_at = ping.due_at or (earlier.due_at if earlier else ping.at)
    fields: dict[str, Any] = {"trigger": Trigger.PING}
    if earlier and earlier.status != Status.SKIPPED:
        fields |= {"business_date": earlier.date, "variant": earlier.variant}
        fields |= {"purpose": Purpose.REPAIR, **repairs.origin_fields(earlier)}
    elif not ping.due_at:
        fields["variant"] = Variant.BY_HAND
    if task.is_paused(now) and not is_skipped(task, task.business_days.date_of(due_at)):
        if earlier:
            return earlier
        why = drafts.pause_detail(task)
        new = drafts.skip(task, key, due_at, now, Reason.PAUSED, why, **fields)
    else:
        (new,) = drafts.runs(task, key, due_at, now, **fields)
    transitions.enqueue([new], now)
    return propagation.locked().get(pk=new.pk)


def _report(ping: Ping, row: Execution, now: datetime) -> None:
    # One that has started goes on to its result, even if its task is of another type by now.
    takes_result = row.is_running_outside or (row.status == Status.QUEUED and _is_open(row))
    is_ending = takes_result and ping.is_result
    if is_ending or row.output_bytes < MAX_OUTPUT_BYTES:
        _add_output(row, ping.body, is_coming=takes_result and row.status == Status.QUEUED)
    if is_ending:
        outside_runs.end(row, ping, now)
    elif takes_result and row.status == Status.QUEUED and ping.kind == Ping.Kind.START:
        outside_runs.start(row, ping.at, now)
    elif ping.kind != Ping.Kind.LOG and row.events.count() < MAX_EVENTS:
        journal.note_event(row, CHANGED_NOTHING(kind=ping.kind), ping.at)
        journal.save([row])


def _add_output(row: Execution, text: str, is_coming: bool) -> None:
    """With `is_coming`, the text belongs to the attempt that has yet to begin."""
    attempt = row.attempt + is_coming
    if not (text and attempt) or row.task.log == Task.Log.STATUS:
        return
    chunks = row.chunks.filter(attempt=attempt).order_by("start")
    start, last = chunks.values_list("end", "text").last() or (0, "\n")
    text = text if last.endswith("\n") else f"\n{text}"
    row.output_bytes = start + len(text.encode())
    OutputChunk.objects.create(
        execution=row, attempt=attempt, start=start, end=row.output_bytes, text=text
    )
    row.save(update_fields=["output_bytes"])


CHECK = in_batches(ready, _apply_all)
