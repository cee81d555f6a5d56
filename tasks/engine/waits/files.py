"""Judges waits for files by what the checks have stored, and keeps the rows that ask for checks.

Nothing here looks at a folder: tasks/engine/watches/awaited_folders.py does, outside the lock.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, QuerySet
from django.utils.translation import gettext_noop as _

from servers.models import MaintenanceWindow, Server
from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.details import Wording
from tasks.engine.waits import folder_grants
from tasks.engine.waits.file_paths import Target, Targets
from tasks.engine.waits.verdicts import State, Verdict
from tasks.models import Execution, Project, Wait
from tasks.models.awaited_file import AwaitedFile, AwaitedFolder, FileNeed

#: The time between a folder's first checks. New waiters never bring a check on sooner.
SHORTEST_INTERVAL = timedelta(seconds=3)


def _wordings(code: str, here: str, on_server: str) -> tuple[Wording, Wording]:
    return Wording(code, here), Wording(f"{code}_on_server", on_server)


_ABSENT = _wordings(
    "file_absent",
    _("Waits for the file {file}."),
    _("Waits for the file {file} on {server}."),
)
_NO_FOLDER = _wordings(
    "file_without_folder",
    _("Waits for the file {file}, whose folder is not there yet."),
    _("Waits for the file {file} on {server}, whose folder is not there yet."),
)
_UNSETTLED = _wordings(
    "file_unsettled",
    _("Waits for the file {file}, which may still be being written."),
    _("Waits for the file {file} on {server}, which may still be being written."),
)
_UNCHECKABLE = _wordings(
    "file_uncheckable",
    _("Waits for the file {file}, which cannot be checked. {problem}"),
    _("Waits for the file {file} on {server}, which cannot be checked. {problem}"),
)
_IN_MAINTENANCE = Wording(
    "file_in_maintenance", _("Waits for the file {file} on {server}, which is in maintenance.")
)


class AwaitedFiles:
    """How the file waits of some executions stand. Only `store` writes."""

    def __init__(self, waiters: Sequence[Execution], now: datetime) -> None:
        self._now = now
        self._asked: dict[tuple[int, str], Target] = {}
        self._needs: dict[tuple[int, str], FileNeed] = {}
        if not waiters:
            return
        needs = _needs_of([waiter.pk for waiter in waiters])
        self._needs = {(need.execution_id, need.key): need for need in needs}
        file_ids = {need.file_id for need in needs if need.file_id}
        self._files = {file.pk: file for file in _files_by_id(file_ids)}
        self._targets = Targets(waiters)
        self._projects = Project.objects.in_bulk({waiter.task.project_id for waiter in waiters})
        self._servers = Server.objects.only("name").in_bulk()
        self._closed = set(MaintenanceWindow.objects.at(now).values_list("server", flat=True))
        self._refusals: dict[tuple[int, int | None], str] = {}

    def verdict(self, waiter: Execution, wait: Wait) -> Verdict:
        target = self._targets.of(waiter, wait)
        need = self._needs.get((waiter.pk, target.need_key))
        if need and need.file_id is None:
            return Verdict(State.MET)
        self._asked[waiter.pk, target.need_key] = target
        file = self._file_of(need, target)
        values = {"file": target.shown, "cause": target.cause}
        if target.server_id:
            values["server"] = self._servers[target.server_id].name
        which = bool(target.server_id)
        problem = target.problem or self._refusal(target)
        if not problem and target.server_id in self._closed:
            return Verdict(State.PENDING, _IN_MAINTENANCE(**values))
        if problem := problem or (file.folder.problem if file else ""):
            return Verdict(State.BLOCKED, _UNCHECKABLE[which](problem=problem, **values))
        if file and file.unsettled:
            return Verdict(State.PENDING, _UNSETTLED[which](**values))
        wordings = _NO_FOLDER if file and file.folder.is_missing else _ABSENT
        return Verdict(State.PENDING, wordings[which](**values))

    def store(self, waiting: Sequence[Execution]) -> None:
        """Under the lock: check for the files that these wait for, and for no other waiter's."""
        ids = {waiter.pk for waiter in waiting}
        wanted = {key: target for key, target in self._asked.items() if key[0] in ids}
        outdated = []
        for key, need in self._needs.items():
            if key in wanted and self._file_of(need, wanted[key]):
                del wanted[key]
            elif need.file_id:
                outdated.append(need)
        _delete(outdated)
        file_ids = _file_ids({each.file_key: each for each in wanted.values()}, self._now)
        bulk.insert(
            [
                FileNeed(
                    execution_id=pk,
                    key=key,
                    file_id=file_ids[target.file_key],
                    may_move=target.may_move,
                )
                for (pk, key), target in wanted.items()
            ]
        )
        # Last, so that a file which one waiter leaves and another joins keeps what was seen of it.
        drop_unused({need.file_id for need in outdated if need.file_id})

    def _file_of(self, need: FileNeed | None, target: Target) -> AwaitedFile | None:
        """The row by which the need is checked, unless the target has moved away from it."""
        file = self._files.get(need.file_id or 0) if need else None
        return file if file and file.key == target.file_key else None

    def _refusal(self, target: Target) -> str:
        pair = (target.project_id, target.server_id)
        if pair not in self._refusals:
            server = self._servers[target.server_id] if target.server_id else None
            self._refusals[pair] = folder_grants.refusal(self._projects[target.project_id], server)
        return self._refusals[pair]


def forget(execution_ids: Collection[int]) -> None:
    """Under the lock: these executions have ended."""
    if execution_ids and (needs := _needs_of(execution_ids)):
        _delete(needs)
        drop_unused({need.file_id for need in needs if need.file_id})


def drop_unused(file_ids: Collection[int]) -> None:
    """Delete those of the files that nobody waits for, and the folders that this leaves empty."""
    for ids in bulk.batches(file_ids):
        is_needed = Exists(FileNeed.objects.filter(file=OuterRef("pk")))
        unused = AwaitedFile.objects.filter(~is_needed, pk__in=ids)
        if folder_ids := set(unused.values_list("folder", flat=True)):
            unused.only("pk").delete()
            has_files = Exists(AwaitedFile.objects.filter(folder=OuterRef("pk")))
            AwaitedFolder.objects.filter(~has_files, pk__in=folder_ids).only("pk").delete()


def _delete(needs: Sequence[FileNeed]) -> None:
    for ids in bulk.batches(need.pk for need in needs):
        FileNeed.objects.filter(pk__in=ids).delete()


def _file_ids(targets: dict[str, Target], now: datetime) -> dict[str, int]:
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
def _needs_of(execution_ids: Collection[int]) -> QuerySet[FileNeed]:
    return FileNeed.objects.filter(execution__in=execution_ids)


@prepared
def _files_by_id(ids: Collection[int]) -> QuerySet[AwaitedFile]:
    files = AwaitedFile.objects.filter(pk__in=ids).select_related("folder")
    return files.only("key", "unsettled", "folder__problem", "folder__is_missing")


@prepared
def _file_ids_by_key(keys: Collection[str]) -> QuerySet[AwaitedFile, tuple[str, int]]:
    return AwaitedFile.objects.filter(key__in=keys).values_list("key", "pk")


@prepared
def _folders_by_key(keys: Collection[str]) -> QuerySet[AwaitedFolder]:
    return AwaitedFolder.objects.filter(key__in=keys).defer("path", "secrets")
