"""Tells the approvers in their inboxes, and sends the reports that list the event `approval`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from django.utils.translation import gettext as _

from reports.choices import users_who_may
from reports.facts import Facts, command_of
from reports.models import Event, Message, Report
from reports.occasions import Occasion
from reports.receivers import put_in_outbox
from tasks import approvers, indirect_hands
from tasks.details import Detail, storage
from tasks.models import Execution, Permission, Task
from tasks.models.approval import ApprovalRule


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
    possible = {task: _possible_approvers(task) for task in {each.task for each in occasions}}
    messages = []
    for execution, occasion in zip(asked, occasions, strict=True):
        barred = approvers.barred_as_launchers(execution)
        barred |= indirect_hands.barred_from_approving(execution)
        ids = [pk for name, pk in possible[execution.task].items() if name not in barred]
        untold = [pk for pk in ids if (execution.pk, pk) not in told]
        # With nobody to tell, the message fails, and so shows on the dashboard as undelivered.
        if untold or not ids:
            messages.append(_to_inboxes(occasion, untold))
    Message.objects.bulk_create(messages)


def _possible_approvers(task: Task) -> dict[str, int]:
    if (rule := ApprovalRule.of(task)) is None:
        return {}
    viewers = users_who_may(Permission.VIEW, task.project_id).values("pk")
    users = rule.named_users().filter(pk__in=viewers)
    users = users.exclude(username__in=approvers.barred_as_authors(task))
    return dict(users.values_list("username", "pk"))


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
