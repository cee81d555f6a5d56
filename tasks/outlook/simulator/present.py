"""Puts what has really happened, and what is really live, into a simulation."""

from collections.abc import Collection, Sequence
from datetime import date

from django.db.models import Q, QuerySet

from tasks.db.prepared import prepared
from tasks.engine.queries import rules
from tasks.models import Execution, Status
from tasks.models.status import LIVE, Variant
from tasks.outlook.prediction import Assumed, Run
from tasks.outlook.simulator.play import Play
from tasks.outlook.simulator.world import Job, Order, World, attach_task

_UNREAD = (
    "result",
    "given",
    "secret_values",
    "secret_sources",
    "blocked_since",
    "late_at",
    "wait_ends_at",
)
#: The gates that the simulator plays itself.
_PLAYED = (
    rules.Waits.name,
    rules.Overlap.name,
    rules.Maintenance.name,
    rules.Pings.name,
    *rules.FOR_SHARES,
)
_OPENED_BY_PEOPLE = {
    rules.Holds.name: Assumed.HOLD_RELEASED,
    rules.Approvals.name: Assumed.APPROVED,
}


def read_live() -> list[Execution]:
    """All that is live or holds a place, with the whole of its workflow. Oldest first."""
    rows = Execution.objects.values_list("pk", "root")
    holding = rows.filter(admitted=True, finished_at__isnull=False)
    roots = {root or pk for pk, root in rows.filter(finished_at=None).union(holding, all=True)}
    return _workflows(roots) if roots else []


@prepared
def _workflows(root_ids: Collection[int]) -> QuerySet[Execution]:
    """One query, so that each workflow is seen as it was at one moment."""
    rows = Execution.objects.filter(Q(pk__in=root_ids) | Q(root__in=root_ids))
    return rows.order_by("pk").defer(*_UNREAD)


def add_ended(world: World, dates: Sequence[date]) -> None:
    for row in (row for day in dates for row in world.record.stored(day)):
        if row.variant != Variant.CHECK:
            world.runs[row.task_id, row.date][row.key] = Run(
                row.task_id,
                row.date,
                row.due_at,
                execution_id=row.execution_id,
                status=row.status,
                target=row.target,
                started_at=row.started_at,
                finished_at=row.finished_at,
                expected_start=row.started_at,
                expected_end=row.finished_at,
                outcome=row.status,
                reason=row.reason,
                succeeds=row.is_success,
                count=row.count,
            )


def add_live(play: Play, rows: Sequence[Execution]) -> list[Job]:
    """Give the real executions their places. Nothing moves until `set_going`."""
    world, live = play.world, []
    for row in rows:
        if (task := world.estate.tasks.get(row.task_id)) is None:
            continue
        attach_task(row, task)
        row.business_date = row.date
        job = world.add(row, world.jobs.get(row.parent_id or 0))
        if not row.is_live:
            job.run.expected_end, job.run.outcome = row.finished_at, row.status
            job.run.reason, job.run.succeeds = row.reason, row.has_succeeded or row.is_not_needed
            if job.parent and row.has_failed:
                job.parent.failed_children += 1
        if row.is_live or row.admitted:
            live.append(job)
            if row.item is None:
                play.gates.turns.note_live(job)
            if row.item is None and row.is_live:
                world.record.note(row, job.work_key)
        if row.admitted:
            play.gates.take(job)
    return live


def set_going(play: Play, live: Sequence[Job]) -> None:
    world, gates = play.world, play.gates
    if world.system.standby:
        world.assume(Assumed.STANDBY_ENDS)
    queued = [job for job in live if job.is_unstarted]
    gates.waiting.files_found = _files_found(world, queued)
    for job in live:
        row = job.row
        if row.blocked_by and row.blocked_by not in _PLAYED:
            before = job.run.after
            job.decided_by(row.blocked_by, None)
            if row.blocked_by in _OPENED_BY_PEOPLE:
                # Its path still leads through the work that it has waited for.
                job.run.after = before
            world.assume_of(job, _OPENED_BY_PEOPLE.get(row.blocked_by, Assumed.GATE_OPENS))
        if row.status == Status.RUNNING or (row.status == Status.WAITING and row.not_before):
            play.slots.occupy(job, row.worker_id if row.status == Status.RUNNING else None)
            row.status = Status.RUNNING
            play.go_on(job)
        elif row.status == Status.WAITING:
            play.time_out_at_expiry(job)
        elif row.status == Status.LOST:
            world.at(row.expires_at or world.clock, Order.SWEEP, play.release_lost, job)
        else:
            play.slots.offer(job)
    waiting = [job for job in live if job.row.status == Status.WAITING]
    play.propagate(gates.admit(queued) + waiting)


def forget_replaced_steps(world: World) -> None:
    """A step that a real rerun or retry of its workflow has yet to reach is to come again.

    The simulation has told it by its old execution, as it does a failure that it takes to be rerun.
    """
    for run in (run for each in world.runs.values() for run in each.values()):
        top = run
        while top.is_assumed_rerun and top.parent:
            top = top.parent
        if top is run or top.status not in LIVE:
            continue
        if (run.execution_id or 0) < (top.execution_id or 0) or run.status == Status.OK:
            run.execution_id = run.status = run.started_at = run.finished_at = None


def _files_found(world: World, queued: Sequence[Job]) -> set[tuple[int, int]]:
    """The ids of each execution and wait for a file that is met."""
    waits = {
        job.row.pk: its_waits
        for job in queued
        if (
            its_waits := [w for e in world.estate.entries.get(job.task.pk, ()) for w in e if w.file]
        )
    }
    rows = rules.read_waiters(waits)
    files = rules.AwaitedFiles(list(rows.values()), world.now)
    return {
        (pk, wait.pk)
        for pk, row in rows.items()
        for wait in waits[pk]
        if files.verdict(row, wait).state == rules.State.MET
    }
