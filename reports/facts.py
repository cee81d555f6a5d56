"""A snapshot taken at an event, stored with its messages because they may be sent much later."""

import logging
from dataclasses import dataclass, replace

from reports.models import Event, Message
from tasks import plugins
from tasks.masking import mask, storable
from tasks.models import Task

logger = logging.getLogger(__name__)

MAX_COMMAND = 10_000


@dataclass(frozen=True)
class Facts:
    task_name: str
    description: str
    command: str
    #: The execution's status, or "late" if it has not ended. Version 0.1.0 knows no other word.
    status: str
    detail: str
    failure_streak: int = 0
    recovered: bool = False
    paused_task: bool = False


def facts_of(message: Message) -> Facts:
    facts = Facts(**message.facts)
    is_new_event = message.event in (Event.FAILED, Event.APPROVAL, Event.AT_RISK)
    is_waiting = is_new_event and facts.status == Event.LATE
    return replace(facts, status=message.event) if is_waiting else facts


def command_of(task: Task, longest: int | None = MAX_COMMAND) -> str:
    if task.is_group:
        return ""
    try:
        summary = str(plugins.actions()[task.type].summary(task.action_settings))
    except Exception as error:
        # Go on without the command: a report is most needed when a plug-in is broken or removed.
        logger.warning("The task type %s gave no summary: %s", task.type, type(error).__name__)
        return ""
    secrets = [value for value in task.config_secrets.values() if isinstance(value, str)]
    return storable(mask(summary, secrets)[:longest])
