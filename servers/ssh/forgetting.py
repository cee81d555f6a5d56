"""Removes the folders of stored results from their servers, many in one session."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from dueline import Server
from dueline.output import MemoryOutput
from servers import network
from servers.ssh import SshHost, detached_script

logger = logging.getLogger(__name__)

#: Folders gather for this long after a removal, so that a burst does not double its sessions.
GATHER_SECONDS = 0.5
TIDY_SECONDS = 3600.0
_RETRY_SECONDS = (1, 5, 30, 120, 600, 3600, 4 * 3600)
_NAMES_AT_ONCE = 500

_changed = threading.Condition()
#: The folders that wait, for each server that has a thread to remove them.
_waiting: dict[Server, list[str]] = {}
_out_of_reach: set[Server] = set()
_tidied_at: dict[Server, float] = {}


def forget(server: Server, name: str, current_server: Callable[[], Server]) -> None:
    """`current_server` gives today's login, and raises if the server may not be contacted."""
    with _changed:
        if server not in _waiting:
            arguments = (server, current_server)
            threading.Thread(target=_remove_all, args=arguments, name="forget", daemon=True).start()
        _waiting.setdefault(server, []).append(name)


def finish(seconds: float) -> None:
    """Wait for the removals on the servers that answer, as before the process exits."""
    with _changed:
        _changed.wait_for(
            lambda: all(not names or key in _out_of_reach for key, names in _waiting.items()),
            seconds,
        )


def _remove_all(server: Server, current_server: Callable[[], Server]) -> None:
    pauses = iter(_RETRY_SECONDS)
    while names := _next_names(server):
        is_removed = _remove(server, current_server, names)
        pause = GATHER_SECONDS if is_removed else next(pauses, 0)
        with _changed:
            if is_removed or not pause:
                del _waiting[server][: len(names)]
                _out_of_reach.discard(server)
                pauses = iter(_RETRY_SECONDS)
            else:
                _out_of_reach.add(server)
            _changed.notify_all()
        if not pause:
            logger.warning("%d folders of commands are left on %s.", len(names), server.name)
        time.sleep(pause)


def _next_names(server: Server) -> list[str]:
    with _changed:
        if not (names := _waiting[server][:_NAMES_AT_ONCE]):
            del _waiting[server]
        return names


def _remove(server: Server, current_server: Callable[[], Server], names: list[str]) -> bool:
    now = time.monotonic()
    tidy = now >= _tidied_at.get(server, -TIDY_SECONDS) + TIDY_SECONDS
    command = detached_script.forget(names, tidy)
    give_up = now + 3 * network.ANSWER_SECONDS
    # A new connection also reads the pinned key from the database, which may be down.
    with suppress(Exception):
        SshHost(current_server()).run(command, MemoryOutput(), lambda: time.monotonic() > give_up)
        if tidy:
            _tidied_at[server] = now
        return True
    return False
