"""What is stored so that an attempt's work can outlive its worker, and the change of its owner.

An attempt has one owner at a time. Its execution and its own row both name that worker, and both
change under the engine's lock, so two workers that want one attempt cannot both get it.
"""

from collections.abc import Collection, Mapping, Sequence

from django.db.models import Count, QuerySet
from django.utils import timezone

from tasks.db.lock import engine_transaction, side_transaction
from tasks.db.prepared import prepared
from tasks.details import Detail, wordings
from tasks.engine.controls import edits
from tasks.engine.lifecycle import propagation, transitions
from tasks.engine.lifecycle.outcomes import MAX_REPEATS
from tasks.engine.queue import journal
from tasks.engine.queue.routes import Route
from tasks.models import Attempt, Execution, ExecutionEvent, OutputChunk, Status, Task, Worker
from tasks.runtime.results import Result
from tasks.runtime.spec import ClaimedAttempt
from tasks.wakeup import wake_workers

#: For a task without conditions. Nothing of it has run, so its workers hardly died of it.
MAX_REQUEUES = 10


def note_start(
    attempt: ClaimedAttempt, worker_id: int, place: str | None, memo: str, remark: str
) -> bool:
    """Commit where the work is about to start. False if the attempt is no longer this worker's.

    Recovery reads the note with the same execution locked. So work without a note has not begun,
    and once recovery has acted on that, it never will.
    """
    with side_transaction():
        running = Execution.objects.filter(pk=attempt.pk, status=Status.RUNNING)
        if not running.select_for_update().values_list("pk").first():
            return False
        if not _unfinished(attempt, worker_id).update(place=place, memo=memo):
            return False
        ExecutionEvent.objects.bulk_create(
            ExecutionEvent(execution_id=attempt.pk, at=timezone.now(), code=code, values=values)
            for code, values in Detail.of(remark).sentences
        )
        return True


def note_out_of_reach(attempt: ClaimedAttempt, worker_id: int, cause: str) -> None:
    """Say why the work's server cannot be reached, or with no cause that it can again."""
    with side_transaction():
        _unfinished(attempt, worker_id).update(detail=cause)


def still_owned(worker_id: int, attempts: Collection[ClaimedAttempt]) -> set[str]:
    """The handles of those attempts that no other worker has adopted or queued again."""
    rows = Attempt.objects.filter(execution__in=[each.pk for each in attempts], worker_id=worker_id)
    return set(filter(None, rows.values_list("handle", flat=True)))


def may_follow(worker: Worker, execution: Execution) -> bool:
    """Whether the task lets this worker adopt work on a server. Its start delay is for starts."""
    return bool(Route.parse(execution.route).permitted([worker]))


def hand_over(attempts: Sequence[Attempt], worker: Worker) -> None:
    """Make the worker their owner. Call this in the transaction that found their owners gone."""
    now = timezone.now()
    for attempt in attempts:
        latest = Execution.objects.filter(pk=attempt.execution_id, attempt=attempt.number)
        latest.filter(worker_id=attempt.worker_id).update(worker_id=worker.pk)
        Attempt.objects.filter(pk=attempt.pk).update(worker_id=worker.pk, adopted_at=now)


def note_followed(attempts: Sequence[Attempt], worker: Worker) -> None:
    """Tell the readers of these executions that the worker has found their work, and follows it."""
    with engine_transaction():
        numbers = {(attempt.execution_id, attempt.number) for attempt in attempts}
        rows = propagation.locked().filter(
            pk__in=[pk for pk, _ in numbers], status=Status.RUNNING, worker_id=worker.pk
        )
        executions = [row for row in rows if (row.pk, row.attempt) in numbers]
        for execution in executions:
            journal.note_event(execution, wordings.ADOPTED(worker=worker.name), timezone.now())
        journal.save(executions)
        Execution.objects.filter(pk__in=[row.pk for row in executions]).update(
            worker_name=worker.name
        )


def await_results(attempts: Sequence[Attempt]) -> None:
    """These attempts were lost with their host, whose keeper may yet have their results."""
    Attempt.objects.filter(pk__in=[each.pk for each in attempts]).update(place=Attempt.Place.KEEPER)


def sift(results: Sequence[Result]) -> Sequence[Result]:
    """Returns the results that end their attempts. Call this under the engine's lock.

    A claim that is queued again leaves its number to the next. A worker that was frozen can hold
    both claims at once, and only the handle tells their results apart.
    """
    if not (marked := [each for each in results if each.handle]):
        return results
    handles = {"", *_handles_of([each.execution_id for each in marked])}
    results = [each for each in results if each.handle in handles]
    unstarted = {each.execution_id: each for each in results if each.never_started}
    queued = _queue_again(unstarted) if unstarted else ()
    return [each for each in results if not (each.never_started and each.execution_id in queued)]


@prepared
def _handles_of(execution_ids: Collection[int]) -> QuerySet[Attempt, str | None]:
    return Attempt.objects.filter(execution__in=execution_ids).values_list("handle", flat=True)


def _queue_again(unstarted: Mapping[int, Result]) -> set[int]:
    """Take back claims whose work never started, with no retry spent. Returns the executions' ids.

    The conditions are checked again, so what they printed goes. One of them may be what kills the
    worker, so this is done only so often. After that the result stands, which is `lost`.
    """
    now = timezone.now()
    earlier = ExecutionEvent.objects.filter(execution__in=unstarted, code=wordings.REQUEUED.code)
    counts = dict(earlier.values_list("execution").annotate(Count("pk")).order_by())
    executions = [
        row
        for row in propagation.locked().filter(pk__in=unstarted, status=Status.RUNNING)
        if (row.attempt, row.worker_id) == (unstarted[row.pk].attempt, unstarted[row.pk].worker_id)
        and counts.get(row.pk, 0) < _most_requeues(row.task)
    ]
    for execution in executions:
        OutputChunk.objects.filter(execution=execution, attempt=execution.attempt).delete()
        journal.note_event(execution, wordings.REQUEUED(worker=execution.worker_name), now)
    journal.save(executions)
    transitions.unclaim(executions, now)
    # An edit since the claim has left these executions alone, because they were running.
    edits.follow_in_queue({row.task_id: row.task for row in executions}, now)
    wake_workers()
    return {row.pk for row in executions}


def _most_requeues(task: Task) -> int:
    return MAX_REPEATS if task.preconditions or task.only_if else MAX_REQUEUES


def _unfinished(attempt: ClaimedAttempt, worker_id: int) -> QuerySet[Attempt]:
    return Attempt.objects.filter(
        execution=attempt.pk, handle=attempt.handle, worker_id=worker_id, finished_at=None
    )
