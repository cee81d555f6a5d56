"""Turns the engine's signals into outbox messages, inside the engine's transaction.

A status and its reports are therefore saved together. `reports/apps.py` connects the receivers, and
`outbox.py` sends the messages later. The number of queries does not depend on the size of a batch.
"""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from datetime import date
from typing import Any

from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Q, QuerySet

from reports import escalation, repeats
from reports.facts import Facts, command_of
from reports.models import Event, Message, Report
from reports.occasions import Occasion
from tasks.db.prepared import prepared
from tasks.details import Detail, storage
from tasks.masking import storable
from tasks.models import Execution, Status, Task
from tasks.models.attention import cause_of
from tasks.signals import AtRisk, Ending, Stuck

logger = logging.getLogger(__name__)


def report_endings(endings: Sequence[Ending], **_: Any) -> None:
    failed_anew = (each.execution for each in endings if each.is_new_failure and not each.cause)
    repeats.forget({cause_of(execution.task_id, execution.date) for execution in failed_anew})
    put_in_outbox([Occasion.of(ending) for ending in endings])


def report_lateness(
    task: Task,
    detail: Detail | str,
    execution: Execution | None,
    day: date | None = None,
    attention_id: int | None = None,
    cause: str = "",
    **_: Any,
) -> None:
    text, codes = storage.encode(Detail.of(detail))
    put_in_outbox([Occasion(task, [Event.LATE], text, day, execution, attention_id, codes, cause)])


def report_risks(risks: Sequence[AtRisk], **_: Any) -> None:
    put_in_outbox([Occasion.of_risk(each) for each in risks])


def report_stuck(stuck: Sequence[Stuck], **_: Any) -> None:
    put_in_outbox([Occasion.of_stuck(each) for each in stuck])


def put_in_outbox(occasions: Sequence[Occasion]) -> list[Message]:
    """Returns the messages that were stored."""
    matches = list(_match(occasions))
    if not matches:
        return []
    try:
        with transaction.atomic():
            messages = list(_messages(matches))
            # Whether a held message is still news is decided when it is let go.
            held = [message for message in messages if message.held_until]
            news = repeats.news_among([message for message in messages if not message.held_until])
            return Message.objects.bulk_create([*news, *held])
    except (OperationalError, InterfaceError):
        # The whole transaction is lost. Raise, so that status and reports are written again.
        raise
    except Exception:
        logger.exception("%d reports could not be put in the outbox", len(matches))
        return []


def _match(occasions: Sequence[Occasion]) -> Iterator[tuple[Occasion, int, str]]:
    """Each occasion with the id of a report that it sends, and the event that sends it."""
    own: dict[int, list[list[Any]]] = defaultdict(list)
    defaults: dict[int, list[list[Any]]] = defaultdict(list)
    tasks = {occasion.task.pk: occasion.task.project_id for occasion in occasions}
    for task_id, project_id, *rule in _rules(tasks, set(tasks.values())):
        (own[task_id] if task_id else defaults[project_id]).append(rule)
    for occasion in occasions:
        rules = own[occasion.task.pk] or defaults[occasion.task.project_id]
        for pk, when, from_failure, after in rules:
            # A risk that returns is no news, but its escalation was dropped when it went.
            if occasion.risk and occasion.risk.is_repeat and not after:
                continue
            if event := occasion.event_for(when, from_failure):
                yield occasion, pk, event


@prepared
def _rules(
    task_ids: Collection[int], project_ids: Collection[int]
) -> QuerySet[Report, tuple[Any, ...]]:
    reports = Report.objects.filter(Q(task__in=task_ids) | Q(project__in=project_ids))
    return reports.values_list("task", "project", "pk", "when", "from_failure", "after")


def _messages(matches: Sequence[tuple[Occasion, int, str]]) -> Iterator[Message]:
    reports = (
        Report.objects.select_related("server")
        .prefetch_related("users")
        .in_bulk({report_id for _, report_id, _ in matches})
    )
    # Read again, because the engine may have left out the columns that it does not need.
    tasks = Task.with_deleted.in_bulk({occasion.task.pk for occasion, _, _ in matches})
    commands = {task_id: command_of(task) for task_id, task in tasks.items()}
    for occasion, report_id, event in matches:
        report, task, ending = reports[report_id], tasks[occasion.task.pk], occasion.ending
        facts = Facts(
            task_name=task.name,
            description=task.description,
            command=commands[task.pk],
            status=_status_of(ending.execution) if ending else Event.LATE,
            detail=storable(str(occasion.detail)),
            failure_streak=ending.failure_streak if ending else 0,
            recovered=Event.RECOVERED in occasion.events,
            paused_task=bool(ending and ending.paused_task),
        )
        message = Message(
            task=task,
            execution=occasion.execution,
            event=event,
            facts=asdict(facts),
            detail_codes=occasion.detail_codes,
            business_date=occasion.date,
            topics=repeats.topics_of(occasion, event, report),
            attention_id=occasion.attention_id,
            type=report.type,
            title=report.title,
            text=report.message,
            server=report.server,
            to=report.to,
            user_ids=[user.pk for user in report.users.all()],
            attach_result=report.attach_result,
            attach=report.attach if ending and _has_run(ending.execution) else None,
            maintain=report.maintain,
            url=report.url,
            destination=_destination(report),
        )
        if report.after and report.holds(event):
            escalation.hold(message, report.after)
        yield message


def _has_run(ended: Execution) -> bool:
    """Whether the ending is that of its work. One that is set to OK has been reported before."""
    return ended.status != Status.SKIPPED and not ended.set_ok_by


def _status_of(ended: Execution) -> str:
    """A title with "ERROR" would tell of a recovery as if it were another failure."""
    return Event.OK if ended.set_ok_by else ended.status


def _destination(report: Report) -> str:
    if report.url:
        # Tells webhooks apart, and is too short to confirm a guess of the secret.
        mark = hashlib.sha256(report.url.encode()).hexdigest()[:4]
        return f"{report.url.partition(':')[0][:20]} {mark}"
    return report.server.name if report.server else report.maintain or "inbox"
