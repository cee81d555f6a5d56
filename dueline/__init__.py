"""What other programs import: maintains, plug-in contracts and the API client."""

from dueline.action import Action, Failure, Outcome
from dueline.client import Client
from dueline.client_applied import Applied
from dueline.client_errors import ClientError, Invalid, NotAllowed, NotFound, Refused, Unreachable
from dueline.client_execution import Execution
from dueline.client_receipt import Receipt
from dueline.condition import Condition
from dueline.context import Context
from dueline.host import Command, ConnectionLost, Server
from dueline.maintains import maintain
from dueline.signatures import Secret

__all__ = [
    "Action",
    "Applied",
    "Client",
    "ClientError",
    "Command",
    "Condition",
    "ConnectionLost",
    "Context",
    "Execution",
    "Failure",
    "Invalid",
    "NotAllowed",
    "NotFound",
    "Outcome",
    "Receipt",
    "Refused",
    "Secret",
    "Server",
    "Unreachable",
    "maintain",
]
