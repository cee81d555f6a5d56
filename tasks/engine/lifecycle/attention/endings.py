"""Which rows of attention an ending opens, and which it closes."""

from datetime import date, datetime
from typing import NamedTuple

from tasks.engine.lifecycle.attention.board import PUT_RIGHT, Board, Kind
from tasks.models import Attention, Execution, Standing, Status, Task, Trigger, Wait
from tasks.models.status import MISSES, Variant

#: Failures of one task and date that have a row each. Further ones share a row.
MAX_FAILURES_TRACKED = 50


class Effect(NamedTuple):
    #: The row that tells of this ending.
    attention_id: int | None = None
    #: It failed, and no other failure of its date was open.
    is_new_failure: bool = False
    #: It put right the last open failure of its date.
    has_repaired: bool = False
    was_late: bool = False


def apply(board: Board, ended: Execution, cause: str, now: datetime) -> Effect:
    """`cause` is set if the execution failed only because it, or a step, waited in vain."""
    stuck = board.rows(ended.task_id, ended.date, Kind.STUCK)
    board.close((row for row in stuck if row.execution_id == ended.pk), "It no longer waits.")
    if ended.has_succeeded or ended.is_not_needed:
        return _after_success(board, ended)
    if ended.task.deleted_at:
        return Effect()
    if ended.has_failed:
        return _after_failure(board, ended, cause, now)
    if ended.reason in MISSES:
        dates = _dates_missed(ended)
        board.read([ended.task_id] if dates != [ended.date] else (), dates)
        rows = [
            board.flag(ended.task_id, day, Kind.MISSED, ended.coded_detail, ended, now)
            for day in dates
        ]
        return Effect(rows[0].pk)
    return Effect()


def spoken_for_by(set_ok: Execution) -> list[Attention]:
    """The rows of the steps of a workflow that is set to OK, but for steps awaited outside it."""
    below = Attention.objects.filter(date=set_ok.date, lineage__startswith=set_ok.lineage_of_steps)
    inside = Execution.objects.filter(root=set_ok.root_id or set_ok.pk).values("task")
    awaited = Wait.objects.exclude(awaited=None).exclude(task__in=inside).values("awaited")
    return list(below.exclude(task__in=awaited)) if set_ok.steps else []


def _after_failure(board: Board, ended: Execution, cause: str, now: datetime) -> Effect:
    task_id, day, key = ended.task_id, ended.date, ended.work_key
    is_new = not board.rows(task_id, day, *Attention.OPEN_FAILURES)
    failures = board.rows(task_id, day, *Attention.FAILURES)
    if same := [row for row in failures if row.work_key == key and not row.is_overflow]:
        row = same[0]
    elif overflow := [row for row in failures if row.is_overflow]:
        row = overflow[0]
        row.count += row.work_key != key
    else:
        row = board.open(task_id, day, now)
        if len(failures) >= MAX_FAILURES_TRACKED:
            row.is_overflow, row.since = True, min(ended.finished_at or now, now)
    row.cause = cause
    kind = Kind.LOST if ended.status == Status.LOST else Kind.FAILING
    board.describe(row, kind, ended.coded_detail, ended, now)
    return Effect(row.pk, is_new_failure=is_new)


def _after_success(board: Board, ended: Execution) -> Effect:
    task_id, day = ended.task_id, ended.date
    late = board.rows(task_id, day, Kind.LATE)
    board.close([*late, *board.rows(task_id, day, Kind.MISSED)], PUT_RIGHT)
    # A launch by hand may not meet the deadline of a due time. The next prediction says if it has.
    if late or ended.variant != Variant.BY_HAND:
        board.close(board.rows(task_id, day, Kind.AT_RISK), PUT_RIGHT)
    was_failing = bool(board.rows(task_id, day, *Attention.OPEN_FAILURES))
    for row in board.rows(task_id, day, *Attention.FAILURES):
        if _puts_right(ended, row):
            board.close([row, *_marked_done_with(ended, row)], PUT_RIGHT)
        elif ended.has_succeeded and row.kind != Kind.RECOVERED and _comes_after(ended, row):
            board.set_kind(row, Kind.RECOVERED)
    is_failing = bool(board.rows(task_id, day, *Attention.OPEN_FAILURES))
    return Effect(has_repaired=was_failing and not is_failing, was_late=bool(late))


def _puts_right(success: Execution, row: Attention) -> bool:
    if row.is_overflow:
        # Which work it stands for is only in the day's record.
        failed = Standing.objects.filter(
            task=row.task_id, date=success.date, outcome=Standing.Outcome.FAILED
        )
        is_rerun = bool(success.purpose) or success.pk == row.execution_id
        return is_rerun and not failed.filter(finished_at__gte=row.since).exists()
    if success.pk < (row.execution_id or 0):
        return False
    if row.work_key == success.work_key:
        return True
    is_file = row.work_key.startswith(Variant.FILE)
    return _stands_for_its_date(success) and row.target == success.target and not is_file


def _stands_for_its_date(success: Execution) -> bool:
    """A launch for another date of a task that has no due times of its own to tell apart.

    One that starts when ready has one piece of work a date, however that is launched.
    """
    if success.task.start_when_ready:
        return success.has_succeeded
    is_for_date = success.trigger == Trigger.MANUAL and success.purpose and not success.origin_id
    return bool(is_for_date) and success.task.launch == Task.Launch.MANUAL


def _comes_after(success: Execution, row: Attention) -> bool:
    return row.target == success.target and (row.due_at is None or row.due_at <= success.due_at)


def _marked_done_with(success: Execution, row: Attention) -> list[Attention]:
    """The rows of the members of a group that a Resume has taken as done, and so did not run."""
    if "own" not in success.resume_plan or not success.task.is_group:
        return []
    below = f"{row.lineage}{row.execution_id}/"
    return list(Attention.objects.filter(date=row.date, lineage__startswith=below))


def _dates_missed(skip: Execution) -> list[date]:
    """The dates that a skip covers. For one that has grown, only those of its new due times."""
    if skip.task.business_days.date_of(skip.last_due_at or skip.due_at) <= skip.date:
        return [skip.date]
    written = Standing.objects.filter(
        task=skip.task_id,
        date__gte=skip.date,
        execution_id=skip.pk,
        finished_at=skip.finished_at or skip.due_at,
    )
    return sorted(written.values_list("date", flat=True)) or [skip.date]
