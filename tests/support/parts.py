"""Finding real programs, and waiting for what they do."""

import os
import shutil
import socket
import time
from datetime import UTC, datetime, timedelta

import pytest

ON_POSTGRESQL = os.environ.get("TEST_DATABASE") == "postgresql"
#: Where the clock of a test starts: on a Monday.
FIRST_MOMENT = datetime(2027, 1, 4, 0, 0, 30, tzinfo=UTC).timestamp()


def program(name, package, *folders):
    """The path of a system program. Without it the test is skipped, or in CI fails."""
    search = os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"])
    if path := shutil.which(name, path=search):
        return path
    return missing(f"needs the system package {package}")


def missing(message):
    """Skip the test, or in CI fail it."""
    return pytest.fail(message) if os.environ.get("CI") else pytest.skip(message)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wait_for(check, seconds=60):
    """The first true value that `check` returns."""
    give_up = time.monotonic() + seconds
    while not (value := check()):
        if time.monotonic() > give_up:
            code = check.__code__
            pytest.fail(f"waited {seconds} s for {code.co_filename}:{code.co_firstlineno}")
        time.sleep(0.05)
    return value


def keep_clear_of(hour, minutes):
    """If this hour of the day (UTC) strikes within so many minutes, wait until it has."""
    now = datetime.now(UTC)
    left = (now.replace(hour=hour, minute=0, second=0, microsecond=0) - now) % timedelta(days=1)
    if left < timedelta(minutes=minutes):
        time.sleep(left.total_seconds() + 1)
