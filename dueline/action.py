"""The contract of a task type."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

if TYPE_CHECKING:
    from typing import Self

    from django.forms import Form
    from django.utils.functional import _StrOrPromise

    from dueline.condition import Condition
    from dueline.context import Context

#: A form's cleaned data after a trip through JSON: dates and decimals are text.
Settings = Mapping[str, Any]
#: Stands in a message in place of a setting, for readers who may not view commands.
HIDDEN = "(hidden)"

_ORIGIN = re.compile(r"[^/?#]*(//[^/?#]*)?")


@dataclass(frozen=True)
class Outcome:
    """How one attempt's work ended."""

    status: Literal["ok", "warning", "error"] = "ok"
    detail: str = ""
    exit_code: int | None = None
    result: str = ""
    result_format: Literal["text", "json", "csv"] = "text"


class Failure(Exception):
    """Ends the attempt as an `error` with this message, and without a traceback."""

    #: The message for readers who may not view commands; None if it quotes no setting.
    without_settings: str | None = None

    @classmethod
    def quoting(cls, before: str, setting: str, after: str = "") -> Self:
        """A failure whose message, the three texts joined, quotes one of the task's settings."""
        failure = cls(f"{before}{setting}{after}")
        failure.without_settings = f"{before}{HIDDEN}{after}"
        return failure


class Action(ABC):
    """A task type. Its entry point's name in `dueline.actions` is its key in a definition."""

    label: ClassVar[_StrOrPromise]
    description: ClassVar[_StrOrPromise] = ""
    #: The type's settings. A bare value in a definition file fills the first field.
    form: ClassVar[type[Form]]
    #: Fields that are stored encrypted, masked in output, and never shown or exported.
    secret_fields: ClassVar[tuple[str, ...]] = ()
    #: Fields that a definition file gives beside the type's key, not under it.
    inline_fields: ClassVar[tuple[str, ...]] = ()
    #: The types of server that a task may name; without a server it runs on the worker's host.
    server_types: ClassVar[tuple[str, ...]] = ()
    #: Whether, without a server, a project needs the grant to use the worker's own host.
    needs_host_grant: ClassVar[bool] = True
    #: For a secret field, the field that says whose it is. Emptying that one removes the secret.
    secret_owner_fields: ClassVar[Mapping[str, str]] = {"password": "user"}
    #: The field that names the maintain that it runs, if any. Saving a task then checks the grants
    #: of the maintain and its datasource, and adds the maintain's parameters.
    maintain_name_field: ClassVar[str] = ""
    #: The checkbox that puts the parameters on a command line, where none may be a secret.
    parameters_as_arguments_field: ClassVar[str] = "arguments"
    #: Fields that name a server, each with the types that it takes. Each needs its grant, and is
    #: in `context.servers`. One that is left empty stands for the worker's host.
    server_fields: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    #: The outputs that every success sets. A task of this type has these, and no others.
    fixed_outputs: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def run(self, settings: Settings, context: Context) -> Outcome:
        """Do the work, in a thread of the worker. Return soon after `context.interrupted()`."""

    def summary(self, settings: Settings) -> str:
        """What the task runs, for pages and for a report's `${command}`."""
        return str(self.label)

    def conditions(self, settings: Settings) -> Sequence[tuple[Condition, Settings]]:
        """Conditions that every task of this type is checked against, before its own."""
        return ()

    def secrets_go_to(self, settings: Settings) -> str:
        """Where the secret fields are sent, beside the task's server. `settings` lacks them.

        An edit that changes this text, or a `${parameter}` in it, must give the secrets again.
        By default it is made of the fields `host` and `port`, and of `url` without its path.
        Case is ignored. `settings` is empty while the form has errors.
        """
        origin = _ORIGIN.match(str(settings.get("url", "")))
        return f"{origin[0] if origin else ''} {settings.get('host')} {settings.get('port')}"

    def parameters_needed(self, settings: Settings) -> Sequence[str] | None:
        """The parameters that it fails without, for a note on saving; None if it cannot tell."""
        return None
