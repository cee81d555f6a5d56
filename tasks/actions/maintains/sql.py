"""Running an SQL maintain. This runs in a child process, which a timeout or Stop ends."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from django.core.exceptions import ValidationError

from dueline import Context, Failure, Outcome
from dueline.maintains import MAX_RESULT_BYTES
from tasks.actions.maintains.cells import cell
from tasks.actions.maintains.rows import Rows, StatementFailed
from tasks.actions.maintains.statements import parse
from tasks.actions.maintains.transactions import transaction_on

_OWN_DATABASE = (
    "(It ran on Dueline's own database. DUELINE_DATASOURCE_DEFAULT names another, as does a"
    " database server for the task.)"
)


def run_sql(
    context: Context,
    sql: str,
    read_only: bool,
    escape_formulas: bool = True,
    outputs: Sequence[str] = (),
    atomic: bool = True,
) -> Outcome:
    try:
        statements = parse(sql, context.connection.vendor == "mysql")
    except ValidationError as error:
        raise Failure(" ".join(error.messages)) from None
    for number, statement in enumerate(statements, start=1):
        if missing := [name for name in statement.names if name not in context.parameters]:
            raise Failure(f"The maintain needs a value for its parameter {missing[0]}.")
        if read_only and not statement.is_query:
            raise Failure(
                f"Statement {number} is not a query, and Dueline's own database is read-only."
            )
    outcome = Outcome()
    step = f"Connecting to the datasource {context.database}"
    try:
        with transaction_on(context.connection, read_only, statements, atomic) as execute:
            for number, statement in enumerate(statements, start=1):
                step = f"Statement {number}"
                rows = execute(statement, {key: context.parameters[key] for key in statement.names})
                if rows.columns and number == len(statements):
                    text, count = _as_csv(_noting(rows, outputs, context), escape_formulas)
                    outcome = Outcome(detail=_counted(count), result=text, result_format="csv")
                else:
                    count = sum(1 for _ in rows.rows) if rows.columns else rows.changed
                print(f"{step}: {_counted(count) if count >= 0 else 'done'}")
            step = "The commit"
    except StatementFailed as error:
        undone = _what_stays(error, atomic, number) if step.startswith("Statement") else ""
        where = f" {_OWN_DATABASE}" if read_only else ""
        raise Failure(f"{step} failed{undone}: {error}{where}") from None
    return outcome


def _what_stays(failure: StatementFailed, atomic: bool, number: int) -> str:
    if not atomic:
        return ", and those before it stay done" if number > 1 else ""
    if failure.kept:
        return f", and not all was rolled back, since {failure.kept}"
    return ", and all were rolled back"


def _noting(rows: Rows, outputs: Sequence[str], context: Context) -> Rows:
    """The same rows. As they are read, each column that is named as an output sets it."""
    columns = {name: rows.columns.index(name) for name in outputs if name in rows.columns}
    for name in columns:
        context.set_output(name, "")

    def noted() -> Iterator[Sequence[Any]]:
        for row in rows.rows:
            for name, index in columns.items():
                context.set_output(name, cell(row[index], escape_formulas=False))
            yield row

    return replace(rows, rows=noted()) if columns else rows


def _as_csv(rows: Rows, escape_formulas: bool) -> tuple[str, int]:
    lines, size = [], 0
    for line in _lines(rows, escape_formulas):
        size += len(line.encode())
        if size > MAX_RESULT_BYTES:
            raise StatementFailed(f"its rows take more than {MAX_RESULT_BYTES // 2**20} MB as CSV.")
        lines.append(line)
    return "".join(lines), len(lines) - 1


def _lines(rows: Rows, escape_formulas: bool) -> Iterator[str]:
    line = io.StringIO()
    writer = csv.writer(line)
    for part in ([rows.columns], rows.rows):
        for row in part:
            writer.writerow(cell(value, escape_formulas) for value in row)
            yield line.getvalue()
            line.seek(0)
            line.truncate()


def _counted(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
