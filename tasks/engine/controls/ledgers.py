"""Reads and writes the entries of `dueline.ledger`."""

from collections.abc import Collection, Mapping

from django.db.models import Exists, OuterRef

from dueline.ledger import Facts
from tasks.db import bulk
from tasks.db.lock import side_transaction
from tasks.models import Execution, LedgerEntry, Status
from tasks.models.status import SUCCESSES
from tasks.runtime.spec import ClaimedAttempt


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
        # Recovery locks the same row, so it either sees these entries or has them refused.
        running = Execution.objects.filter(
            pk=attempt.pk, attempt=attempt.attempt, worker_id=worker_id, status=Status.RUNNING
        )
        if not (found := running.select_for_update().values_list("task", "target").first()):
            return False
        owner = {"task_id": found[0], "target": found[1]}
        for keys in bulk.batches(key for key, facts in changes.items() if facts is None):
            LedgerEntry.objects.filter(**owner, key__in=keys).delete()
        LedgerEntry.objects.bulk_create(
            [
                LedgerEntry(
                    **owner,
                    key=key,
                    execution_id=attempt.pk,
                    facts=facts,
                    is_lasting=key in lasting,
                )
                for key, facts in changes.items()
                if facts is not None
            ],
            update_conflicts=True,
            unique_fields=["task", "target", "key"],
            update_fields=["execution", "facts", "is_lasting"],
        )
        return True


def spare_lasting(execution_ids: Collection[int]) -> None:
    """These executions are about to be pruned, and their other entries go with them."""
    lasting = LedgerEntry.objects.filter(execution__in=execution_ids, is_lasting=True)
    lasting.exclude(execution__own_status__in=SUCCESSES).update(execution=None)
