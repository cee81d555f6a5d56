"""What a worker does with attempts: it claims them, and reports how they ended."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db import connection
from django.utils import timezone

from tasks.db.lock import Transaction, engine_transaction, is_postgresql
from tasks.engine.controls import adoption, edits
from tasks.engine.lifecycle import propagation, transitions
from tasks.engine.lifecycle.parking import park
from tasks.engine.queue.claims import claim, claim_attempt, next_in_line, open_routes
from tasks.engine.specs import load as load_specs
from tasks.models import Attempt, Status
from tasks.runtime.results import Result
from tasks.runtime.spec import ClaimedAttempt

__all__ = [
    "claim",
    "claim_attempt",
    "finish",
    "load_specs",
    "next_in_line",
    "note_bookmarks",
    "note_output_offsets",
    "open_routes",
    "park",
    "release_lost_here",
    "take_back",
]


def finish(results: Sequence[Result], transaction: Transaction = engine_transaction) -> None:
    with transaction():
        transitions.finish(adoption.sift(results), timezone.now())


def note_output_offsets(offsets: Mapping[tuple[int, int], int]) -> None:
    """How many bytes of output are stored, by execution and attempt. A result stores its own."""
    _share([execution_id for execution_id, _number in offsets])
    with connection.cursor() as cursor:
        cursor.executemany(
            "UPDATE tasks_attempt SET output_offset = %s"
            " WHERE execution_id = %s AND number = %s AND finished_at IS NULL",
            [(offset, *attempt) for attempt, offset in sorted(offsets.items())],
        )


def note_bookmarks(worker_id: int, bookmarks: Sequence[tuple[ClaimedAttempt, Any]]) -> None:
    """Store those that are not None, for the attempts that the worker still owns.

    Call this first in the transaction that stores these attempts' chunks. An adoption then comes
    wholly before it or wholly after it.
    """
    if not (given := [(each, bookmark) for each, bookmark in bookmarks if bookmark]):
        return
    _share([each.pk for each, _bookmark in bookmarks])
    for each, bookmark in sorted(given, key=lambda pair: pair[0].pk):
        own = Attempt.objects.filter(execution=each.pk, number=each.attempt, worker_id=worker_id)
        own.filter(finished_at=None).update(bookmark=bookmark)


def _share(execution_ids: list[int]) -> None:
    # The engine locks an execution before its attempt. The chunks' foreign key would lock the
    # execution only at the commit, after the attempt, and the two would deadlock.
    if is_postgresql():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT 1 FROM tasks_execution WHERE id = ANY(%s) ORDER BY id FOR KEY SHARE",
                [execution_ids],
            )


def take_back(worker_id: int, started: Collection[tuple[int, int]]) -> None:
    """Requeue the executions that the worker claimed but, lacking the answer, never started.

    `started` has the execution's id and the number of each attempt that the worker did start.
    """
    with engine_transaction():
        now = timezone.now()
        taken_back = transitions.requeue(worker_id, started, now)
        # An edit since the claim has left these executions alone, because they were running.
        edits.follow_in_queue({row.task_id: row.task for row in taken_back}, now)


def release_lost_here(worker_id: int, now: datetime) -> None:
    """Free the turns and locks of a dead worker's local executions, unless a keeper has them."""
    with engine_transaction():
        lost = propagation.locked().filter(admitted=True, worker_id=worker_id, status=Status.LOST)
        kept = Attempt.objects.filter(place=Attempt.Place.KEEPER).values("execution")
        transitions.release_lost(list(lost.filter(server_id=None).exclude(pk__in=kept)), now)
