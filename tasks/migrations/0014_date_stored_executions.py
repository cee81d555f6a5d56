"""Dates the stored executions, and builds the day's record from them.

A worker of 0.1.0 may be running, so this goes in batches under the engine's lock. Each step can be
repeated, in case it is interrupted. Every day still starts at midnight here.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, partial
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import migrations
from django.db.models import Count, Max
from django.utils import timezone

from calendars.business_days import BusinessDays
from calendars.clock import TICK
from calendars.days import days_of
from calendars.timetable import Timetable
from tasks.db.lock import engine_transaction

#: For a task's id: its business days, and the timetable of each of its schedules.
_Timetables = Callable[[int], tuple[BusinessDays, dict[Any, Timetable]]]

_BATCH = 10_000
_DAYS_KEPT = 400
_MERGED = ("holiday", "missed", "overlap", "paused", "inactive")
_IS_SPAN = f""""trigger" = 'schedule' AND reason IN {_MERGED}"""

_DIALECTS = {
    "sqlite": {
        "date": "date(substr({moment}, 1, 19), ({offset}) || ' seconds')",
        "seconds": "strftime('%s', substr(due_at, 1, 19))",
        "fraction": "substr(due_at || '.000000', 21, 6)",
        "digest": "SHA256(file)",
        "utc": "",
    },
    "postgresql": {
        "date": "(({moment} AT TIME ZONE 'UTC') + ({offset}) * interval '1 second')::date",
        "seconds": "floor(extract(epoch FROM due_at))::bigint",
        "fraction": "to_char(due_at, 'US')",
        "digest": "encode(sha256(convert_to(file, 'UTF8')), 'hex')",
        "utc": "+00",
    },
}

# A schedule's due times are whole seconds, so any other repeats a launch by hand. A step whose root
# is gone is treated as a root.
_DATE_ROOTS = """
    UPDATE tasks_execution AS e SET
        business_date = {due_date},
        variant = CASE
            WHEN file <> '' THEN 'file'
            WHEN "trigger" = 'file' THEN 'check'
            WHEN "trigger" IN ('manual', 'resume')
                AND (due_at >= created_at OR {fraction} <> '000000') THEN 'hand'
            ELSE variant END,
        purpose = CASE
            WHEN "trigger" = 'backfill' THEN 'backfill'
            WHEN "trigger" = 'resume' OR "trigger" = 'manual' AND due_at < created_at THEN 'repair'
            END
    WHERE {batch} AND business_date IS NULL AND (root_id IS NULL
        OR (SELECT root.id FROM tasks_execution AS root WHERE root.id = e.root_id) IS NULL)
"""
_DATE_STEPS = """
    UPDATE tasks_execution AS e SET (business_date, variant, purpose) = (
        SELECT business_date, variant, purpose FROM tasks_execution AS root
        WHERE root.id = e.root_id)
    WHERE {batch} AND business_date IS NULL
"""
# The key is `Execution.work_key`. The latest execution comes first, and so keeps its row.
_RECORD = """
    INSERT INTO tasks_standing (
        task_id, "date", "key", due_at, last_due_at, "count", outcome, execution_id,
        variant, target, purpose, status, reason, started_at, finished_at)
    SELECT task_id, business_date,
        CASE
            WHEN {is_span} THEN 'span ' || id
            WHEN variant = 'check' THEN 'check'
            WHEN file <> '' THEN 'file ' || substr({digest}, 1, 24) || ' ' || target
            ELSE COALESCE(variant, '') || ' ' || {seconds} || '.' || {fraction} || ' ' || target
            END,
        due_at,
        CASE WHEN {is_span} THEN COALESCE(last_due_at, due_at) END,
        CASE WHEN {is_span} THEN skip_count ELSE 1 END,
        CASE
            WHEN status IN ('error', 'timeout', 'lost') OR failed_step <> '' THEN 'failed'
            WHEN status IN ('ok', 'warning') THEN 'succeeded'
            ELSE 'not_run' END,
        id, COALESCE(variant, ''), target, COALESCE(purpose, ''), status, reason,
        started_at, finished_at
    FROM tasks_execution AS e
    WHERE {batch} AND finished_at IS NOT NULL AND NOT ({is_long_span})
    ORDER BY id DESC
    ON CONFLICT DO NOTHING
