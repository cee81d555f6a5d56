"""Makes and deletes the rows that waiters share: one for each file, and one for each folder.

Every function here runs under the engine's lock.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, QuerySet

from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.engine.waits.file_paths import Target
from tasks.models.awaited_file import AwaitedFile, AwaitedFolder, FileNeed

#: The time between a folder's first checks. New waiters never bring a check on sooner.
SHORTEST_INTERVAL = timedelta(seconds=3)


def drop_unused(file_ids: Collection[int]) -> None:
    """Delete those of the files that nobody waits for, and the folders that this leaves empty."""
    for ids in bulk.batches(file_ids):
        is_needed = Exists(FileNeed.objects.filter(file=OuterRef("pk")))
        unused = AwaitedFile.objects.filter(~is_needed, pk__in=ids)
        if folder_ids := set(unused.values_list("folder", flat=True)):
            unused.only("pk").delete()
            has_files = Exists(AwaitedFile.objects.filter(folder=OuterRef("pk")))
            AwaitedFolder.objects.filter(~has_files, pk__in=folder_ids).only("pk").delete()


def join(targets: dict[str, Target], now: datetime) -> dict[str, int]:
    """The ids of the targets' rows by key. Missing rows are made."""
    if not targets:
        return {}
    folder_ids = _join_folders({each.folder_key: each for each in targets.values()}, now)
    known = dict(_file_ids_by_key(targets))
    bulk.insert(
        [
            AwaitedFile(
                key=key,
                folder_id=folder_ids[target.folder_key],
                project_id=target.project_id,
                pattern="" if target.secrets else target.pattern,
                secret_pattern=target.pattern if target.secrets else "",
                settle=target.settle,
            )
            for key, target in targets.items()
            if key not in known
        ]
    )
    return dict(_file_ids_by_key(targets))


def _join_folders(targets: dict[str, Target], now: datetime) -> dict[str, int]:
    """Have the targets' folders checked soon, and return their ids by key."""
    known = {folder.key: folder for folder in _folders_by_key(targets)}
    for folder in known.values():
        folder.joined_at = now
        # A server that refuses the login must not be asked more often for each new waiter.
        if folder.checked_at and not folder.problem:
            soonest = max(now, folder.checked_at + SHORTEST_INTERVAL)
            folder.next_check_at = min(folder.next_check_at, soonest)
    bulk.update(list(known.values()), ["joined_at", "next_check_at"])
    bulk.insert(
        [
            AwaitedFolder(
                key=key,
                server_id=target.server_id,
                path=target.folder,
                secrets=dict(target.secrets),
                route=target.route,
                joined_at=now,
                next_check_at=now,
            )
            for key, target in targets.items()
            if key not in known
        ]
    )
    return {folder.key: folder.pk for folder in _folders_by_key(targets)}


@prepared
def _file_ids_by_key(keys: Collection[str]) -> QuerySet[AwaitedFile, tuple[str, int]]:
    return AwaitedFile.objects.filter(key__in=keys).values_list("key", "pk")


@prepared
def _folders_by_key(keys: Collection[str]) -> QuerySet[AwaitedFolder]:
    return AwaitedFolder.objects.filter(key__in=keys).defer("path", "secrets")
