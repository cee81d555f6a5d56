"""Judges waits for files by what the checks have stored, and keeps the rows that ask for checks.

Nothing here looks at a folder: tasks/engine/watches/awaited_folders.py does, outside the lock.
"""

from collections.abc import Collection, Sequence
from datetime import datetime

from django.db.models import QuerySet
from django.utils.translation import gettext_noop as _

from servers.models import MaintenanceWindow, Server
from tasks.db import bulk
from tasks.db.prepared import prepared
from tasks.details import Wording
from tasks.engine.resume_plans import parts_of
from tasks.engine.waits import file_rows, folder_grants
from tasks.engine.waits.file_paths import Target, Targets
from tasks.engine.waits.verdicts import State, Verdict
from tasks.models import Execution, Project, Wait
from tasks.models.awaited_file import AwaitedFile, FileNeed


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
        self._half_done = _half_done(waiters)
        self._targets = Targets(waiters)
        self._projects = Project.objects.in_bulk({waiter.task.project_id for waiter in waiters})
        self._servers = Server.objects.only("name").in_bulk()
        self._closed = MaintenanceWindow.objects.at(now).ends()
        self._refusals: dict[tuple[int, int | None], str] = {}

    def verdict(self, waiter: Execution, wait: Wait) -> Verdict:
        if waiter.pk in self._half_done:
            return Verdict(State.MET)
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
        file_ids = file_rows.join({each.file_key: each for each in wanted.values()}, self._now)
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
        file_rows.drop_unused({need.file_id for need in outdated if need.file_id})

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


def _half_done(waiters: Sequence[Execution]) -> set[int]:
    """The waiters that go on from an earlier try's work, which may have taken the file."""
    found = set()
    for ids in bulk.batches(each.pk for each in waiters if each.resumed_from_id or each.parent_id):
        for pk, plan in Execution.objects.filter(pk__in=ids).values_list("pk", "resume_plan"):
            below = (part for step in plan.get("steps", {}).values() for part in parts_of(step))
            if any("own" in part or "done" in part for part in (plan, *below)):
                found.add(pk)
    return found


def forget(execution_ids: Collection[int]) -> None:
    """Under the lock: these executions have ended."""
    if execution_ids and (needs := _needs_of(execution_ids)):
        _delete(needs)
        file_rows.drop_unused({need.file_id for need in needs if need.file_id})


def _delete(needs: Sequence[FileNeed]) -> None:
    for ids in bulk.batches(need.pk for need in needs):
        FileNeed.objects.filter(pk__in=ids).delete()


@prepared
def _needs_of(execution_ids: Collection[int]) -> QuerySet[FileNeed]:
    return FileNeed.objects.filter(execution__in=execution_ids)


@prepared
def _files_by_id(ids: Collection[int]) -> QuerySet[AwaitedFile]:
    files = AwaitedFile.objects.filter(pk__in=ids).select_related("folder")
    return files.only("key", "unsettled", "folder__problem", "folder__is_missing")