"""


def date_and_record(apps: Any, schema_editor: Any) -> None:
    connection = schema_editor.connection
    if apps.get_model("tasks", "Task")._base_manager.exists():
        system = apps.get_model("tasks", "SystemSettings").objects
        system.filter(record_began_at=None).update(record_began_at=timezone.now())
    executions = apps.get_model("tasks", "Execution").objects
    if not (last := executions.aggregate(last=Max("pk"))["last"]):
        return
    timetables = cache(partial(_timetables, apps))
    _number_variants(apps, timetables)
    parts = _parts_of_sql(apps, schema_editor)
    batches = list(_batches(executions, last))

    def run(sql: str, batch: str) -> list[tuple[Any, ...]]:
        with connection.cursor() as cursor:
            cursor.execute(sql.format(batch=batch, **parts))
            return list(cursor.fetchall()) if cursor.description else []

    for batch in batches:
        with engine_transaction():
            run(_DATE_ROOTS, batch)
            run(_DATE_STEPS, batch)
    for batch in reversed(batches):
        with engine_transaction():
            run(_RECORD, batch)
        found = run("SELECT id FROM tasks_execution AS e WHERE {batch} AND {is_long_span}", batch)
        for start in range(0, len(found), 500):
            skips = executions.filter(pk__in=[pk for (pk,) in found[start : start + 500]])
            _record_long_spans(apps, skips, timetables)


def _batches(executions: Any, last: int) -> Iterator[str]:
    """Conditions that divide the ids, among which pruning has left gaps of any size."""
    ids, done = executions.order_by("pk").values_list("pk", flat=True), 0
    while done < last:
        until = min([last, *ids.filter(pk__gt=done)[_BATCH - 1 : _BATCH]])
        yield f"e.id > {done} AND e.id <= {until}"
        done = until


def _parts_of_sql(apps: Any, schema_editor: Any) -> dict[str, str]:
    dialect = _DIALECTS[schema_editor.connection.vendor]
    with schema_editor.connection.cursor() as cursor:
        first, last = (
            dialect["date"].format(moment=c, offset=0) for c in ("due_at", "last_due_at")
        )
        cursor.execute(f"SELECT DISTINCT {first}, {last} FROM tasks_execution")
        days = sorted({date.fromisoformat(str(day)) for row in cursor for day in row if day})
    tasks = apps.get_model("tasks", "Task")._base_manager
    names = {"", *tasks.values_list("time_zone", flat=True).distinct()}
    changes = {name: _offset_changes(_zone(name), days) for name in names}

    def date_of(column: str) -> str:
        # The offsets come from Python, since the database may know other zones, or none.
        cases = []
        for name, its_changes in changes.items():
            (_start, earliest), *later = its_changes
            whens = [
                f"WHEN {column} >= '{at:%Y-%m-%d %H:%M:%S}{dialect['utc']}' THEN {seconds}"
                for at, seconds in reversed(later)
            ]
            offset = f"CASE {' '.join(whens)} ELSE {earliest} END" if whens else earliest
            cases.append(f"WHEN {schema_editor.quote_value(name)} THEN {offset}")
        zone = "(SELECT time_zone FROM tasks_task WHERE tasks_task.id = e.task_id)"
        return dialect["date"].format(moment=column, offset=f"CASE {zone} {' '.join(cases)} END")

    last_date = date_of("COALESCE(last_due_at, due_at)")
    return dialect | {
        "due_date": date_of("due_at"),
        "is_span": _IS_SPAN,
        "is_long_span": f"{_IS_SPAN} AND {last_date} <> business_date",
    }


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name or settings.TIME_ZONE)
    except (ValueError, ZoneInfoNotFoundError):
        return ZoneInfo(settings.TIME_ZONE)


def _offset_changes(zone: ZoneInfo, days: list[date]) -> list[tuple[datetime, int]]:
    """Each offset in seconds that the zone has on these days of UTC, and from when."""

    def offset_at(moment: datetime) -> int:
        return int((moment.astimezone(zone).utcoffset() or timedelta()).total_seconds())

    def has_changed(start: datetime, second: int) -> bool:
        return offset_at(start + timedelta(seconds=second)) != offset_at(start)

    changes: list[tuple[datetime, int]] = []
    for day in days:
        # A due time that was typed in may be at the very end of the calendar.
        start = datetime.combine(min(max(day, date(1000, 1, 1)), date(9000, 1, 1)), time.min, UTC)
        if not changes or changes[-1][1] != offset_at(start):
            changes.append((start, offset_at(start)))
        if has_changed(start, 86_399):
            second = bisect_left(range(86_400), True, key=partial(has_changed, start))
            moment = start + timedelta(seconds=second)
            changes.append((moment, offset_at(moment)))
    return changes


def _timetables(apps: Any, task_id: int) -> tuple[BusinessDays, dict[Any, Timetable]]:
    tasks = apps.get_model("tasks", "Task")._base_manager
    task = tasks.only("time_zone", "calendar", "on_closed_day").get(pk=task_id)
    zone, days, tables = _zone(task.time_zone), None, {}
    if (calendar := task.calendar) and calendar.active:
        calendar.opened = dict.fromkeys(map(date.fromisoformat, calendar.open_dates))
        days = days_of(calendar, calendar.dates.values_list("date", "name"))
    for row in task.schedules.filter(problem="").defer("parameters").order_by("position"):
        with suppress(ValidationError):
            tables[row] = Timetable(row.rule, zone, row.anchor, days, task.on_closed_day)
    return BusinessDays(zone), tables


def _number_variants(apps: Any, timetables: _Timetables) -> None:
    """Where schedules share a due time and differ in their values, the later runs are "2", "3"."""
    schedules = apps.get_model("tasks", "Schedule").objects.order_by().values("task")
    executions = apps.get_model("tasks", "Execution").objects
    several = schedules.annotate(count=Count("pk")).filter(count__gt=1)
    for task_id in several.values_list("task", flat=True):
        _dates, tables = timetables(task_id)
        if len({str(sorted(row.parameters.items())) for row in tables}) < 2:
            continue
        roots = executions.filter(task=task_id, root=None, business_date=None)
        for pk, due_at, given in list(roots.values_list("pk", "due_at", "given")):
            runs = []
            for row, table in tables.items():
                due = table.after(due_at - TICK)
                if due and due.at == due_at and due.runs and row.parameters not in runs:
                    runs.append(row.parameters)
            if given in runs[1:]:
                executions.filter(pk=pk).update(variant=str(runs.index(given) + 1))


def _record_long_spans(apps: Any, skips: Any, timetables: _Timetables) -> None:
    """A skip over several dates gets a row for each on which its task was due."""
    standing = apps.get_model("tasks", "Standing")
    rows = []
    for skip in skips.only("task", "reason", "due_at", "last_due_at", "finished_at"):
        dates, tables = timetables(skip.task_id)
        first, last = dates.date_of(skip.due_at), dates.date_of(skip.last_due_at)
        for back in range(min((last - first).days, _DAYS_KEPT) + 1):
            day = last - timedelta(days=back)
            start, end = dates.start_of(day), dates.end_of(day) - TICK
            if first < day < last and tables:
                runs = (table.run_after(start - TICK) for table in tables.values())
                if any(due and due.at <= end for due in runs) == (skip.reason == "holiday"):
                    continue
            rows.append(
                standing(
                    task_id=skip.task_id,
                    date=day,
                    key=f"span {skip.pk}",
                    due_at=max(skip.due_at, start),
                    last_due_at=min(skip.last_due_at, end),
                    outcome="not_run",
                    execution_id=skip.pk,
                    status="skipped",
                    reason=skip.reason,
                    finished_at=skip.finished_at,
                )
            )
    with engine_transaction():
        standing.objects.bulk_create(rows, ignore_conflicts=True)


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("tasks", "0013_awaited_files"), ("calendars", "0002_markets_and_open_dates")]

    operations = [migrations.RunPython(date_and_record, migrations.RunPython.noop)]
