"""pyftpdlib on a loopback port, plain or with TLS, in a process of its own.

Not in a thread: it changes the working directory of its process as it serves. One process serves
all tests, each server on a port and a folder of its own, since starting Python is what costs.
"""

import atexit
import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import dueline


class FtpServer:
    """It has a second user, `guest`, if its folder has a home of that name."""

    user = "acme"
    password = "pass word ñ"

    def __init__(
        self,
        folder,
        *,
        tls=False,
        without=(),
        list_lines=None,
        answers=None,
        curt=False,
        strict=False,
    ):
        """`without` names commands that it does not know; `list_lines` replace LIST's answer.

        `answers` maps whole commands to what it says instead of obeying. A `curt` one closes the
        data connection without TLS's goodbye. A `strict` one renames only to free names, and takes
        one login in all.
        """
        self.root = folder / "root"
        self.root.mkdir(parents=True)
        self.certificate = certify(folder / "server.pem") if tls else ""
        self._list_file = folder / "list"
        if list_lines is not None:
            self.answer_list_with(list_lines)
        self._settings = {
            "folder": str(folder),
            "tls": tls,
            "without": list(without),
            "answers": answers or {},
            "curt": curt,
            "strict": strict,
        }

    def __enter__(self):
        self.port = _tell(start=self._settings)
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        _tell(stop=self._settings["folder"])

    def answer_list_with(self, lines):
        self._list_file.write_bytes(b"".join(line + b"\r\n" for line in lines))

    def definition(self, name="bank", **changes):
        """An entry of a definition file's `servers`, or the fields of a Server row."""
        secure = {"type": "ftps", "certificate": self.certificate} if self.certificate else {}
        plain = {"name": name, "type": "ftp", "host": "127.0.0.1", "port": self.port}
        return plain | {"user": self.user, "password": self.password} | secure | changes

    def server(self, **changes):
        return dueline.Server(**self.definition(**changes))


def certify(path):
    """Write a key and a certificate for loopback, and return their authority's certificate."""
    import trustme

    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    return authority.cert_pem.bytes().decode()


@functools.cache
def _process():
    process = subprocess.Popen(
        [sys.executable, "-m", "tests.support.ftp"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parents[2],
    )
    atexit.register(process.communicate)
    return process


def _tell(**order):
    print(json.dumps(order), file=_process().stdin, flush=True)
    return int(_process().stdout.readline())


def _take_orders():
    """Each server is a fork, which is quick, and can be killed like a real one."""
    import signal

    import pyftpdlib.handlers  # noqa: F401

    children = {}
    try:
        for order in map(json.loads, sys.stdin):
            if settings := order.get("start"):
                children[settings["folder"]] = os.fork() or _serve(**settings)
                continue
            if child := children.pop(order["stop"], None):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
            print(0, flush=True)
    finally:
        for child in children.values():
            os.kill(child, signal.SIGKILL)


def _serve(**settings):
    """In a fork, which must never return to its parent's loop."""
    import traceback

    from pyftpdlib import servers

    try:
        server = servers.FTPServer(("127.0.0.1", 0), _handler(**settings))
    except BaseException:
        traceback.print_exc()
        print("no port", flush=True)
    else:
        print(server.address[1], flush=True)
        server.serve_forever()
    finally:
        os._exit(1)


def _handler(folder, tls, without, answers, curt, strict):
    import logging

    from pyftpdlib import authorizers, filesystems, handlers

    folder = Path(folder)
    base = handlers.TLS_FTPHandler if tls else handlers.FTPHandler

    class Files(filesystems.AbstractedFS):
        def format_list(self, *arguments, **options):
            if (folder / "list").exists():
                return iter([(folder / "list").read_bytes()])
            return super().format_list(*arguments, **options)

    class CurtTransfer(base.dtp_handler):
        def _do_ssl_shutdown(self):
            self._ssl_established = False
            self.close()

    class Handler(base):
        abstracted_fs = Files
        authorizer = authorizers.DummyAuthorizer()
        auth_failed_timeout = 0.01
        certfile = str(folder / "server.pem")
        dtp_handler = CurtTransfer if curt else base.dtp_handler
        tls_control_required = tls_data_required = tls
        unicode_errors = "surrogateescape"
        proto_cmds = {name: rule for name, rule in base.proto_cmds.items() if name not in without}

        def pre_process_command(self, line, *parts):
            if line in answers:
                return self.respond(answers[line])
            return super().pre_process_command(line, *parts)

    logging.basicConfig(level=logging.ERROR)
    Handler.authorizer.add_user(
        FtpServer.user, FtpServer.password, str(folder / "root"), perm="elradfmw"
    )
    if (home := folder / "guest").exists():
        Handler.authorizer.add_user("guest", "guest's own", str(home), perm="elradfmw")
    return _strict(Handler) if strict else Handler


def _strict(base):
    class Handler(base):
        def on_login(self, user):
            self.authorizer.user_table[user]["pwd"] = "used up"

        def ftp_RNTO(self, path):  # noqa: N802
            if Path(path).exists():
                return self.respond("550 Cannot create a file when that file already exists.")
            return super().ftp_RNTO(path)

    return Handler


@pytest.fixture
def ftp(tmp_path):
    with FtpServer(tmp_path / "ftp") as server:
        yield server


@pytest.fixture
def ftps(tmp_path):
    with FtpServer(tmp_path / "ftps", tls=True) as server:
        yield server


if __name__ == "__main__":
    _take_orders()
