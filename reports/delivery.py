"""One try at sending a message: the contract between the outbox and a channel.

A channel is a module in reports.channels with `send(delivery)`. It raises `dueline.Failure` for
what may work later, and `Undeliverable` for what will not.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from dueline import Failure
from reports.letter import Letter
from reports.models import Message
from tasks.db.lock import turn_to_write

if TYPE_CHECKING:
    from tasks.runtime.keeper.client import Keeper


class Undeliverable(Failure):
    """Trying again will not help until someone has changed something."""


class ClaimLost(Exception):
    """The lease ran out and another worker has the message, or the message is no longer wanted."""


@dataclass
class Delivery:
    message: Message
    letter: Letter
    keeper: "Keeper"
    #: Sentences about who was left out, kept with a message that was sent.
    notes: list[str] = field(default_factory=list)


def record(message: Message, **changes: Any) -> None:
    """Save progress, or raise ClaimLost if this try no longer holds the message's claim."""
    with turn_to_write():
        if not Message.objects.filter(pk=message.pk, claim=message.claim).update(**changes):
            raise ClaimLost
