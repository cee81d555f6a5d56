"""Holds a folder's listing against what its watch has seen, and launches for each settled file."""

import posixpath
from datetime import datetime, timedelta
from typing import Any

from servers.folders import Listing, name_matcher
from tasks.engine import bulk, drafts, lifecycle
from tasks.engine.admission import QUEUE_LIMIT
from tasks.masking import storable
from tasks.models import Execution, SeenFile, Task, Trigger, Watch
from tasks.timetables import last_planned

#: When settled files did not fit in the task's queue.
LOOK_AGAIN = timedelta(seconds=10)


def compare(watch: Watch, listing: Listing, now: datetime) -> None:
    """Inside the engine's transaction. It changes `watch`, which the caller saves."""
    seen = {row[0]: row for row in watch.files.values_list("name", "pk", "size", "modified")}
    ignored = not watch.listed and watch.existing == Watch.Existing.IGNORE
    new = []
    for file in listing.files:
        if file.name in seen and seen[file.name][2:] == (file.size, file.modified):
            del seen[file.name]
        else:
            new.append(
                SeenFile(
                    watch_id=watch.pk,
                    name=file.name,
                    size=file.size,
                    modified=file.modified,
                    unchanged_since=now,
                    launched=ignored,
                )
            )
    # What is left has changed or gone. A name that the pattern no longer takes is not looked at,
    # and is remembered in case the pattern is changed back.
    matches = name_matcher(watch.pattern, watch.regex)
    for ids in bulk.batches(row[1] for name, row in seen.items() if matches(name)):
        SeenFile.objects.filter(pk__in=ids).delete()
    bulk.insert(new)
    watch.listed, watch.note = True, storable(" ".join(listing.notes))[:2000]
    if not watch.task.is_paused(now):
        _launch_settled(watch, {file.name for file in listing.files}, now)


def _launch_settled(watch: Watch, present: set[str], now: datetime) -> None:
    """A file is marked in the transaction that stores its execution, so none is dropped."""
    task, settle = watch.task, timedelta(seconds=watch.settle)
    waiting = watch.files.filter(launched=False).order_by("modified", "name")
    room = QUEUE_LIMIT - Execution.objects.live().filter(task=task).count()
    new: list[Execution] = []
    launched, later = [], []
    fields: dict[str, Any] = {"trigger": Trigger.FILE, "given": _overrides(task)}
    for pk, name, since in waiting.values_list("pk", "name", "unchanged_since"):
        if name not in present:
            continue
        if since + settle > now:
            later.append(since + settle)
            continue
        path = posixpath.join(watch.path, name)
        # A changed file gets a new row, so the row stands for the file's version.
        runs = drafts.runs(task, f"file:{pk}", now, now, file=path, **fields)
        if len(new) + len(runs) > room:
            later.append(now + LOOK_AGAIN)
            break
        new += runs
        launched.append(pk)
    lifecycle.enqueue(new, now)
    for ids in bulk.batches(launched):
        SeenFile.objects.filter(pk__in=ids).update(launched=True)
    watch.next_check_at = min(later, default=None)


def _overrides(task: Task) -> dict[str, str]:
    """Those of the schedule that asked for the latest check."""
    if not any(schedule.parameters for schedule in task.schedules.all()):
        return {}
    planned = last_planned(task)
    return dict(max(planned, key=planned.__getitem__).parameters) if planned else {}
