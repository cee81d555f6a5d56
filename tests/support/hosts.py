"""Running a command for real, without the engine: on this host, or on an sshd."""

import uuid
from contextlib import suppress

import psutil
import pytest

from dueline import Context
from servers.ssh import SshHost
from servers.ssh.work import RemoteWork
from servers.work import Terms
from tasks.runtime.keeper.client import Keeper
from tasks.runtime.keeper.local import LocalHost

SHELLS = ("dash", "bash", "busybox")
EVERY_HOST = ["local", *SHELLS, *(f"detached {shell}" for shell in SHELLS)]


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def pids_in(path):
    """The process ids that a test's command has written, one a line."""
    return [int(word) for word in path.read_text().split()] if path.exists() else []


@pytest.fixture(scope="session")
def shared_keeper():
    keeper = Keeper()
    yield keeper
    keeper.close()


class Detaching:
    """Runs each command as an attempt's work."""

    def __init__(self, server):
        self._server = server

    def run(self, command, output, interrupted):
        work = RemoteWork(self._server, Terms(uuid.uuid4().hex, seconds_left=3600))
        try:
            return work.run(command, output, interrupted)
        finally:
            work.forget()


@pytest.fixture(params=["local", "ssh"])
def host_context(request):
    """A Context for each place. Indirectly, a shell's name asks for an sshd with that `sh`."""
    if request.param == "local":
        with request.getfixturevalue("shared_keeper").guard(uuid.uuid4().hex, False) as guard:
            yield Context(host=LocalHost(guard), guard=guard)
    elif request.param.startswith("detached "):
        server = request.getfixturevalue("sshd_with_shell")(request.param.split()[1]).server()
        yield Context(host=Detaching(server), server=server)
    else:
        server = (
            request.getfixturevalue("sshd")
            if request.param == "ssh"
            else request.getfixturevalue("sshd_with_shell")(request.param)
        ).server()
        yield Context(host=SshHost(server), server=server)
