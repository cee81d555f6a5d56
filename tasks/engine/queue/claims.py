"""The claim: queued becomes running, and its attempt a row, committed before anything starts."""

import secrets
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime
from functools import cache
from typing import Any, cast

from django.db.models.expressions import RawSQL

from tasks.db import statements
from tasks.db.lock import holds_lock, is_postgresql, side_transaction
from tasks.db.row_reader import Reader
from tasks.engine.queue.admission import closed_by_the_clock
from tasks.engine.queue.routes import Route
from tasks.liveness import live_workers
from tasks.models import Execution, Worker

#: It begins with the condition of the index `claimable`. SQLite needs that word for word.
_CLAIMABLE = """
    FROM tasks_execution
    WHERE status = 'queued' AND admitted AND NOT (blocked_by = 'ping' AND blocked_by IS NOT NULL)
      AND (not_before IS NULL OR not_before <= %(now)s)
      AND (parent_id IS NOT NULL OR attempt > 0 OR NOT (SELECT standby FROM tasks_systemsettings))
      AND {gates_are_open}
"""
_CHOOSE = """
    SELECT id {claimable} AND {which}
      AND (SELECT state FROM tasks_worker WHERE id = %(worker)s) = 'running'
    ORDER BY rank, id LIMIT %(most)s
"""
_START = """
    UPDATE tasks_execution SET
        status = 'running', attempt = attempt + 1, worker_id = %(worker)s, worker_name = %(name)s,
        started_at = COALESCE(started_at, %(now)s), attempt_started_at = %(now)s,
        not_before = NULL, phase = '', detail = '', detail_codes = NULL, exit_code = NULL,
        blocked_by = NULL, blocked_since = NULL,
        revision = (SELECT revision FROM tasks_task WHERE id = task_id)
"""
#: `_claim` makes the same handle, to save reading it back.
_INSERT_ATTEMPTS = """
    INSERT INTO tasks_attempt (
        execution_id, number, worker_id, worker_name, started_at,
        status, phase, detail, output_offset, handle, deadline_at)
    SELECT id, attempt, worker_id, worker_name, attempt_started_at,
        'running', '', '', 0, %(token)s || '-' || id, {deadline}
"""
#: In seconds; NULL if there is none.
_TIMEOUT = """NULLIF(COALESCE(
    (SELECT timeout FROM tasks_task WHERE id = task_id), (SELECT timeout FROM tasks_systemsettings)
), 0)"""
_NEEDED = """task attempt rank due_at business_date file given secret_values resume_plan revision
    item taken_outputs is_needed is_forced lineage found_file"""


def open_routes(worker: Worker, now: datetime) -> list[str]:
    """The routes of claimable executions that are this worker's to take."""
    found = statements.run(f"SELECT DISTINCT route {_claimable()}", _values(now))
    routes = [route for (route,) in found]
    live = live_workers() if any(routes) else []
    return [text for text in routes if not text or worker in Route.parse(text).takers(live, now)]


def claim(worker: Worker, most: int, routes: Sequence[str], now: datetime) -> list[Execution]:
    """Claim up to `most` executions, most urgent first, with only the fields needed to run them."""
    return _claim(worker, most, now, *_on_routes(routes))


def claim_attempt(
    worker: Worker, execution_id: int, attempt: int, now: datetime
) -> list[Execution]:
    """Claim one given attempt, unless it has been claimed already or is no longer wanted."""
    values = {"id": execution_id, "before": attempt - 1}
    return _claim(worker, 1, now, "id = %(id)s AND attempt = %(before)s", values)


def next_in_line(most: int, routes: Sequence[str], now: datetime) -> list[tuple[int, int, int]]:
    """The id, task and attempts so far of what would be claimed next."""
    which, values = _on_routes(routes)
    return statements.run(
        f"SELECT id, task_id, attempt {_claimable()} AND {which} ORDER BY rank, id LIMIT %(most)s",
        _values(now) | values | {"most": most},
    )


def _on_routes(routes: Sequence[str]) -> tuple[str, dict[str, Any]]:
    values: dict[str, Any] = {f"route{index}": route for index, route in enumerate(routes)}
    return f"route IN ({', '.join(f'%({name})s' for name in values)})", values


@cache
def _claimable() -> str:
    return _CLAIMABLE.format(gates_are_open=_gates_are_open()[0])


def _values(now: datetime) -> dict[str, Any]:
    constants = _gates_are_open()[1]
    return constants | {"now": statements.adapt_moment(now)}


@cache
def _gates_are_open() -> tuple[str, dict[str, Any]]:
    """The timed gates' condition as SQL that takes `now`, and its other values by name."""
    stand_in = object()
    now = cast(datetime, RawSQL("%s", [stand_in]))
    query = Execution.objects.filter(~closed_by_the_clock(now, now)).query
    sql, values = query.get_compiler("default").compile(query.where)
    names = ["now" if value is stand_in else f"gate{at}" for at, value in enumerate(values)]
    constants = {name: value for name, value in zip(names, values, strict=True) if name != "now"}
    return sql.replace("%%", "%%%%") % tuple(f"%({name})s" for name in names), constants


def _claim(
    worker: Worker, most: int, now: datetime, which: str, values: dict[str, Any]
) -> list[Execution]:
    reader, columns = _reader()
    choose = _CHOOSE.format(claimable=_claimable(), which=which)
    # The token is new for each claim, since a claim that is taken back leaves its number free.
    token = f"{worker.token}-{secrets.token_hex(6)}"
    owner = {"worker": worker.pk, "name": worker.name, "token": token}
    values = values | _values(now) | owner | {"most": most}
    claimed = (_on_postgresql if is_postgresql() else _on_sqlite)(choose, columns, values)
    executions = reader.read(claimed)
    for execution in executions:
        execution.handle = f"{token}-{execution.pk}"
    return sorted(executions, key=lambda execution: (execution.rank, execution.pk))


def _on_postgresql(choose: str, columns: str, values: dict[str, Any]) -> list[Any]:
    deadline = f"attempt_started_at + {_TIMEOUT} * interval '1 second'"
    return statements.run(
        f"""WITH chosen AS MATERIALIZED ({choose} FOR UPDATE SKIP LOCKED),
            started AS ({_START} WHERE id IN (SELECT id FROM chosen) RETURNING *),
            attempts AS ({_INSERT_ATTEMPTS.format(deadline=deadline)} FROM started)
        SELECT {columns} FROM started""",
        values,
    )


def _on_sqlite(choose: str, columns: str, values: dict[str, Any]) -> list[Any]:
    """SQLite cannot write two tables in one statement, so this takes a transaction."""
    deadline = f"datetime(attempt_started_at, {_TIMEOUT} || ' seconds')"
    with nullcontext() if holds_lock() else side_transaction():
        if not (ids := [pk for (pk,) in statements.run(choose, values)]):
            return []
        # Pass the ids as one value, so that the SQL stays the same and is not compiled again.
        values = values | {"ids": str(ids)}
        chosen = "WHERE id IN (SELECT value FROM json_each(%(ids)s))"
        statements.run(f"{_START} {chosen}", values)
        insert = _INSERT_ATTEMPTS.format(deadline=deadline)
        statements.run(f"{insert} FROM tasks_execution {chosen}", values)
        return statements.run(f"SELECT {columns} FROM tasks_execution {chosen}", values)


@cache
def _reader() -> tuple[Reader, str]:
    """What makes executions of a claim's rows, and the columns that it expects."""
    reader = Reader(Execution.objects.only(*_NEEDED.split()))
    return reader, ", ".join(column.target.column for column in reader.columns)
