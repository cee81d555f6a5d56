"""Where Python maintains come from: the home's files and installed packages."""

from contextlib import suppress
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from django.conf import settings

from tasks.actions.maintains.loading import HOME_PACKAGE

Fingerprint = tuple[object, ...]


def folder() -> Path:
    home: Path = settings.DUELINE_HOME
    return home / "maintains"


def sources() -> dict[str, str]:
    """The modules to import, each with the name that people know it by."""
    files = sorted(path for path in folder().glob("*.py") if not path.name.startswith(("_", ".")))
    return {f"{HOME_PACKAGE}.{path.stem}": path.name for path in files} | _installed()


def fingerprint() -> Fingerprint:
    """Changes with any Python file in the folder, so also with one that others only import."""
    marks: list[object] = [folder()]
    for path in sorted(folder().rglob("*.py")):
        with suppress(OSError):
            status = path.stat()
            marks.append((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return tuple(marks)


@cache
def _installed() -> dict[str, str]:
    return {each.module: each.module for each in entry_points(group="dueline.maintains")}
