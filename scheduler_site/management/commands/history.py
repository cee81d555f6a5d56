import csv
import json
from typing import Any

from django.core.management import CommandParser

from calendars.zones import format_moment, parse_date
from scheduler_site.history import history_rows, is_backfill, on_date
from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand
from scheduler_site.management.tables import table
from tasks.engine.queries import waits_for
from tasks.models import Execution, Task


class Command(DuelineCommand):
    help = "List executions, newest first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("task", metavar="TASK", nargs="?", type=arguments.typed)
        parser.add_argument("--date", type=arguments.typed, help="Only this business date.")
        parser.add_argument(
            "--parent",
            metavar="ID",
            type=arguments.positive,
            help="The steps of this execution, or the items of its for_each.",
        )
        arguments.add_tag(parser)
        formats = parser.add_mutually_exclusive_group()
        formats.add_argument("--json", action="store_true")
        formats.add_argument("--csv", action="store_true")
        parser.add_argument("--limit", metavar="N", type=arguments.positive, default=100)

    def handle(self, *_: Any, **options: Any) -> None:
        executions = _chosen(options)
        if options["json"]:
            self.stdout.write(json.dumps(history_rows(executions), indent=2))
        elif not executions:
            is_narrowed = options["date"] or options["parent"] or options["tag"]
            self.stderr.write("None matches." if is_narrowed else "There are no executions yet.")
        elif options["csv"]:
            rows = history_rows(executions)
            writer = csv.writer(self.stdout, lineterminator="\n")
            writer.writerows([list(rows[0]), *(map(_csv_cell, row.values()) for row in rows)])
        else:
            waits = waits_for(executions)
            headings = ["ID", "TASK", "STATUS", "DATE", "DUE", "TOOK", "DETAIL"]
            cells = (_cells(each, waits.get(each.pk, "")) for each in executions)
            self.stdout.write(table(headings, cells))


def _chosen(options: dict[str, Any]) -> list[Execution]:
    large = ("given", "secret_values", "steps", "resume_plan", "outputs", "taken_outputs")
    executions = Execution.objects.defer(*large)
    if options["task"]:
        executions = executions.filter(task=arguments.task_named(options["task"]))
    if options["tag"]:
        executions = executions.filter(task__in=Task.objects.tagged(options["tag"]).values("pk"))
    if options["date"] is not None:
        executions = executions.filter(on_date(parse_date(options["date"])))
    if options["parent"]:
        executions = executions.filter(parent=arguments.execution_numbered(options["parent"]))
    else:
        executions = executions.without_items()
    return list(executions.select_related("task").order_by("-pk")[: options["limit"]])


def _csv_cell(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | bool) else value


def _cells(execution: Execution, wait: str) -> list[object]:
    status, seconds = execution.status, execution.seconds
    if execution.reason or execution.blocked_by:
        status += f" ({execution.reason or execution.blocked_by})"
    if execution.set_ok_by:
        status += " (set to OK)"
    if execution.skip_count > 1:
        status += f" {execution.skip_count:,}{'+' * execution.skip_count_is_partial} times"
    took = "" if seconds is None else f"{seconds:.1f} s"
    due = format_moment(execution.due_at, execution.task.zone)
    name = execution.task.name + ("" if execution.item is None else f" [{execution.item[:60]}]")
    day = f"{execution.date}{' (backfill)' * is_backfill(execution)}"
    detail = f"{execution.detail[:200]} {wait}".strip()
    return [execution.pk, name, status, day, due, took, detail]
