"""What other programs import: maintains, plug-in contracts and the API client."""

from dueline.action import Action, Failure, Outcome
from dueline.condition import Condition
from dueline.context import Context
from dueline.host import Command, ConnectionLost, Server

__all__ = [
    "Action",
    "Command",
    "Condition",
    "ConnectionLost",
    "Context",
    "Failure",
    "Outcome",
    "Server",
]
