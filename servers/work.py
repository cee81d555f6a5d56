"""An attempt's work: its one process, in a place where that outlives the worker.

There are two such places, a keeper on this host and a folder on an SSH server. Both start work at
most once for a token, and nothing else that they do starts anything. The keeper imports this
module, so it must not import Django.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol, runtime_checkable

if TYPE_CHECKING:
    from dueline.host import Command, OutputFile
    from dueline.output import Output, Stream

#: Why a place ended the work. Each is the status that the attempt gets: `lost` is for `repeatable`
#: work whose worker's lease ran out.
Interruption = Literal["timeout", "stopped", "lost"]


class NeverStarted(Exception):
    """No work was started under the token, and the place will refuse it from now on."""


class LetGo(Exception):
    """This worker no longer follows the work, which is left exactly as it is."""


@dataclass(frozen=True)
class Terms:
    """What the place must hold the work to, whether or not a worker is watching."""

    #: `Attempt.handle`. It is made of letters, digits and hyphens, and is never used again.
    token: str
    #: Until the timeout; None if there is none.
    seconds_left: float | None = None
    #: The work must have ended before another worker may repeat it.
    repeatable: bool = False
    secrets: Sequence[str] = field(default=(), repr=False)


@dataclass(frozen=True)
class Ending:
    #: By the worker's clock, as `time.time()`. It may be long before a worker learns of it.
    at: float
    #: None if the work ended by itself, even if a timeout or a Stop came afterwards.
    interruption: Interruption | None = None
    #: The connection broke on the way, so the worker may not have seen the end as it came.
    is_after_a_break: bool = False


@runtime_checkable
class Resumable(Protocol):
    """An `Output` that is stored as it comes. Offsets count the raw bytes of one stream of work."""

    def resume_at(self, stream: Stream) -> int:
        """The offset of the next byte to be written. The work asks once, before it writes."""

    def needed_from(self, stream: Stream) -> int:
        """No worker will ask again for what lies before this offset."""

    def break_off(self, stream: Stream) -> None:
        """The rest is missing, so what may be the first half of a secret must never be shown."""


class Work(Protocol):
    """It is a `dueline.host.Host` for one command. One thread calls either `run` or `attach`."""

    #: Set once `run` or `attach` has seen the work end.
    ending: Ending | None
    #: Set with `ending`, if the place could not keep all the output: why, in a sentence.
    output_problem: str

    def run(self, command: Command, output: Output, interrupted: Callable[[], bool]) -> int:
        """Start the command, follow it to its end, and return its exit code.

        Raises Failure if it was not started, ConnectionLost if its outcome cannot be known, and
        NeverStarted if the token was refused.
        """

    def attach(
        self, output: Output, interrupted: Callable[[], bool], output_file: OutputFile | None
    ) -> int:
        """Follow work that another worker started, and answer as its `run` would have.

        Output goes on from what is stored. Work that has ended is reported as it ended, even if
        `interrupted()` is true from the start.
        """

    def let_go(self) -> None:
        """From any thread: make `run` or `attach` raise LetGo soon, and leave the work alone."""

    def forget(self) -> None:
        """Remove what the place holds, since the database has the result. It must not block."""
