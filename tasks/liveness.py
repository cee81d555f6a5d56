"""Which workers are alive.

A worker holds a lock on a file in the home for as long as its process lives, so on its own host
its death is known at once, whatever the clocks do. From elsewhere only its heartbeat tells.
"""

import fcntl
import socket
from pathlib import Path
from typing import TextIO

from django.conf import settings

from tasks.db.lock import is_postgresql
from tasks.models import Worker

#: The names of the lock files that this process holds.
_own_files: set[str] = set()


def run_folder() -> Path:
    folder: Path = settings.DUELINE_HOME / "run"
    return folder


def lock_file(token: str) -> Path:
    return run_folder() / f"{token}.worker"


def hold(token: str, text: str) -> TextIO:
    """Make the worker's file, with a text for others to read, and lock it until it is closed."""
    run_folder().mkdir(exist_ok=True)
    file = lock_file(token).open("w")
    fcntl.flock(file, fcntl.LOCK_EX)
    file.write(text)
    file.flush()
    _own_files.add(lock_file(token).name)
    return file


def read_if_held(path: Path) -> str | None:
    """The lock file's text, or None if its worker is gone."""
    try:
        with path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return file.read()
    except FileNotFoundError:
        pass
    return None


def addresses_of_others() -> list[str]:
    """The wake-up ports in the lock files of other processes' live workers."""
    others = [path for path in run_folder().iterdir() if path.name not in _own_files]
    return [text for path in others if path.suffix == ".worker" and (text := read_if_held(path))]


def has_died_here(worker: Worker) -> bool:
    path = lock_file(worker.token)
    is_here = not is_postgresql() or (worker.host == socket.gethostname() and path.exists())
    return is_here and read_if_held(path) is None


def live_workers() -> list[Worker]:
    """The workers that are running or draining, and were heard from within the lease."""
    heard_from = Worker.objects.heard_from().order_by("name", "pk")
    return [worker for worker in heard_from if not has_died_here(worker)]


def released_workers() -> list[Worker]:
    """The live workers of version 0.1.0, which knows nothing of business dates and waits."""
    return [worker for worker in live_workers() if is_released(worker)]


def is_released(worker: Worker) -> bool:
    # Every worker stores a heartbeat before it takes work, and later versions add `lock_times`.
    return worker.lock_times is None and worker.heartbeat_at > worker.started_at


def silent_here() -> list[Worker]:
    """The workers whose process lives on this host, though their heartbeat is not being stored."""
    held = [path.stem for path in run_folder().glob("*.worker") if read_if_held(path) is not None]
    workers = Worker.objects.filter(token__in=held).exclude(state=Worker.State.STOPPED)
    return list(workers.exclude(pk__in=Worker.objects.heard_from()).order_by("name"))
