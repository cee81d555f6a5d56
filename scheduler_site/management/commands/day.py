import json
from datetime import datetime
from typing import Any

from django.core.management import CommandParser

from scheduler_site.management import arguments
from scheduler_site.management.base import DuelineCommand
from scheduler_site.management.tables import one_line, table
from tasks.models.status import FAILURES, Status
from tasks.outlook.day import Day, DeadlineState, Row, State, day_for
from tasks.outlook.phrases import about


class Command(DuelineCommand):
    help = "Show a business date: what is done, what holds it up, and its deadlines."

    def add_arguments(self, parser: CommandParser) -> None:
        typed = arguments.typed
        parser.add_argument("--date", type=typed, help="By default, the present business date.")
        parser.add_argument("--project", type=typed, default="")
        parser.add_argument("--tag", type=typed, default="")
        parser.add_argument(
            "--what-if",
            action="append",
            default=[],
            type=typed,
            metavar="TASK=CHANGE",
            help="Such as extract=+40m or extract=fail. It runs and stores nothing.",
        )
        parser.add_argument("--json", action="store_true")

    def handle(self, *_: Any, **options: Any) -> None:
        chosen = {key: options[key] for key in ("project", "tag", "what_if")}
        day = day_for(None, options["date"], **chosen)
        if options["json"]:
            self.stdout.write(json.dumps(day.as_json(), indent=2))
            return
        headings = ["TASK", "STATUS", "START", "END", "DEADLINE", "DETAIL"]
        paragraphs = [
            "\n".join(map(one_line, _head(day))),
            table(headings, (_cells(row, day) for row in day.rows)) if day.rows else "",
            "\n".join(map(one_line, _foot(day))),
        ]
        self.stdout.write("\n\n".join(filter(None, paragraphs)))


def _head(day: Day) -> list[str]:
    lines = [f"{day.date:%a %Y-%m-%d}: {day.verdict}"]
    if day.what_if:
        broken = ", ".join(row.task.name for row in day.would_break)
        effect = f"would break the deadline of {broken}" if broken else "would break no deadline"
        lines.append(f"What if {', '.join(day.what_if)}: that {effect}.")
    return lines


def _foot(day: Day) -> list[str]:
    names = {row.task.pk: row.task.name for row in day.rows}
    path = " > ".join(names[pk] for pk in day.critical_path)
    return [
        *([f"Critical path: {path}"] if path else []),
        *(f"Assumed: {sentence}" for sentence in day.assumptions),
        *(f"Left out: {sentence}" for sentence in day.left_out),
        *(f"Also open: dueline day --date {other}" for other in day.open_dates),
    ]


def _cells(row: Row, day: Day) -> list[object]:
    run = row.run

    def time(real: datetime | None, expected: datetime | None = None) -> str:
        """An expected time has a tilde, and one on another calendar day has its date."""
        if (moment := real or expected) is None:
            return ""
        local = moment.astimezone(row.task.zone)
        text = f"{local:%H:%M}" if local.date() == day.date else f"{local:%m-%d %H:%M}"
        return text if real else f"~{text}"

    status = run.status or ("to come" if row.state == State.COMING else row.state.label.lower())
    deadline = f"{time(row.deadline.at)} {row.deadline.state.label.lower()}" if row.deadline else ""
    times = time(run.started_at, run.expected_start), time(run.finished_at, run.expected_end)
    return [row.task.name, status, *times, deadline, " ".join(_details(row))]


def _details(row: Row) -> list[str]:
    details, deadline = [], row.deadline
    if row.run.reason:
        is_over = row.run.status is not None and row.state != State.WAITING
        details.append(f"{'Skipped' if is_over else 'To be skipped'} as {row.run.reason}.")
    if row.state == State.DONE and row.run.status in (*FAILURES, Status.STOPPED):
        details.append("Set to OK.")
    if row.waits_for:
        details.append(row.waits_for)
    if deadline and deadline.margin is not None and deadline.state != DeadlineState.MET:
        details.append(f"{about(deadline.margin)} {'late' if deadline.margin < 0 else 'to spare'}.")
    if row.run_count > 1:
        failed = f", {row.failure_count} failed" if row.failure_count else ""
        details.append(f"{'At least ' if row.is_thinned else ''}{row.run_count} runs{failed}.")
    return details
