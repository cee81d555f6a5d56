"""One check of a folder in which executions wait for files.

The folder is listed and compared before the engine's lock is taken. Only the check that holds the
claim writes what was seen, so under the lock it is enough to know that the claim still stands.
"""

import posixpath
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from dueline import Failure, Server
from servers.folders import FileInfo, MissingFolder, list_files
from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.engine.lifecycle import samples, transitions
from tasks.engine.waits import file_rows, folder_grants
from tasks.engine.waits.file_paths import Targets, digest
from tasks.engine.watches.awaited_names import Patterns
from tasks.masking import mask, storable
from tasks.models import Execution, Project, Wait
from tasks.models.awaited_file import AwaitedFile, AwaitedFolder, FileNeed

#: Also the interval after a check that failed, so that a wrong password locks no account at once.
LONGEST_INTERVAL = timedelta(seconds=60)
#: The interval is this part of the time since the latest waiter came.
_BACKOFF = 0.1
#: A check takes time for each awaited file, so a folder with thousands is checked less often.
_INTERVAL_PER_FILE = timedelta(milliseconds=6)
#: How many of a glob's matches are followed at once. One that settles is enough.
_MATCHES_FOLLOWED = 100
#: How many waiters' paths one check works out again. They take turns.
_PATHS_REVIEWED = 100

_Unsettled = dict[str, list[Any]]


class _File(NamedTuple):
    """The columns of an AwaitedFile. Building the models would be slow for thousands."""

    pk: int
    project_id: int
    pattern: str
    secret_pattern: str
    settle: int
    unsettled: _Unsettled | None


@dataclass
class _Findings:
    #: By the id of each file that has settled: the match's name, or nothing if that is secret.
    settled: dict[int, str] = field(default_factory=dict)
    #: The files whose unsettled matches differ from the stored ones.
    changed: list[AwaitedFile] = field(default_factory=list)
    settle_times: list[datetime] = field(default_factory=list)
    awaited_count: int = 0
    is_missing: bool = False
    problem: str = ""


def check(folder: AwaitedFolder) -> None:
    needs = FileNeed.objects.filter(file__folder=folder)
    if not _drop_abandoned(folder, needs):
        return
    moved_ids = _moved_waiters(folder, needs)
    found = _look(folder) if folder.path else _Findings()
    with engine_transaction():
        still_mine = AwaitedFolder.objects.filter(
            pk=folder.pk, claimed_at=folder.claimed_at, claimed_by=folder.claimed_by_id
        )
        if not (joined_at := still_mine.values_list("joined_at", flat=True).first()):
            return
        now = timezone.now()
        still_mine.update(
            claimed_at=None,
            claimed_by=None,
            checked_at=now,
            next_check_at=_next_check(found, now - joined_at, now),
            is_missing=found.is_missing,
            problem=found.problem,
            reviewed_up_to=folder.reviewed_up_to,
        )
        bulk.update(found.changed, ["unsettled"])
        _tell_waiters(folder, found.settled)
        if concerned := {*_mark_as_met(list(found.settled), now), *moved_ids}:
            transitions.reconsider(concerned, now)


def _drop_abandoned(folder: AwaitedFolder, needs: QuerySet[FileNeed]) -> bool:
    """Delete what nobody waits for any more. Returns whether the folder is still wanted.

    The gate does so at once where it can. It does not see an edit that takes out a task's last
    file, or what a worker of version 0.1.0 does.
    """
    waits_for_files = Exists(Wait.objects.filter(task=OuterRef("task")).exclude(file=""))
    waiters = Execution.objects.live().filter(waits_for_files, admitted=False)
    abandoned = needs.filter(~Exists(waiters.filter(pk=OuterRef("execution"))))
    unused = folder.files.filter(~Exists(FileNeed.objects.filter(file=OuterRef("pk"))))
    if not abandoned.exists() and not unused.exists():
        return True
    with engine_transaction():
        abandoned.delete()
        file_rows.drop_unused(list(unused.values_list("pk", flat=True)))
        return AwaitedFolder.objects.filter(pk=folder.pk).exists()


def _moved_waiters(folder: AwaitedFolder, needs: QuerySet[FileNeed]) -> list[int]:
    """The waiters to judge again, if a path has changed with a property or a calendar.

    This moves `folder.reviewed_up_to` on.
    """
    movable = needs.filter(may_move=True).order_by("pk")
    turn = movable.filter(pk__gt=folder.reviewed_up_to)
    rows = list(turn.values_list("pk", "execution", "file__key")[: _PATHS_REVIEWED + 1])
    folder.reviewed_up_to = rows[-2][0] if len(rows) > _PATHS_REVIEWED else 0
    if not rows:
        return []
    reviewed = Execution.objects.filter(pk__in=[pk for _, pk, _ in rows]).select_related("task")
    waiters = list(reviewed.defer("result", "steps", "resume_plan"))
    targets, waiters_of = Targets(waiters), defaultdict(list)
    for waiter in waiters:
        waiters_of[waiter.task_id].append(waiter)
    current = {
        (waiter.pk, targets.of(waiter, wait).file_key)
        for wait in Wait.objects.filter(task__in=waiters_of).exclude(file="")
        for waiter in waiters_of[wait.task_id]
    }
    if all((pk, key) in current for _, pk, key in rows):
        return []
    # Whatever has moved one path has probably moved others.
    return list(movable.values_list("execution", flat=True))


