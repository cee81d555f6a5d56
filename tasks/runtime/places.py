"""Puts an attempt's work where it outlives its worker, or finds it there again."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

from django.conf import settings

from dueline import Failure
from dueline.host import Server
from servers.work import Ending, Terms, Work
from tasks.actions.outliving import OutlivingAction
from tasks.models import Attempt
from tasks.runtime import memo
from tasks.runtime.chunks import Chunk
from tasks.runtime.keeper.client import AttemptGuard
from tasks.runtime.keeper.spools import Spool, spools_folder
from tasks.runtime.keeper.work import LocalWork
from tasks.runtime.spec import ClaimedAttempt, RunSpec, ServerSpec

_PAUSE_SECONDS = 0.5


def has_spool(token: str) -> bool:
    """Whether this home has the spool of the worker with this token, or of this handle's worker."""
    return (spools_folder(settings.DUELINE_HOME) / token.partition("-")[0]).is_dir()


def has_started_here(handle: str) -> bool:
    """Whether a keeper of this home is known to have started the work. It may yet do so."""
    facts, _own, _fault = Spool.of(spools_folder(settings.DUELINE_HOME), handle).read(handle)
    return "start" in facts


class Books(Protocol):
    """What the worker does with the database for work that is to outlive it."""

    @property
    def obstacle(self) -> str:
        """Why no work may outlive this worker for now; empty if it may."""

    def note_start(
        self, attempt: ClaimedAttempt, place: str | None, memo: str, remark: str
    ) -> bool | None:
        """False if the attempt is no longer this worker's, and None if the database is away."""

    def current_server(self, began_with: ServerSpec) -> Server:
        """The server with today's login. Raises Failure if it may not be contacted."""


@dataclass(frozen=True)
class Progress:
    """How far an attempt had got when it was adopted."""

    #: Seconds since the claim.
    age: float
    #: Until its timeout, which may be past. None if it has none.
    seconds_left: float | None
    output_offset: int
    bookmark: Any
    #: Its stored output, read only if post-conditions need it.
    chunks: Iterable[Chunk]


class Placement:
    """Where an attempt's work runs. Without `books`, as under Celery, it ends with its worker."""

    def __init__(
        self,
        attempt: ClaimedAttempt,
        spec: RunSpec,
        books: Books | None,
        earlier: Progress | None,
        has_lease: Callable[[], bool],
    ) -> None:
        self._attempt, self._spec, self._books, self._earlier = attempt, spec, books, earlier
        self._has_lease = has_lease
        self._claimed_at = time.monotonic() - (earlier.age if earlier else 0)
        self.work: Work | None = None
        #: Its work would go on without this worker.
        self.outlives = earlier is not None
        #: Its work is on a server, where another worker may adopt it while this one lives.
        self.is_shared = self.outlives and spec.server is not None
        #: When this worker learnt that the work had ended, on the monotonic clock.
        self.ended_at = 0.0

    def begin_with(self, attempt: ClaimedAttempt, spec: RunSpec) -> None:
        """The same two, once their secret files have been read."""
        self._attempt, self._spec = attempt, spec

    @property
    def ending(self) -> Ending | None:
        return self.work.ending if self.work else None

    @property
    def seconds_unwatched(self) -> float:
        """How long ago the work ended unseen. A worker that saw the end goes by its own clock."""
        if not (self.ending and (self._earlier or self.ending.is_after_a_break)):
            return 0
        # A server's clock only tells how long ago it was, and only to the second.
        return max(min(time.time() - self.ending.at, time.monotonic() - self._claimed_at), 0)

    @property
    def is_in_keeper(self) -> bool:
        return isinstance(self.work, LocalWork)

    @property
    def is_detached(self) -> bool:
        """Whether a server is holding the work to its terms, with no need of this worker."""
        return self.is_shared and self.outlives and not self.ended_at

    @property
    def may_change_hands(self) -> bool:
        """Whether another worker may adopt its work, or have done so, although this one lives."""
        return self.is_shared or (self.is_in_keeper and not self._has_lease())

    def open(
        self,
        action: OutlivingAction,
        guard: AttemptGuard,
        seconds_left: float | None,
        secrets: Sequence[str],
        interrupted: Callable[[], bool],
    ) -> Work | None:
        """The work, not yet started or attached to. None if it is to run on the ordinary host."""
        attempt, spec, books = self._attempt, self._spec, self._books
        if books is None:
            return None
        terms = Terms(attempt.handle, seconds_left, spec.task.repeatable, secrets)
        tie = partial(self._note, books, interrupted, Attempt.Place.WORKER, "")
        is_new, kept = self._earlier is None, action.settings_to_rejoin
        if is_new and books.obstacle:
            tie(books.obstacle)
            return None
        if spec.server is None:
            if is_new and not self._has_lease():
                # Others may have called it lost meanwhile, and someone may have run it again.
                self._note(books, interrupted, None, "", "")
            self.work = LocalWork(guard, terms, memo.sealed(attempt, spec, kept) if is_new else "")
            self.outlives = True
            return self.work
        # paramiko is a fifth of a worker's memory, so it is loaded only when it is needed.
        from servers.ssh.work import RemoteWork

        server = spec.server
        assert server.connection
        age = time.monotonic() - self._claimed_at
        current_server = partial(books.current_server, server)

        def note_detached(folder_since: str) -> None:
            noted = replace(spec, server=replace(server, folder_since=folder_since))
            began_with = memo.write(attempt, noted, kept)
            self._note(books, interrupted, Attempt.Place.SERVER, began_with, "")

        self.work = RemoteWork(
            server.connection, terms, age, tie, current_server, note_detached, server.folder_since
        )
        if is_new:
            # Until its start is noted, work that its worker leaves is simply queued again.
            self.is_shared, self.outlives = True, server.connection.detach
        return self.work

    def _note(
        self,
        books: Books,
        interrupted: Callable[[], bool],
        place: str | None,
        text: str,
        remark: str,
    ) -> None:
        self.outlives = False
        while (is_noted := books.note_start(self._attempt, place, text, remark)) is None:
            if interrupted():
                raise Failure("It was not started, since the database was away.")
            time.sleep(_PAUSE_SECONDS)
        if not is_noted:
            raise Failure("It was not started, since its worker had been given up for dead.")
        self.outlives = place == Attempt.Place.SERVER
