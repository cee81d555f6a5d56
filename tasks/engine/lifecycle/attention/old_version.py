"""Takes over the attention that version 0.1.0 wrote, before the upgrade or while it drains.

That version has one flag for each task, in the columns that now hold the summary.
"""

from collections.abc import Iterable

from django.db import connection
from django.db.models import F, QuerySet

from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.db.prepared import prepared
from tasks.engine.lifecycle.attention import endings
from tasks.engine.lifecycle.attention.board import Board, Kind, summarize
from tasks.models import Attention, Execution, Task, TaskState
from tasks.models.record import WRITTEN_BY_OLD_VERSION


def after_migration(plan: object = None, **_: object) -> None:
    """This is no migration, since it needs the dates and work keys that the models work out."""
    if not plan:
        return
    # Imported here, since every process loads this module and few of them migrate.
    from django.db.migrations.executor import MigrationExecutor

    executor = MigrationExecutor(connection)
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        adopt_all()


def adopt_all() -> None:
    for ids in bulk.batches(_written_by_old_version()):
        with engine_transaction():
            adopt(TaskState.objects.filter(pk__in=ids))


def adopt(states: Iterable[TaskState]) -> set[int]:
    """Make rows of what the old version wrote in these states. Returns the ids of their tasks."""
    old = [state for state in states if state.attention_at != state.summarized_at]
    for some in bulk.batches(old):
        _adopt(some)
    return {state.pk for state in old}


@prepared
def _written_by_old_version() -> QuerySet[TaskState, int]:
    return TaskState.objects.filter(WRITTEN_BY_OLD_VERSION).values_list("pk", flat=True)


def _adopt(states: list[TaskState]) -> None:
    tasks = Task.objects.in_bulk([state.pk for state in states])
    ids = {pk for state in states for pk in (state.attention_execution_id, state.last_execution_id)}
    executions = Execution.objects.select_related("task").in_bulk(ids - {None})
    dates = {row.date for row in executions.values()} | {
        tasks[state.pk].business_days.date_of(state.attention_at)
        for state in states
        if state.attention_at and state.pk in tasks
    }
    board = Board(tasks.keys(), dates)
    for state in states:
        if task := tasks.get(state.pk):
            last = executions.get(state.last_execution_id)
            if last and last.has_succeeded:
                endings.apply(board, last, "", last.finished_at or last.due_at)
            _adopt_flag(board, task, state, executions.get(state.attention_execution_id))
    board.save()
    # A flag that was acknowledged has left its time behind, and there is nothing to summarize.
    unsummarized = TaskState.objects.filter(WRITTEN_BY_OLD_VERSION, pk__in=[s.pk for s in states])
    unsummarized.filter(attention="", summarized_at=None).update(summarized_at=F("attention_at"))
    summarize(list(unsummarized.values_list("pk", flat=True)))


def _adopt_flag(board: Board, task: Task, state: TaskState, execution: Execution | None) -> None:
    kind, at, detail = state.attention, state.attention_at, state.coded_attention
    if not kind or not at:
        return
    # After `pause_after` the one flag stood for the failure too. A pause by hand leaves the id of
    # an acknowledged failure behind.
    is_failure = kind in Attention.FAILURES or state.attention_detail.startswith("It failed ")
    if is_failure and execution and execution.has_failed:
        endings.apply(board, execution, "", at)
        if kind != Kind.PAUSED:
            return
    day = execution.date if execution else task.business_days.date_of(at)
    if kind == Kind.PAUSED:
        board.flag(task.pk, None, kind, detail, None, at)
        return
    others = [] if kind in Attention.FAILURES else board.rows(task.pk, day, kind)
    row = others[0] if others else board.open(task.pk, day, at)
    board.describe(row, kind, detail, execution, at)
    row.execution_id = state.attention_execution_id
