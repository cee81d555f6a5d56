"""Builds large SQLite stores in seconds, by copying rows that Dueline itself wrote."""

import math
from contextlib import contextmanager

from django.db import connection, transaction
from django.db.models import DateTimeField

from tasks.models import Execution, Schedule, Tally, Task, TaskState
from tests.benchmarks import jobs
from tests.benchmarks.inside.dueline_tasks import store

#: The most tasks that are made one by one, each with a time of day of its own.
ORIGINALS = 1000
HISTORY_SECONDS = 10 * 24 * 3600
#: One task in this many always fails.
FAILING = 50


def add_tasks(count):
    """To an empty store. They get the ids from 1 to `count`."""
    originals = math.gcd(count, ORIGINALS)
    store(jobs.dormant(originals))
    copies, its_task = count // originals - 1, f"task_id + n * {originals}"
    with _in_bulk() as cursor:
        _copy(cursor, Task, copies, id=f"id + n * {originals}", name="name || '-' || n")
        _copy(cursor, Schedule, copies, task_id=its_task)
        _copy(cursor, TaskState, copies, task_id=its_task)
    assert Task.objects.count() == Task.objects.latest("pk").pk == count


def add_history(each):
    """Spread copies of the one execution over all tasks and the last days."""
    original, tasks = Execution.objects.get(), Task.objects.count()
    total = tasks * each
    ago = f"'-' || (({total} - n) * {HISTORY_SECONDS} / {total}) || ' seconds'"
    moments = {
        field.column: f"strftime('%Y-%m-%d %H:%M:%f', {field.column}, {ago})"
        for field in Execution._meta.concrete_fields
        if isinstance(field, DateTimeField)
    }
    task_id = f"((n - 1) % {tasks} + 1)"
    status = f"IIF({task_id} % {FAILING}, 'ok', 'error')"
    outcome = {"status": status, "own_status": status, "exit_code": f"{status} = 'error'"}
    launch = {"task_id": task_id, "launch_key": "printf('old:%09d', n)", "trigger": "'schedule'"}
    with _in_bulk() as cursor:
        _copy(cursor, Execution, total, **launch, **outcome, **moments)
        Execution.objects.filter(pk=original.pk).delete()
        Tally.objects.all().delete()
        cursor.execute(
            f"""INSERT INTO tasks_tally (task_id, day, status, count, seconds, longest_seconds)
            SELECT task_id, date(finished_at), status, count(*), count(*) * {original.seconds},
                {original.seconds}
            FROM tasks_execution NOT INDEXED GROUP BY 1, 2, 3"""
        )
        cursor.execute(
            f"""UPDATE tasks_taskstate SET last_status = e.status, last_ended_at = e.finished_at,
                last_execution_id = e.id, average_seconds = {original.seconds},
                succeeded_at = IIF(e.exit_code, NULL, e.finished_at),
                failure_streak = IIF(e.exit_code, {each}, 0),
                attention = IIF(e.exit_code, 'failing', ''),
                attention_at = IIF(e.exit_code, e.finished_at, NULL),
                attention_execution_id = IIF(e.exit_code, e.id, NULL)
            FROM tasks_execution AS e
            WHERE e.task_id = tasks_taskstate.task_id AND e.id > {original.pk + total - tasks}"""
        )
    assert Execution.objects.count() == total


def ask_for_pruning():
    """Returns how many executions there are."""
    TaskState.objects.update(needs_pruning=True)
    return executions_of_stored_tasks()


def executions_of_stored_tasks():
    return Execution.objects.filter(task__in=Task.objects.filter(name__startswith="stored")).count()


@contextmanager
def _in_bulk():
    with connection.cursor() as cursor:
        for pragma in ("synchronous = OFF", "cache_size = -1000000", "foreign_keys = OFF"):
            cursor.execute(f"PRAGMA {pragma}")
        with transaction.atomic():
            yield cursor
    # The next connection has Dueline's own options again.
    connection.close()


def _copy(cursor, model, copies, **changed):
    """Copy every row. `changed` has SQL by column, in which `n` numbers the copies from 1."""
    meta = model._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    cells = {field.column: f'"{field.column}"' for field in fields} | changed
    columns = ", ".join(f'"{column}"' for column in cells)
    cursor.execute(
        f"""WITH RECURSIVE copies (n) AS
            (SELECT 1 WHERE {copies} UNION ALL SELECT n + 1 FROM copies WHERE n < {copies})
        INSERT INTO {meta.db_table} ({columns})
        SELECT {", ".join(cells.values())} FROM copies CROSS JOIN {meta.db_table}"""
    )
