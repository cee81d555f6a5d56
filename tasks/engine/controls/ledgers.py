"""Reads and writes the entries of `dueline.ledger`."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from django.db.models import Exists, OuterRef

from dueline.ledger import Facts
from tasks.db import statements
from tasks.db.lock import is_postgresql, side_transaction
from tasks.models import Execution, LedgerEntry, Status
from tasks.models.status import SUCCESSES
from tasks.runtime.spec import ClaimedAttempt

# In SQL, since a transfer writes twice a file, and on SQLite every start waits while it does.
_OWNER = """SELECT task_id, target FROM tasks_execution
    WHERE id = %s AND attempt = %s AND worker_id = %s AND status = %s"""
_REMOVE = 'DELETE FROM tasks_ledgerentry WHERE task_id = %s AND target = %s AND "key" = %s'
_STORE = """INSERT INTO tasks_ledgerentry (task_id, target, "key", execution_id, facts, is_lasting)
    VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT (task_id, target, "key") DO UPDATE
    SET execution_id = excluded.execution_id, facts = excluded.facts,
        is_lasting = excluded.is_lasting"""


def read(attempt: ClaimedAttempt, prefix: str) -> dict[str, Facts]:
    """Another execution's entries are its own for as long as its attempt runs."""
    task_id, target = Execution.objects.values_list("task", "target").get(pk=attempt.pk)
    rows = LedgerEntry.objects.filter(task=task_id, target=target)
    others = Execution.objects.filter(pk=OuterRef("execution_id")).exclude(pk=attempt.pk)
    with side_transaction():
        rows.filter(Exists(others.filter(own_status__in=SUCCESSES))).delete()
        free = rows.exclude(Exists(others.filter(status=Status.RUNNING)))
        found = free.filter(key__startswith=prefix).order_by("pk").values_list("key", "facts")
        # SQLite's LIKE ignores case.
        return {key: facts for key, facts in found if key.startswith(prefix)}


def write(
    attempt: ClaimedAttempt,
    worker_id: int,
    changes: Mapping[str, Facts | None],
    lasting: Collection[str],
) -> bool:
    """False, with nothing written, if the attempt has ended or is no longer this worker's."""
    with side_transaction():
        if not (owner := _task_and_target(attempt, worker_id)):
            return False
        if removed := [(*owner, key) for key, facts in changes.items() if facts is None]:
            statements.run_for_each(_REMOVE, removed)
        if stored := [
            (*owner, key, attempt.pk, json.dumps(facts), key in lasting)
            for key, facts in changes.items()
            if facts is not None
        ]:
            statements.run_for_each(_STORE, stored)
        return True


def claim(attempt: ClaimedAttempt, worker_id: int, key: str) -> bool | None:
    """False if another running execution has the entry. None where `write` would refuse."""
    with side_transaction():
        if not (owner := _task_and_target(attempt, worker_id)):
            return None
        place = {"task_id": owner[0], "target": owner[1], "key": key}
        new = LedgerEntry(**place, execution_id=attempt.pk, facts={})
        LedgerEntry.objects.bulk_create([new], ignore_conflicts=True)
        entry = LedgerEntry.objects.filter(**place)
        holders = list(entry.select_for_update().values_list("execution_id", flat=True))
        others = Execution.objects.filter(pk__in=holders).exclude(pk=attempt.pk)
        # The entry is gone if a `read` has just removed it, and the next try then makes it anew.
        if not holders or others.filter(status=Status.RUNNING).exists():
            return False
        entry.update(execution_id=attempt.pk)
        return True


def _task_and_target(attempt: ClaimedAttempt, worker_id: int) -> tuple[Any, ...] | None:
    """None unless the attempt is running, and is this worker's."""
    # Recovery locks the same row, so it either sees the new entries or has them refused.
    locking = " FOR UPDATE" if is_postgresql() else ""
    facts_of_run = [attempt.pk, attempt.attempt, worker_id, Status.RUNNING.value]
    found = statements.run(_OWNER + locking, facts_of_run)
    return tuple(found[0]) if found else None


def spare_lasting(execution_ids: Collection[int]) -> None:
    """These executions are about to be pruned, and their other entries go with them."""
    lasting = LedgerEntry.objects.filter(execution__in=execution_ids, is_lasting=True)
    lasting.exclude(execution__own_status__in=SUCCESSES).update(execution=None)
