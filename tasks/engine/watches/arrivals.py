"""Compares a folder's listing with what its watch has seen, and launches for each settled file.

A folder may hold 500,000 files, so `compare` runs before the engine's lock is taken and writes
nothing. `store` runs under the lock, and writes only what differs.
"""

import posixpath
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F

from dueline import Failure
from servers.folders import FileInfo, Listing, name_matcher
from tasks.db import bulk
from tasks.engine.lifecycle import transitions
from tasks.engine.queue import drafts
from tasks.engine.queue.gates.overlap import QUEUE_LIMIT
from tasks.engine.watches import file_dates
from tasks.engine.watches.server_clock import Seen, shift_of
from tasks.masking import storable
from tasks.models import Execution, Reason, SeenFile, Task, Trigger, Watch
from tasks.models.status import Variant
from tasks.timetables import last_planned

#: The wait for the next check, if settled files did not fit in the task's queue.
LOOK_AGAIN = timedelta(seconds=10)
_NAMES_SHOWN = 10


@dataclass
class Comparison:
    """How a listing differs from a watch's `SeenFile` rows. It is valid only while they stand."""

    #: When the listing was complete. Whether a file has settled is judged as of this moment, since
    #: nobody looks at the folder during the wait for the lock.
    at: datetime
    #: The seconds by which the server's clocks have moved.
    shift: float
    #: Files that have appeared or changed.
    new: list[SeenFile] = field(default_factory=list)
    #: Unchanged files whose time the server tells for the first time.
    dated: list[SeenFile] = field(default_factory=list)
    #: The rows of files that have changed or gone.
    outdated_ids: list[int] = field(default_factory=list)
    #: Names that the pattern no longer takes. Their rows are kept in case it is changed back.
    unmatched: set[str] = field(default_factory=set)
    #: The names of new files that count as already there, and so do not launch.
    ignored: list[str] = field(default_factory=list)
    note: str = ""
    has_settled_files: bool = False
    #: When the next file will have settled.
    next_settles_at: datetime | None = None
    #: The variables with which files are launched.
    overrides: dict[str, str] = field(default_factory=dict)


def compare(watch: Watch, listing: Listing, now: datetime) -> Comparison:
    seen = _seen(watch)
    found = Comparison(now, shift_of(watch, seen, listing, now))
    if found.shift:
        seen = {name: row.moved_by(found.shift) for name, row in seen.items()}
    was_looked_for = _looked_for_before(watch, seen, listing)
    ignores = watch.existing == Watch.Existing.IGNORE
    waiting_since = set()
    for file in listing.files:
        if (row := seen.get(file.name)) and file.is_same_as(row.size, row.modified):
            del seen[file.name]
            if row.modified is None and file.modified is not None:
                found.dated.append(SeenFile(pk=row.pk, modified=file.modified))
            if not row.launched:
                waiting_since.add(row.unchanged_since)
            continue
        was_hidden = _was_hidden_from_the_release(watch, listing, file)
        has_arrived = was_looked_for(file.name) and not was_hidden
        is_ignored = was_hidden or (ignores and not has_arrived)
        found.new.append(
            SeenFile(
                watch_id=watch.pk,
                name=file.name,
                size=file.size,
                modified=file.modified,
                unchanged_since=now,
                written_after=watch.listed_at if has_arrived else None,
                launched=is_ignored,
            )
        )
        if not is_ignored:
            waiting_since.add(now)
    # The files that are left in `seen` have changed, have gone, or were not looked for.
    matches = name_matcher(watch.pattern, watch.regex)
    found.unmatched = {name for name in seen if not matches(name)}
    found.outdated_ids = [row.pk for name, row in seen.items() if name not in found.unmatched]
    found.ignored = sorted(file.name for file in found.new if file.launched)
    notes = [*_notes(found.shift, len(found.ignored)), *listing.notes]
    found.note = storable(" ".join(notes))[:2000]
    settle_times = [since + timedelta(seconds=watch.settle) for since in waiting_since]
    found.next_settles_at = min((at for at in settle_times if at > now), default=None)
    if any(at <= now for at in settle_times):
        found.has_settled_files, found.overrides = True, _overrides(watch.task)
    return found


def store(watch: Watch, found: Comparison, began: datetime, now: datetime) -> None:
    """Inside the engine's transaction. It changes `watch`, which the caller saves."""
    if found.shift:
        watch.files.update(modified=F("modified") + found.shift)
        # If the shift was really a new version of the files, the age of the old version must not
        # make the next one look like a change of the clocks too.
        watch.files.filter(launched=True).update(unchanged_since=found.at)
    for ids in bulk.batches(found.outdated_ids):
        SeenFile.objects.filter(pk__in=ids).delete()
    bulk.insert(found.new)
    bulk.update(found.dated, ["modified"])
    if found.ignored and watch.listed_source and watch.listed_source != watch.source:
        _record_ignored(watch, found.ignored, now)
    watch.note = found.note
    watch.listed, watch.listed_at, watch.listed_source = True, began, watch.source
    if watch.task.is_paused(now):
        return
    watch.next_check_at = found.next_settles_at
    if found.has_settled_files:
        _launch_settled(watch, found, now)


