"""Tells workers that there is something to claim. Only a hint: they also poll each second."""

import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import connection, transaction

from tasks import liveness
from tasks.db.lock import is_postgresql

logger = logging.getLogger(__name__)

_CHANNEL = "dueline"

#: Set when this process's dispatcher should look at the queue.
alarm = threading.Event()


class _ThisThread(threading.local):
    alarm = alarm


_this_thread = _ThisThread()


@contextmanager
def diverted() -> Iterator[threading.Event]:
    """For a thread that looks at the queue itself: its wake-ups set this event instead of `alarm`.

    They set it at once, before the commit. Other processes are woken as always.
    """
    _this_thread.alarm = threading.Event()
    try:
        yield _this_thread.alarm
    finally:
        _this_thread.alarm = alarm


def wake_workers() -> None:
    """Wake the workers once the transaction commits."""
    if _this_thread.alarm is alarm:
        transaction.on_commit(alarm.set)
    else:
        _this_thread.alarm.set()
    if is_postgresql():
        with connection.cursor() as cursor:
            cursor.execute(f"NOTIFY {_CHANNEL}")
    else:
        transaction.on_commit(_wake_by_udp)


def _wake_by_udp() -> None:
    with suppress(OSError):
        for port in liveness.addresses_of_others():
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                sender.sendto(b"!", ("127.0.0.1", int(port)))


def listen() -> str:
    """Set `alarm` at each wake-up. Returns the UDP port for the lock file; "" on PostgreSQL."""
    if is_postgresql():
        threading.Thread(target=_listen_to_postgresql, name="wakeup", daemon=True).start()
        return ""
    listener = socket.socket(type=socket.SOCK_DGRAM)
    listener.bind(("127.0.0.1", 0))
    threading.Thread(target=_listen_to_udp, args=[listener], name="wakeup", daemon=True).start()
    return str(listener.getsockname()[1])


def _listen_to_udp(listener: socket.socket) -> None:
    while True:
        listener.recv(1)
        alarm.set()


def _listen_to_postgresql() -> None:
    while True:
        try:
            with connection.cursor() as cursor:
                cursor.execute(f"LISTEN {_CHANNEL}")
            for _ in connection.connection.notifies():
                alarm.set()
        except Exception as error:
            logger.debug("Not listening for launches: %s", error)
            connection.close()
            time.sleep(1)
