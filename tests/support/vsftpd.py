"""vsftpd on a loopback port, as the user who runs the tests, for anonymous logins.

It has no MLSD, hides dot files, and by Debian's stock setting tells times in its own zone.
"""

import os
import subprocess
from contextlib import suppress

import psutil
import pytest

import dueline
from tests.support.ftp import certify
from tests.support.parts import free_port, is_listening, program, wait_for


class Vsftpd:
    def __init__(self, folder, *, tls=False, zone="UTC", **changes):
        """`tls` may be "implicit". `changes` are settings of vsftpd.conf."""
        self._program = program("vsftpd", "vsftpd")
        self.port = free_port()
        #: Without root it cannot confine a login, so paths on it are those of this host.
        self.root = folder / "root"
        self.root.mkdir(parents=True)
        self.certificate = certify(folder / "server.pem") if tls else ""
        self._zone, self._is_implicit = zone, tls == "implicit"
        self._config = folder / "vsftpd.conf"
        settings = {
            "listen": "YES",
            "listen_address": "127.0.0.1",
            "listen_port": self.port,
            "run_as_launching_user": "YES",
            "anonymous_enable": "YES",
            "anon_root": self.root,
            "anon_world_readable_only": "NO",
            "write_enable": "YES",
            "anon_upload_enable": "YES",
            "anon_mkdir_write_enable": "YES",
            "anon_other_write_enable": "YES",
            "use_localtime": "YES",
            # Its sandbox and namespaces depend on the kernel and on privileges.
            "seccomp_sandbox": "NO",
            "isolate": "NO",
            "isolate_network": "NO",
        }
        if tls:
            yes = ("ssl_enable", "allow_anon_ssl", "force_anon_logins_ssl", "force_anon_data_ssl")
            settings |= dict.fromkeys(yes, "YES") | {"rsa_cert_file": folder / "server.pem"}
        if self._is_implicit:
            settings["implicit_ssl"] = "YES"
        settings |= changes
        self._config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    def __enter__(self):
        self._start()
        return self

    def __exit__(self, *_):
        self._stop()

    def move_to(self, zone):
        """What it tells afterwards is what it would tell after a change of the clocks."""
        self._stop()
        self._zone = zone
        self._start()

    def _start(self):
        self._process = subprocess.Popen(
            [self._program, self._config],
            env=os.environ | {"TZ": self._zone},
            stdin=subprocess.DEVNULL,
        )
        wait_for(lambda: self._process.poll() is not None or is_listening(self.port))
        assert self._process.poll() is None, "vsftpd did not start"

    def _stop(self):
        sessions = psutil.Process(self._process.pid).children(recursive=True)
        self._process.kill()
        self._process.wait()
        for session in sessions:
            with suppress(psutil.NoSuchProcess):
                session.kill()

    def definition(self, name="bank", **changes):
        """An entry of a definition file's `servers`, or the fields of a Server row."""
        secure = {"type": "ftps", "certificate": self.certificate} if self.certificate else {}
        plain = {"name": name, "type": "ftp", "host": "127.0.0.1", "port": self.port}
        implicit = {"security": "tls"} if self._is_implicit else {}
        return plain | implicit | secure | changes

    def server(self, **changes):
        return dueline.Server(**self.definition(**changes))


@pytest.fixture
def vsftpd(tmp_path):
    with Vsftpd(tmp_path / "vsftpd") as server:
        yield server
