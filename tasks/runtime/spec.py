"""All that running one attempt needs, as plain values.

They can be pickled, and read by a process that has no Django. Whatever needs the database, such as
a project's grants, is settled before they are made. They hold secrets in the clear.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TYPE_CHECKING, TypedDict

from dueline.action import Settings
from dueline.host import Server

if TYPE_CHECKING:
    from calendars.days import Days
    from tasks.models import Execution


class InFile(TypedDict):
    """Stands for a secret wherever one is stored or handed on. No launch can give one."""

    file: str


@dataclass(frozen=True)
class FanOutSpec:
    """A `for_each`, less its values."""

    item_name: str
    lines_of: str
    servers: str


@dataclass(frozen=True)
class TaskSpec:
    name: str
    project: str
    revision: int
    type: str
    is_group: bool
    time_zone: str
    #: The settings of its type, and apart from them those that are secret.
    config: Settings = field(repr=False)
    config_secrets: Settings = field(repr=False)
    #: Each entry maps one condition's name to its settings.
    preconditions: Sequence[Mapping[str, Settings]]
    postconditions: Sequence[Mapping[str, Settings]]
    repeatable: bool
    stores_output: bool
    only_if: Sequence[Mapping[str, Settings]] = ()
    #: The names of the outputs that a success must set.
    outputs: Sequence[str] = ()
    fan_out: FanOutSpec | None = None
    needs_approval: bool = False

    def settings(self) -> Settings:
        """A new dict each time, since a plug-in may change the one that it is given."""
        return {**self.config, **self.config_secrets}


@dataclass(frozen=True)
class ParameterSpec:
    name: str
    type: str
    choices: Sequence[str]
    #: Whether a launch may set it; `text` is then its default.
    is_variable: bool
    #: Its own value, or that of the property that it names.
    text: str = field(repr=False)
    is_secret_property: bool = False
    #: Why the property that it names cannot be read, if so.
    refusal: str = ""
    #: For a date: the pattern of the text that commands get.
    format: str = ""
    #: The TASK.OUTPUT that it reads, if any, and how a message may name that to any viewer.
    output: str = ""
    output_label: str = ""
    is_required: bool = False
    #: The file that holds the secret of its property, if one does.
    file: str = ""

    @property
    def own_value(self) -> str | InFile:
        return InFile(file=self.file) if self.file else self.text


@dataclass(frozen=True)
class ServerSpec:
    id: int
    #: As the execution records it.
    address: str
    #: To be masked in the output.
    secrets: Sequence[str] = field(repr=False)
    #: None if the task may not use the server; `refusal` then says why.
    connection: Server | None
    refusal: str = ""
    is_database: bool = False
    #: Only in a memo: when the server's folder for detached commands was made, by its own word.
    folder_since: str = ""


@dataclass(frozen=True)
class RunSpec:
    """One revision of a task. Its attempts share the spec, so they must not change what it holds.

    Grants are checked on saving, and again for the spec, because one can be withdrawn.
    """

    task: TaskSpec
    parameters: Sequence[ParameterSpec]
    server: ServerSpec | None
    #: In seconds; 0 is none.
    timeout: int
    run_as: str
    #: Why the project may not use the worker's own host; empty if it may.
    worker_host_refusal: str
    #: The last two, and an item's `server`, are set for one attempt by `controls/preparation.py`.
    #: The calendar is there only if the attempt counts workdays.
    calendar: Days | None = None
    #: Why this item cannot be run, if so.
    refusal: str = ""
    #: The servers that the settings of its type name, by field.
    named_servers: Mapping[str, ServerSpec] = field(default_factory=dict)
    #: Patterns of the files that its reports attach, and those of them that a success needs.
    attach: Sequence[str] = ()
    attach_to_success: Sequence[str] = ()
    #: The id and address of a maintain's database server. Its work is local, so `server` is None.
    database: tuple[int, str] | None = None

    @property
    def recorded_server(self) -> tuple[int, str] | None:
        return (self.server.id, self.server.address) if self.server else self.database


@dataclass(frozen=True)
class ClaimedAttempt:
    """The part of a claimed execution that running it needs, under the execution's own names."""

    pk: int
    attempt: int
    due_at: datetime
    file: str
    #: Texts for the task's variables, and apart from them those that are secret.
    given: Mapping[str, str] = field(repr=False)
    secret_values: Mapping[str, str | InFile] = field(repr=False)
    #: The status and detail to end with, if a Resume carries over work that is already done.
    carried_over: tuple[str, str] | None
    business_date: date
    #: Set if it is an item of a `for_each`.
    item: str | None
    #: The outputs that its parameters read, by TASK.OUTPUT.
    taken_outputs: Mapping[str, str] = field(repr=False)
    #: An earlier attempt has met `only_if`.
    is_needed: bool
    #: Its pre-conditions are not checked.
    is_forced: bool = False
    #: The token of its work, which the claim has committed as `Attempt.handle`.
    handle: str = ""
    #: For the memo: a hash of what its secret files held when it began.
    secrets_digest: str = ""

    @classmethod
    def of(cls, execution: Execution) -> ClaimedAttempt:
        resumed = execution.resume_plan
        return cls(
            execution.pk,
            execution.attempt,
            execution.due_at,
            execution.file or execution.found_file or "",
            execution.given,
            execution.secret_values,
            (resumed["own"], resumed["note"]) if "own" in resumed else None,
            execution.date,
            execution.item,
            execution.taken_outputs or {},
            bool(execution.is_needed),
            bool(execution.is_forced),
            execution.handle,
        )
