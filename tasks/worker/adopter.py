"""Goes on with the attempts that recovery has handed to this worker. It never starts their work."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from django.conf import settings
from django.db import Error
from django.db.models import QuerySet
from django.utils import timezone

from tasks.engine.controls import adoption, attempts
from tasks.models import Attempt, Execution, Status, Worker
from tasks.models.status import Phase
from tasks.runtime import memo
from tasks.runtime.chunks import Chunk
from tasks.runtime.keeper import spools
from tasks.runtime.places import Progress
from tasks.runtime.results import Result
from tasks.runtime.runner import Run
from tasks.worker.open_files import slots_that_fit
from tasks.worker.orphans import Kind, kind_of_work
from tasks.worker.slots import Slots
from tasks.worker.writer import Writer

logger = logging.getLogger(__name__)

#: How long a worker that starts waits to learn of work that may have ended while nobody watched.
CATCH_UP_SECONDS = 2.0


class Adopter:
    def __init__(self, worker: Worker, slots: Slots, writer: Writer) -> None:
        self.worker, self._slots, self._writer = worker, slots, writer
        #: It may own attempts that it does not follow yet.
        self.is_behind = False
        #: Only until `catch_up`.
        self._may_have_ended: list[Run] | None = []

    def follow(self) -> None:
        """Adopted work takes slots even beyond the worker's number, since it runs anyway."""
        if not self.is_behind:
            return
        # Ask the writer first: an attempt leaves it only once its row is no longer running.
        held = self._writer.held()
        mine = _unsettled().filter(worker_id=self.worker.pk, adopted_at__isnull=False)
        rows = mine.select_related("execution__task").order_by("pk")
        waiting = [row for row in rows if (row.execution_id, row.number) not in held]
        busy = len(self._slots.runs())
        room = max(slots_that_fit(busy + len(waiting)) - busy, 0)
        found = {attempt: self._find(attempt) for attempt in waiting[:room]}
        runs = {attempt: each for attempt, each in found.items() if isinstance(each, Run)}
        adoption.note_followed(list(runs), self.worker)
        for run in runs.values():
            logger.info("Adopting execution %d of %s.", run.execution.pk, run.task.name)
            self._slots.add(run)
        attempts.finish([each for each in found.values() if isinstance(each, Result)])
        # Look again while any is left: what the writer holds may be a run that it is about to drop.
        self.is_behind = bool(rows)

    def catch_up(self, is_called_off: Callable[[], bool]) -> None:
        """Give results from the time between two workers a moment to be stored."""
        give_up = time.monotonic() + CATCH_UP_SECONDS
        runs, self._may_have_ended = self._may_have_ended or [], None
        while time.monotonic() < give_up and not is_called_off():
            soon = (run for run in runs if not getattr(run.placement.work, "will_take_long", False))
            if not self._writer.held() & {
                (run.execution.pk, run.execution.attempt) for run in soon
            }:
                return
            time.sleep(0.02)

    def _find(self, attempt: Attempt) -> Run | Result:
        began_with, may_have_ended = attempt.memo, True
        if attempt.place != Attempt.Place.SERVER:
            assert attempt.handle
            assert attempt.started_at
            folder = spools.spools_folder(settings.DUELINE_HOME)
            seen = spools.look(folder, attempt.handle, attempt.started_at.timestamp())
            if seen.state not in ("running", "ended"):
                return self._not_in_keeper(attempt, seen)
            began_with, may_have_ended = seen.memo, seen.state == "ended"
        try:
            run = self._slots.new_run(*memo.read(began_with), _progress(attempt))
        except Error:
            # The next pass tries again.
            raise
        except Exception as error:
            if not isinstance(error, memo.Unreadable):
                logger.exception("Execution %d could not be adopted.", attempt.execution_id)
            cause = str(error) if isinstance(error, memo.Unreadable) else type(error).__name__
            lost = self._lost(attempt, f"{self.worker.name} could not take it over. {cause}")
            return replace(lost, may_be_running=True, may_retry=False)
        if attempt.execution.stopped_by:
            run.stop()
        if may_have_ended and self._may_have_ended is not None:
            self._may_have_ended.append(run)
        return run

    def _not_in_keeper(self, attempt: Attempt, seen: spools.Sighting) -> Result:
        execution = attempt.execution
        if seen.state == "never started" and kind_of_work(execution) == Kind.LOCAL:
            lost = self._lost(attempt, "Its work had not begun.")
            return replace(lost, never_started=True)
        # After an edit, work that no keeper has started may have been of another kind.
        lost = self._lost(attempt, seen.cause or "The outcome is unknown.")
        return replace(lost, may_be_running=execution.server_id is not None)

    def _lost(self, attempt: Attempt, why: str) -> Result:
        return Result(
            attempt.execution_id,
            attempt.number,
            self.worker.pk,
            Status.LOST,
            timezone.now(),
            Phase.EXECUTE,
            f"Its worker, {attempt.execution.worker_name}, is gone. {why}",
            output_bytes=_stored_bytes(attempt),
            handle=attempt.handle or "",
        )


def tidy_spools() -> None:
    """Remove the spools of workers that are gone, once the database wants nothing of them."""
    folder = spools.spools_folder(settings.DUELINE_HOME)
    spools.tidy(folder, lambda: {row.handle or "" for row in _unsettled().only("handle")})


def _unsettled() -> QuerySet[Attempt]:
    """The attempts that are running, and the lost ones of which a keeper may have the result."""
    running = Execution.objects.filter(admitted=True, status=Status.RUNNING).values("pk")
    unfinished = Attempt.objects.filter(execution__in=running, finished_at=None)
    awaited = Attempt.objects.filter(place=Attempt.Place.KEEPER)
    # Two queries, since each has an index and their `OR` has none.
    ids = [pk for rows in (unfinished, awaited) for pk in rows.values_list("pk", flat=True)]
    return Attempt.objects.filter(pk__in=ids)


def _progress(attempt: Attempt) -> Progress:
    assert attempt.started_at
    now, deadline = timezone.now(), attempt.deadline_at
    return Progress(
        age=(now - attempt.started_at).total_seconds(),
        seconds_left=(deadline - now).total_seconds() if deadline else None,
        output_offset=_stored_bytes(attempt),
        bookmark=attempt.bookmark,
        chunks=_stored_chunks(attempt),
    )


def _stored_chunks(attempt: Attempt) -> Iterator[Chunk]:
    chunks = attempt.execution.chunks.filter(attempt=attempt.number).order_by("start")
    yield from map(Chunk._make, chunks.values_list(*Chunk._fields))


def _stored_bytes(attempt: Attempt) -> int:
    """Not its `output_offset`, which the result that is made up for a lost attempt replaces."""
    chunks = attempt.execution.chunks.filter(attempt=attempt.number)
    return chunks.order_by("-start").values_list("end", flat=True).first() or 0
