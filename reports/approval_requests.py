"""Tells the approvers in their inboxes, and sends the reports that list the event `approval`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from django.utils.translation import gettext as _

from reports.facts import Facts, command_of
from reports.models import Event, Message, Report
from reports.occasions import Occasion
from reports.receivers import put_in_outbox
from tasks.details import Detail, storage
from tasks.models import Execution
from tasks.second_person import Bars


def report_requests(asked: Mapping[Execution, Detail], **_signal: Any) -> None:
    occasions = []
    for execution, why in asked.items():
        text, codes = storage.encode(why)
        task, day = execution.task, execution.date
        occasions.append(Occasion(task, [Event.APPROVAL], text, day, execution, None, codes))
    reported = put_in_outbox(occasions)
    told = {
        (message.execution_id, pk)
        for message in reported
        if message.type == Report.Type.BROADCAST
        for pk in message.user_ids
    }
    bars = {task: Bars(task) for task in {each.task for each in occasions}}
    messages = []
    for execution, occasion in zip(asked, occasions, strict=True):
        ids = [user.pk for user in bars[execution.task].who_may_approve(execution)]
        untold = [pk for pk in ids if (execution.pk, pk) not in told]
        # With nobody to tell, the message fails, and so shows on the dashboard as undelivered.
        if untold or not ids:
            messages.append(_to_inboxes(occasion, untold))
    Message.objects.bulk_create(messages)


def _to_inboxes(occasion: Occasion, user_ids: list[int]) -> Message:
    task = occasion.task
    facts = Facts(task.name, task.description, command_of(task), Event.LATE, occasion.detail)
    return Message(
        task=task,
        execution=occasion.execution,
        event=Event.APPROVAL,
        facts=asdict(facts),
        detail_codes=occasion.detail_codes,
        business_date=occasion.date,
        type=Report.Type.BROADCAST,
        title=_("${taskName} awaits your approval for ${businessDate}"),
        user_ids=user_ids,
        destination="inbox",
    )