def _look(folder: AwaitedFolder) -> _Findings:
    awaited = _granted_files(folder)
    found = _Findings(awaited_count=len(awaited))
    if not awaited:
        return found
    patterns = Patterns(file.pattern or file.secret_pattern for file in awaited)
    began, server = timezone.now(), None
    try:
        server = folder.server.as_data() if folder.server else None
        listed = list_files(server, folder.path, lambda name: bool(patterns.matching(name))).files
        matches = defaultdict(list)
        for entry in listed:
            for pattern in patterns.matching(entry.name):
                matches[pattern].append(entry)
    except MissingFolder:
        found.is_missing, matches = True, defaultdict(list)
    except Failure as failure:
        found.problem = mask(storable(str(failure)), _secrets(folder, server))[:1000]
        return found
    ended = timezone.now()
    for file in awaited:
        if (entries := matches.get(file.pattern or file.secret_pattern)) or file.unsettled:
            _compare(file, entries or [], began, ended, found)
    return found


def _granted_files(folder: AwaitedFolder) -> list[_File]:
    rows = [_File(*row) for row in folder.files.values_list(*_File._fields)]
    projects = Project.objects.filter(pk__in={row.project_id for row in rows})
    granted = {each.pk for each in projects if not folder_grants.refusal(each, folder.server)}
    return [row for row in rows if row.project_id in granted]


def _secrets(folder: AwaitedFolder, server: Server | None) -> list[str]:
    # A secret with a slash may lie partly in the folder's path and partly in the file's name.
    parts = [part for text in folder.secrets.values() for part in (text, *text.rsplit("/", 1))]
    return [*parts, *server.secrets] if server else parts


def _compare(
    file: _File, entries: Sequence[FileInfo], began: datetime, ended: datetime, found: _Findings
) -> None:
    """A match may have been read at any moment of the listing, so the least time is counted."""
    unsettled = _follow(file.unsettled or {}, entries, bool(file.secret_pattern), ended)
    if unsettled:
        oldest = min(datetime.fromisoformat(since) for _, _, since in unsettled.values())
        settles_at = oldest + timedelta(seconds=file.settle)
        if settles_at <= began or not file.settle:
            name = "" if file.secret_pattern else _newest_settled(file, entries, unsettled, began)
            found.settled[file.pk] = name
            return
        found.settle_times.append(settles_at)
    if unsettled != (file.unsettled or {}):
        found.changed.append(AwaitedFile(pk=file.pk, unsettled=unsettled or None))


def _newest_settled(
    file: _File, entries: Sequence[FileInfo], unsettled: _Unsettled, began: datetime
) -> str:
    limit = began - timedelta(seconds=file.settle)
    keys = {key for key, facts in unsettled.items() if datetime.fromisoformat(facts[2]) <= limit}
    settled = (each for each in entries if not file.settle or digest(each.name) in keys)
    return max(settled, key=lambda each: (each.modified or 0, each.name)).name


def _follow(
    before: Mapping[str, list[Any]], entries: Sequence[FileInfo], is_secret: bool, now: datetime
) -> _Unsettled:
    """The matches that have been unchanged for longest, as `AwaitedFile.unsettled` has them."""
    unchanged, fresh = {}, {}
    for entry in sorted(entries, key=lambda entry: entry.modified or 0):
        key = digest(entry.name, is_secret=is_secret)
        size, modified, since = before.get(key, (None, None, None))
        if entry.is_same_as(size, modified):
            unchanged[key] = [size, entry.modified or modified, since]
        else:
            fresh[key] = [entry.size, entry.modified, now.isoformat()]
    return dict([*unchanged.items(), *fresh.items()][:_MATCHES_FOLLOWED])


def _next_check(found: _Findings, waited: timedelta, now: datetime) -> datetime:
    shortest = max(file_rows.SHORTEST_INTERVAL, found.awaited_count * _INTERVAL_PER_FILE)
    interval = min(max(waited * _BACKOFF, shortest), LONGEST_INTERVAL)
    return min([now + (LONGEST_INTERVAL if found.problem else interval), *found.settle_times])


def _tell_waiters(folder: AwaitedFolder, settled: Mapping[int, str]) -> None:
    """Give each waiter its file's path, unless it waits for two files and so could mean either."""
    waits = Wait.objects.exclude(file="")
    others = waits.filter(task=OuterRef("task"), entry__gt=OuterRef("entry"))
    has_two = Exists(waits.filter(Exists(others), task=OuterRef("task")))
    for ids in bulk.batches(pk for pk, name in settled.items() if name and not folder.secrets):
        file_ids = dict(FileNeed.objects.filter(file__in=ids).values_list("execution", "file"))
        for some in bulk.batches(file_ids):
            waiters = list(Execution.objects.filter(~has_two, pk__in=some).only("pk"))
            for waiter in waiters:
                waiter.found_file = posixpath.join(folder.path, settled[file_ids[waiter.pk]])
            bulk.update(waiters, ["found_file"])


def _mark_as_met(file_ids: Sequence[int], now: datetime) -> list[int]:
    """Returns the ids of the executions that waited for these files."""
    met: list[tuple[int, str]] = []
    for ids in bulk.batches(file_ids):
        needs = FileNeed.objects.filter(file__in=ids)
        met += needs.values_list("execution", "key")
        needs.update(file=None)
    file_rows.drop_unused(file_ids)
    samples.note_files(met, now)
    return [waiter_id for waiter_id, _key in met]
