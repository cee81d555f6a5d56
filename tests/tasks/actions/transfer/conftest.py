from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

import dueline
from tasks.actions.transfer.action import TransferAction
from tests.support.ftp import FtpServer
from tests.support.sshd import Sshd
from tests.support.vsftpd import Vsftpd

KINDS = ("local", "sftp", "ftp", "ftps", "implicit", "pyftpdlib")


@dataclass
class End:
    """A folder on this host, and how a transfer reaches it."""

    folder: Path
    path: str
    server: dueline.Server | None = None

    def put(self, **files):
        for name, content in files.items():
            (self.folder / name).write_bytes(content)

    @property
    def files(self):
        return {each.name: each.read_bytes() for each in self.folder.iterdir() if each.is_file()}


@pytest.fixture(scope="session")
def sftp_only(tmp_path_factory):
    with Sshd(tmp_path_factory.mktemp("sftp"), "ForceCommand internal-sftp") as server:
        yield server


@pytest.fixture
def end(tmp_path, request):
    def make(kind, name):
        if kind == "pyftpdlib":
            server = stack.enter_context(FtpServer(tmp_path / name, tls=True))
            (server.root / name).mkdir()
            return End(server.root / name, f"/{name}", server.server())
        folder = tmp_path / name
        folder.mkdir()
        if kind == "local":
            return End(folder, str(folder))
        if kind == "sftp":
            return End(folder, str(folder), request.getfixturevalue("sftp_only").server())
        tls = {"ftp": False, "ftps": True}.get(kind, kind)
        server = stack.enter_context(Vsftpd(tmp_path / f"vsftpd-{name}", tls=tls))
        return End(folder, str(folder), server.server())

    with ExitStack() as stack:
        yield make


def transfer(source, target, context=None, pattern="*", **settings):
    """Run one attempt. Returns its context, which holds the outcome."""
    context = context or dueline.Context()
    ends = {"from_server": source.server, "to_server": target.server}
    context.servers = {key: server for key, server in ends.items() if server}
    given = {"from": f"{source.path}/{pattern}", "to": target.path} | settings
    context.outcome = TransferAction().run(given, context)
    return context
