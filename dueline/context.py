"""What an action, a condition or a maintain is told about the attempt that it serves."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any, Protocol

from dueline.action import HIDDEN, Failure, Outcome
from dueline.host import Command, Guard, Host, Server
from dueline.ledger import Ledger, MemoryLedger
from dueline.output import MemoryOutput, Output
from dueline.outputs import Outputs

if TYPE_CHECKING:
    from django.db.backends.base.base import BaseDatabaseWrapper


class Calendar(Protocol):
    def is_workday(self, day: date) -> bool: ...


@dataclass
class Context:
    """Every field has a default, so that a test can call a maintain with `Context()`."""

    task: str = ""
    project: str = ""
    execution: int = 0
    attempt: int = 1
    #: In the task's time zone. For a launch by hand, the moment of the launch.
    due_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    #: The path of the file that launched the workflow, or else that met its wait, if one did.
    file: str | None = None
    #: The name of the user on whose behalf it runs.
    user: str = ""
    #: Values by name, in the task's order: str, int, Decimal, bool, date, datetime or None.
    parameters: Mapping[str, Any] = field(default_factory=dict, repr=False)
    #: The names of the parameters whose values are secret.
    secret_names: frozenset[str] = frozenset()
    #: The parameters as text and the DUELINE_* variables: what a command is given.
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    server: Server | None = None
    output: Output = field(default_factory=MemoryOutput)
    #: True once the attempt has timed out or was stopped.
    interrupted: Callable[[], bool] = bool
    #: For a maintain: the alias of its datasource.
    database: str = "default"
    #: For a report's maintain: the title, the message and the placeholders.
    report: Mapping[str, str] | None = None
    #: For a post-condition: how the work ended.
    outcome: Outcome | None = None
    warnings: list[str] = field(default_factory=list)
    host: Host | None = None
    guard: Guard | None = None
    #: Each sentence so far that quotes a setting of the task, and its wording without the setting.
    without_settings: dict[str, str] = field(default_factory=dict, repr=False)
    #: The date that the work is for. Left out, it is the date of `due_at`.
    business_date: date = date.min
    #: For a condition with `needs_calendar`: the task's calendar, else its workflow's.
    calendar: Calendar | None = field(default=None, repr=False)
    #: For an action: the outputs that the task declares.
    output_names: Sequence[str] = ()
    #: What `set_output` has set so far; a test reads `outputs.texts`.
    outputs: Outputs = field(default_factory=Outputs, repr=False)
    #: For an action: masks these texts, as the task's own secrets are, in all that follows.
    mask: Callable[..., None] = field(default=lambda *texts: None, repr=False)
    #: For an action: the server that each of its `server_fields` names, if it names one.
    servers: Mapping[str, Server] = field(default_factory=dict)
    #: For an action: notes that outlast the attempt and its worker.
    ledger: Ledger = field(default_factory=MemoryLedger, repr=False)

    def __post_init__(self) -> None:
        if self.business_date == date.min:
            self.business_date = self.due_at.date()

    @property
    def connection(self) -> BaseDatabaseWrapper:
        """For a maintain: the Django connection to its datasource."""
        # Imported late, because the client alone does not depend on Django.
        from django.db import connections

        return connections[self.database]

    def warn(self, message: str) -> None:
        """Let an attempt that otherwise succeeds end as a `warning`."""
        self.warnings.append(str(message))

    def set_output(self, name: str, value: object) -> None:
        """Set an output that the task declares. A list, or a further call, adds lines to it."""
        # Imported late, because that module needs this class.
        from dueline.signatures import as_text

        is_many = isinstance(value, list | tuple | set | frozenset | Iterator)
        elements: Any = value if is_many else [value]
        self.outputs.add(str(name), *map(as_text, elements))

    def quoting(self, before: str, setting: str, after: str = "") -> str:
        """Join the texts for a detail, and hide `setting` from those who may not view commands."""
        sentence = f"{before}{setting}{after}"
        self.without_settings[sentence] = f"{before}{HIDDEN}{after}"
        return sentence

    def run(self, command: Command, output: Output | None = None) -> int:
        """Run a program on the task's SSH server, else on the worker's host; give its exit code."""
        if self.host is None:
            raise Failure("Only actions and conditions can run commands through their context.")
        try:
            return self.host.run(command, output or self.output, self.interrupted)
        except Failure as failure:
            # Noted here, because the caller may catch it and put its text into another message.
            if failure.without_settings:
                self.without_settings[str(failure)] = failure.without_settings
            raise
