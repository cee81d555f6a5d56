"""pyftpdlib on a loopback port, plain or with TLS, in a process of its own.

Not in a thread: it changes the working directory of its process as it serves.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import dueline


class FtpServer:
    user = "acme"
    password = "pass word ñ"

    def __init__(self, folder, *, tls=False, without=(), list_lines=None):
        """`without` names commands that it does not know; `list_lines` replace LIST's answer."""
        self.root = folder / "root"
        self.root.mkdir(parents=True)
        self.certificate = _certify(folder / "server.pem") if tls else ""
        self._list_file = folder / "list"
        if list_lines is not None:
            self.answer_list_with(list_lines)
        self._settings = {"folder": str(folder), "tls": tls, "without": list(without)}

    def __enter__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-m", "tests.support.ftp", json.dumps(self._settings)],
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parents[2],
        )
        with self._process.stdout as announcement:
            self.port = int(announcement.readline())
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._process.kill()
        self._process.wait()

    def answer_list_with(self, lines):
        self._list_file.write_bytes(b"".join(line + b"\r\n" for line in lines))

    def definition(self, name="bank", **changes):
        """An entry of a definition file's `servers`, or the fields of a Server row."""
        secure = {"type": "ftps", "certificate": self.certificate} if self.certificate else {}
        plain = {"name": name, "type": "ftp", "host": "127.0.0.1", "port": self.port}
        return plain | {"user": self.user, "password": self.password} | secure | changes

    def server(self, **changes):
        return dueline.Server(**self.definition(**changes))


def _certify(path):
    import trustme

    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    return authority.cert_pem.bytes().decode()


def _serve(folder, tls, without):
    import logging

    from pyftpdlib import authorizers, filesystems, handlers, servers

    folder = Path(folder)
    base = handlers.TLS_FTPHandler if tls else handlers.FTPHandler

    class Files(filesystems.AbstractedFS):
        def format_list(self, *arguments, **options):
            if (folder / "list").exists():
                return iter([(folder / "list").read_bytes()])
            return super().format_list(*arguments, **options)

    class Handler(base):
        abstracted_fs = Files
        authorizer = authorizers.DummyAuthorizer()
        auth_failed_timeout = 0.01
        certfile = str(folder / "server.pem")
        tls_control_required = tls_data_required = tls
        unicode_errors = "surrogateescape"
        proto_cmds = {name: rule for name, rule in base.proto_cmds.items() if name not in without}

    logging.basicConfig(level=logging.ERROR)
    Handler.authorizer.add_user(FtpServer.user, FtpServer.password, str(folder / "root"))
    server = servers.FTPServer(("127.0.0.1", 0), Handler)
    print(server.address[1], flush=True)
    server.serve_forever()


@pytest.fixture
def ftp(tmp_path):
    with FtpServer(tmp_path / "ftp") as server:
        yield server


@pytest.fixture
def ftps(tmp_path):
    with FtpServer(tmp_path / "ftps", tls=True) as server:
        yield server


if __name__ == "__main__":
    _serve(**json.loads(sys.argv[1]))
