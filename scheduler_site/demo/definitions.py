"""The definitions of night.yaml, moved to a given time and into this home."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils import timezone

from scheduler_site.definitions.parsing.files import DefinitionFile

PROJECT = "demo-shop"

_FILE = Path(__file__).with_name("night.yaml")
_WRITTEN_FOLDER = "~/demo-shop"
_WRITTEN_START = datetime.combine(date.min, time(1))
#: A night that starts this late gets a business day that lasts until morning, as a real one has.
_LATE_HOUR, _MORNING = 22, "06:00"


def folder() -> Path:
    return Path(settings.DUELINE_HOME, "demo")


def task_names() -> list[str]:
    return [task["name"] for task in _written()["tasks"]]


def tasks_at(*starts: datetime) -> list[dict[str, Any]]:
    """Due at each start, with the deadlines of the last. A stored `approval` is left as it is."""
    start = starts[-1]
    tasks: list[dict[str, Any]] = _written()["tasks"]
    # A deadline is a time of day, which is ambiguous while the clocks change.
    offsets = {timezone.localtime(start + timedelta(hours=n)).utcoffset() for n in (-1, 1)}
    zone = timezone.get_default_timezone() if len(offsets) == 1 else UTC
    for task in tasks:
        task.pop("approval", None)
        # The shell gets the folder in a variable, so that any name of a home is safe.
        if _WRITTEN_FOLDER in task["command"]:
            task["command"] = task["command"].replace(_WRITTEN_FOLDER, '"$folder"')
            task["parameters"] = [{"name": "folder", "value": str(folder())}]
        for wait in task.get("waits_for", ()):
            if isinstance(wait, dict):
                wait["file"] = wait["file"].replace(_WRITTEN_FOLDER, "${folder}")
                task["parameters"] = [{"name": "folder", "value": str(folder())}]
        if "schedules" in task:
            # With `missed`, the night also begins if its worker starts late.
            task |= {"schedules": [{"at": at.isoformat()} for at in starts], "missed": "latest"}
        if "deadline" in task:
            written = datetime.combine(date.min, time.fromisoformat(task["deadline"]))
            # Rounded up to a whole minute.
            deadline = start + (written - _WRITTEN_START) + timedelta(seconds=59)
            task["deadline"] = f"{deadline.astimezone(zone):%H:%M}"
        if zone is UTC:
            task["time_zone"] = "UTC"
    return tasks


def first_night(start: datetime, people: Sequence[str]) -> dict[str, Any]:
    """`people` approve, and get the reports."""
    document, tasks = _written(), tasks_at(start)
    for written, task in zip(document["tasks"], tasks, strict=True):
        if "approval" in written and people:
            task["approval"] = {"by": list(people)}
    (project,) = document["projects"]
    project["reports"] = [each | {"users": list(people)} for each in project["reports"] if people]
    if timezone.localtime(start).hour >= _LATE_HOUR:
        project["day_starts"] = _MORNING
    return document | {"tasks": tasks}


def _written() -> dict[str, Any]:
    document: dict[str, Any] = DefinitionFile(_FILE.name, _FILE.read_bytes()).document
    return document
