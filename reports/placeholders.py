"""`${name}` in a report's title and message."""

import logging
import re
from collections.abc import Callable, Mapping

from reports.facts import Facts
from reports.models import Message
from tasks.models import Parameter
from tasks.values import MASK

logger = logging.getLogger(__name__)

MAX_SUBJECT = 150
#: The most characters that placeholders may insert in all. A template can repeat a placeholder, so
#: its own length does not bound the result.
MAX_EXPANSION = 1_000_000

PLACEHOLDER = re.compile(r"\$\{([^${}]*)\}")
RESERVED: dict[str, Callable[[Message, Facts], str]] = {
    "taskName": lambda _, facts: facts.task_name,
    "taskId": lambda message, _: str(message.task_id),
    "taskDescription": lambda _, facts: facts.description,
    "status": lambda _, facts: facts.status.upper(),
    "statusDetail": lambda _, facts: facts.detail,
    "executionId": lambda message, _: str(message.execution_id or ""),
    "command": lambda _, facts: facts.command,
}
#: A parameter of this name wins, since it may be older than the placeholder.
_BUSINESS_DATE = "businessDate"
RESERVED_NAMES = (*RESERVED, _BUSINESS_DATE)


def values_for(message: Message, facts: Facts, parameters: Mapping[str, str]) -> dict[str, str]:
    reserved = {name: value_of(message, facts) for name, value_of in RESERVED.items()}
    for name in sorted(reserved.keys() & parameters.keys()):
        logger.warning(
            "The parameter %s of the task %s has a reserved name, so reports do not show it",
            name,
            facts.task_name,
        )
    return {_BUSINESS_DATE: str(message.date), **parameters, **reserved}


def parameters_of(message: Message) -> dict[str, str]:
    """The parameters that the execution ran with, secrets masked.

    If there is no execution, or it never ran, they are filled in as far as they are known.
    """
    execution = message.execution
    if execution and execution.parameters:
        return dict(execution.parameters)
    given = execution.given if execution else {}
    # A value passed down by a parent may be one of the parent's secrets.
    handed_down = bool(execution and execution.parent_id)
    values = {}
    for parameter in message.task.parameters.all():
        if parameter.type == Parameter.Type.SECRET or (handed_down and parameter.name in given):
            values[parameter.name] = MASK
        elif parameter.source in (Parameter.Source.PROPERTY, Parameter.Source.OUTPUT):
            values[parameter.name] = ""
        else:
            values[parameter.name] = str(given.get(parameter.name, parameter.value))
    return values


def substitute(template: str, values: Mapping[str, str], escape: Callable[[str], str] = str) -> str:
    """Fill in the placeholders in one pass, so that `${…}` inside a value is not expanded."""
    room = MAX_EXPANSION

    def value_of(found: re.Match[str]) -> str:
        nonlocal room
        if found[1] not in values:
            return found[0]
        value = values[found[1]][:room]
        room -= len(value)
        return escape(value)

    return PLACEHOLDER.sub(value_of, template)


def one_line(text: str) -> str:
    """Fit for a subject: short, and without anything that could end a header."""
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
    return line if len(line) <= MAX_SUBJECT else line[: MAX_SUBJECT - 1] + "…"
