"""The contract of a pre- or post-condition."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

if TYPE_CHECKING:
    from django.forms import Form
    from django.utils.functional import _StrOrPromise

    from dueline.action import Settings
    from dueline.context import Context


class Condition(ABC):
    """A check. Its entry point's name in `dueline.conditions` is its key in a definition."""

    label: ClassVar[_StrOrPromise]
    description: ClassVar[_StrOrPromise] = ""
    #: The condition's settings. A bare value in a definition file fills the first field.
    form: ClassVar[type[Form]]
    phase: ClassVar[Literal["precondition", "postcondition"]] = "precondition"
    #: Whether, without an SSH server, a project needs the grant to use the worker's own host.
    needs_host_grant: ClassVar[bool] = False
    #: Whether it reads `context.calendar`, which is loaded only for conditions that say so.
    needs_calendar: ClassVar[bool] = False

    @abstractmethod
    def check(self, settings: Settings, context: Context) -> str | None:
        """Return None if the condition is met, else a sentence that says what was found."""

    def texts_sought(self, settings: Settings) -> Sequence[str]:
        """What a post-condition will ask `dueline.output.contains` for.

        These are looked for while the output arrives, so also in the part that is not kept.
        """
        return ()

    def parameters_needed(self, settings: Settings) -> Sequence[str]:
        """The parameters that it fails without, for a note on saving."""
        return ()

    def summary(self, settings: Settings) -> str:
        """The condition in words, for pages."""
        return f"{self.label}: {', '.join(str(value) for value in settings.values())}"
