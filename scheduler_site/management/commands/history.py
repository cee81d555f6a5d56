import json
from typing import Any

from django.core.management import CommandParser

from calendars.zones import format_moment
from scheduler_site.history import history_row
from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand
from scheduler_site.management.tables import table
from tasks.models import Execution


class Command(DuelineCommand):
    help = "List executions, newest first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("task", metavar="TASK", nargs="?", type=arguments.typed)
        parser.add_argument("--json", action="store_true")
        parser.add_argument("--limit", metavar="N", type=arguments.positive, default=100)

    def handle(self, *_: Any, **options: Any) -> None:
        executions = Execution.objects.defer("given", "secret_values", "steps", "resume_plan")
        if options["task"]:
            executions = executions.filter(task=arguments.task_named(options["task"]))
        executions = executions.select_related("task").order_by("-pk")[: options["limit"]]
        if options["json"]:
            self.stdout.write(json.dumps([history_row(each) for each in executions], indent=2))
        elif executions:
            headings = ["ID", "TASK", "STATUS", "DUE", "TOOK", "DETAIL"]
            self.stdout.write(table(headings, map(_cells, executions)))
        else:
            self.stderr.write("There are no executions yet.")


def _cells(execution: Execution) -> list[object]:
    status, seconds = execution.status, execution.seconds
    if execution.reason:
        status += f" ({execution.reason})"
    if execution.skip_count > 1:
        status += f" {execution.skip_count:,}{'+' * execution.skip_count_is_partial} times"
    took = "" if seconds is None else f"{seconds:.1f} s"
    due = format_moment(execution.due_at, execution.task.zone)
    return [execution.pk, execution.task.name, status, due, took, execution.detail[:200]]
