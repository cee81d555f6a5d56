"""Turns the engine's signals into outbox messages, inside the engine's transaction.

A status and its reports are therefore saved together. `reports/apps.py` connects the receivers, and
`outbox.py` sends the messages later. The number of queries does not depend on the size of a batch.
"""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Q, QuerySet

from reports.facts import Facts, command_of
from reports.models import Event, Message, Report
from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.masking import storable
from tasks.models import Execution, Task
from tasks.models.status import FAILURES, MISSES
from tasks.signals import Ending

logger = logging.getLogger(__name__)

#: A report's type and destination, its addresses and its users' ids.
_Recipients = tuple[str, str, set[str], set[int]]


@dataclass(frozen=True)
class _Occasion:
    """An ending or a lateness that may send reports."""

    task: Task
    #: A report that lists several of these events is sent once, for the first of them.
    events: Sequence[str]
    detail: str
    execution_id: int | None
    ending: Ending | None = None

    def event_for(self, when: Collection[str], from_failure: int) -> str | None:
        """The event for which a report with these settings is sent, or None if it is not sent."""
        if all(status in when for status in FAILURES):
            when = [*when, Event.FAILED]
        events = [event for event in self.events if event in when]
        if ending := self.ending:
            # A failure that pauses the task is reported even before `from_failure` is reached,
            # since no further failure would follow.
            if 0 < ending.failure_streak < from_failure and not ending.paused_task:
                return None
            if from_failure > 1 and ending.previous_streak < from_failure:
                events = [event for event in events if event != Event.RECOVERED]
        return events[0] if events else None


def report_endings(endings: Sequence[Ending], **_: Any) -> None:
    _put_in_outbox(
        [
            _Occasion(
                ending.execution.task,
                list(_events_of(ending)),
                ending.execution.detail,
                ending.execution.pk,
                ending,
            )
            for ending in endings
        ]
    )


def report_lateness(task: Task, detail: str, execution: Execution | None, **_: Any) -> None:
    _put_in_outbox([_Occasion(task, [Event.LATE], detail, execution.pk if execution else None)])


def _events_of(ending: Ending) -> Iterator[str]:
    if ending.recovered:
        yield Event.RECOVERED
    if ending.execution.reason in MISSES:
        yield Event.MISSED
    yield ending.execution.status
    if ending.execution.output_bytes:
        yield Event.OUTPUT
    if ending.execution.has_failed:
        yield Event.FAILED


def _put_in_outbox(occasions: Sequence[_Occasion]) -> None:
    matches = list(_match(occasions))
    if not matches:
        return
    try:
        with transaction.atomic():
            Message.objects.bulk_create(_messages(matches))
    except (OperationalError, InterfaceError):
        # The whole transaction is lost. Raise, so that status and reports are written again.
        raise
    except Exception:
        logger.exception("%d reports could not be put in the outbox", len(matches))


def _match(occasions: Sequence[_Occasion]) -> Iterator[tuple[_Occasion, int, str]]:
    """Each occasion with the id of a report that it sends, and the event that sends it."""
    own: dict[int, list[list[Any]]] = defaultdict(list)
    defaults: dict[int, list[list[Any]]] = defaultdict(list)
    tasks = {occasion.task.pk: occasion.task.project_id for occasion in occasions}
    for task_id, project_id, *rule in _rules(tasks, set(tasks.values())):
        (own[task_id] if task_id else defaults[project_id]).append(rule)
    for occasion in occasions:
        for pk, when, from_failure in own[occasion.task.pk] or defaults[occasion.task.project_id]:
            if event := occasion.event_for(when, from_failure):
                yield occasion, pk, event


@prepared
def _rules(
    task_ids: Collection[int], project_ids: Collection[int]
) -> QuerySet[Report, tuple[Any, ...]]:
    reports = Report.objects.filter(Q(task__in=task_ids) | Q(project__in=project_ids))
    return reports.values_list("task", "project", "pk", "when", "from_failure")


def _messages(matches: Sequence[tuple[_Occasion, int, str]]) -> Iterator[Message]:
    reports = (
        Report.objects.select_related("server")
        .prefetch_related("users")
        .in_bulk({report_id for _, report_id, _ in matches})
    )
    # Read again, because the engine may have left out the columns that it does not need.
    tasks = Task.with_deleted.in_bulk({occasion.task.pk for occasion, _, _ in matches})
    commands = {task_id: command_of(task) for task_id, task in tasks.items()}
    told = _recipients_of_step_failures(
        [
            each.ending.execution
            for each, _, event in matches
            if each.ending and event == Event.FAILED
        ]
    )
    for occasion, report_id, event in matches:
        report, task, ending = reports[report_id], tasks[occasion.task.pk], occasion.ending
        if ending and event == Event.FAILED:
            if _recipients(report) in told[ending.execution.pk]:
                continue
        facts = Facts(
            task_name=task.name,
            description=task.description,
            command=commands[task.pk],
            status=ending.execution.status if ending else Event.LATE,
            detail=storable(str(occasion.detail)),
            failure_streak=ending.failure_streak if ending else 0,
            recovered=bool(ending and ending.recovered),
            paused_task=bool(ending and ending.paused_task),
        )
        yield Message(
            task=task,
            execution_id=occasion.execution_id,
            event=event,
            facts=asdict(facts),
            detail_codes=ending.execution.detail_codes if ending else None,
            type=report.type,
            title=report.title,
            text=report.message,
            server=report.server,
            to=report.to,
            user_ids=[user.pk for user in report.users.all()],
            attach_result=report.attach_result,
            maintain=report.maintain,
            url=report.url,
            destination=_destination(report),
        )


def _recipients_of_step_failures(workflows: Sequence[Execution]) -> dict[int, list[_Recipients]]:
    """For each workflow, who has been sent the report of a failure below it."""
    told = defaultdict(list)
    failed = Q(execution__status__in=FAILURES) | ~Q(execution__failed_step="")
    for roots in bulk.batches({each.root_id or each.pk for each in workflows}):
        sent = Message.objects.filter(failed, execution__root__in=roots).exclude(event=Event.LATE)
        for lineage, kind, destination, to, user_ids in sent.values_list(
            "execution__lineage", "type", "destination", "to", "user_ids"
        ):
            for ancestor in lineage.split("/")[:-1]:
                told[int(ancestor)].append((kind, destination, set(to), set(user_ids)))
    return told


def _recipients(report: Report) -> _Recipients:
    user_ids = {user.pk for user in report.users.all()}
    return report.type, _destination(report), set(report.to), user_ids


def _destination(report: Report) -> str:
    if report.url:
        # Tells webhooks apart, and is too short to confirm a guess of the secret.
        mark = hashlib.sha256(report.url.encode()).hexdigest()[:4]
        return f"{report.url.partition(':')[0][:20]} {mark}"
    return report.server.name if report.server else report.maintain or "inbox"
