"""Runs a public maintain. That is not an execution, so it triggers no report or dependency."""

import time
import uuid
from dataclasses import replace

from django.conf import settings

from dueline import Context, Failure
from dueline.output import Stream
from reports.audience import Visibility
from reports.delivery import Delivery, Undeliverable
from reports.models import Message
from tasks import plugins
from tasks.actions.maintain import MaintainAction
from tasks.models import SystemSettings, Task
from tasks.models.approval import APPROVAL
from tasks.runtime.keeper.local import LocalHost

TIMEOUT = 300


class _NoOutput:
    def write(self, data: bytes | str, stream: Stream = "stdout") -> None:
        """Discard the output, since there is no execution to store it with."""

    def text(self, stream: Stream | None = None) -> str:
        return ""


def send(delivery: Delivery) -> None:
    _refuse_if_guarded(delivery.message)
    give_up = time.monotonic() + TIMEOUT
    context = replace(_context(delivery), interrupted=lambda: time.monotonic() > give_up)
    with delivery.keeper.guard(uuid.uuid4().hex, repeatable=True) as guard:
        outcome = MaintainAction().run(
            {"name": delivery.message.maintain},
            replace(context, guard=guard, host=LocalHost(guard)),
        )
    if context.interrupted():
        raise Failure(f"The maintain did not end within {TIMEOUT} s.")
    if outcome.status == "error":
        raise Failure(outcome.detail or "The maintain failed.")
    delivery.notes += context.warnings


def _refuse_if_guarded(message: Message) -> None:
    """A report waits for nobody, and so would be a way round the approval."""
    guarded = Task.objects.filter(project=message.task.project_id, gates__has_key=APPROVAL)
    names = (plugins.maintain_named_by(*row) for row in guarded.values_list("type", "config"))
    if message.maintain in names:
        raise Undeliverable(
            "A task of this project needs approval to run this maintain, so no report may run it."
        )


def _context(delivery: Delivery) -> Context:
    message, letter = delivery.message, delivery.letter
    task, execution = message.task, message.execution
    report = letter.values(Visibility()) | {
        "title": letter.title(Visibility()),
        "message": letter.short_text(Visibility()),
    }
    return Context(
        task=letter.facts.task_name,
        project=task.project.name,
        execution=message.execution_id or 0,
        attempt=message.tries,
        due_at=(execution.due_at if execution else message.created_at).astimezone(task.zone),
        business_date=message.date,
        file=(execution and execution.file) or None,
        user=task.run_as or SystemSettings.load().run_as,
        # The report's values are parameters too, which is how SQL gets them. The parameter that
        # picks the task's datasource is left out, since it is not meant for the report.
        parameters={
            name: value
            for name, value in report.items()
            if name != settings.DUELINE_DATABASE_PARAMETER
        },
        report=report,
        output=_NoOutput(),
    )