def _seen(watch: Watch) -> dict[str, Seen]:
    return {name: Seen(*row) for name, *row in watch.files.values_list("name", *Seen._fields)}


def _was_hidden_from_the_release(watch: Watch, listing: Listing, file: FileInfo) -> bool:
    """Whether this is an old hidden file, found by the first check after an upgrade from 0.1.0.

    That release's FTP listings left out hidden files, so such a file has not just arrived.
    """
    if not watch.listed or watch.listed_at or not watch.checked_at or file.modified is None:
        return False
    # A day's margin, since the time may be the server's local one.
    is_old = file.modified < (watch.checked_at - timedelta(days=1)).timestamp()
    return is_old and listing.times_may_be_local and file.name.startswith(".")


def _looked_for_before(
    watch: Watch, seen: dict[str, Seen], listing: Listing
) -> Callable[[str], bool]:
    """Whether the last check would have found a name. If not, its file was "already there"."""
    source = watch.source
    before = watch.listed_source or source
    has_moved = any(before[key] != source[key] for key in ("login", "path"))
    # A file that is known already shows that this is the same folder, reached in another way.
    known = (
        file
        for file in listing.files
        if (row := seen.get(file.name)) and file.is_same_as(row.size, row.modified)
    )
    if not watch.listed or (has_moved and not any(known)):
        return lambda _name: False
    if before == source:
        return lambda _name: True
    matched = name_matcher(before["pattern"], before["regex"])
    is_too_slow = False

    def was_matched(name: str) -> bool:
        nonlocal is_too_slow
        try:
            return not is_too_slow and matched(name)
        except Failure:
            # The former expression timed out, and might do so again for each further name.
            is_too_slow = True
            return False

    return was_matched


def _notes(shift: float, ignored: int) -> Iterator[str]:
    if shift:
        yield f"All times moved by {shift / 3600:+g} h, as when the server's clocks change."
    if ignored:
        yield f"Files that were already there, and are ignored: {ignored:,}."


def _record_ignored(watch: Watch, names: list[str], now: datetime) -> None:
    """Tell the user, since a server's new address may lead to files that nobody has loaded."""
    detail = (
        "The watch was changed, and it ignores the files that it then finds. "
        f"It passed over {len(names):,}: {', '.join(names[:_NAMES_SHOWN])}."
    )
    key = f"ignored:{uuid.uuid4().hex}"
    reason, detail = Reason.CONDITION, storable(detail)[:2000]
    skip = drafts.skip(
        watch.task, key, now, now, reason, detail, trigger=Trigger.FILE, variant=Variant.CHECK
    )
    transitions.enqueue([skip], now)


def _launch_settled(watch: Watch, found: Comparison, now: datetime) -> None:
    """A file is marked as launched in the transaction that stores its execution: exactly once."""
    task, settle = watch.task, timedelta(seconds=watch.settle)
    room = max(QUEUE_LIMIT - task.executions.live().without_items().count(), 0)
    settled = watch.files.filter(launched=False, unchanged_since__lte=found.at - settle)
    # One more than fits is read, which shows whether any are left over.
    oldest = settled.order_by("modified", "name")[: room + 1 + len(found.unmatched)]
    new: list[Execution] = []
    launched = []
    fields: dict[str, Any] = {
        "trigger": Trigger.FILE,
        "variant": Variant.FILE,
        "given": found.overrides,
    }
    for pk, name in oldest.values_list("pk", "name"):
        if name in found.unmatched:
            continue
        path = posixpath.join(watch.path, name)
        # A changed file gets a new row, so the row stands for the file's version.
        runs = file_dates.drafts_for(watch, f"file:{pk}", path, now, **fields)
        if len(new) + len(runs) > room:
            again_at = now + LOOK_AGAIN
            watch.next_check_at = min(watch.next_check_at or again_at, again_at)
            break
        new += runs
        launched.append(pk)
    transitions.enqueue(new, now)
    for ids in bulk.batches(launched):
        SeenFile.objects.filter(pk__in=ids).update(launched=True)


def _overrides(task: Task) -> dict[str, str]:
    """The variables of the schedule that asked for the latest check."""
    if not any(schedule.parameters for schedule in task.schedules.all()):
        return {}
    planned = last_planned(task)
    return dict(max(planned, key=planned.__getitem__).parameters) if planned else {}
