"""OpenSSH's server on a loopback port. It lets the user who runs the tests log in with a key."""

import functools
import getpass
import os
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

import dueline
from servers.ssh import close_connections
from tests.support.parts import free_port, is_listening, program, wait_for


def make_key(path, *options, passphrase=""):
    """Write a key pair, and return the private key's text."""
    keygen = program("ssh-keygen", "openssh-client")
    options = options or ("-t", "ed25519")
    command = [keygen, "-q", "-N", passphrase, "-C", "", "-f", path, *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return path.read_text()


def make_rsa_key(path, *options, passphrase=""):
    """As `make_key`, but always the same key, in the form asked for: finding primes is slow."""
    path.touch(mode=0o600)
    key = _rsa_key()
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL)
    path.write_bytes(key.private_bytes(*form, serialization.NoEncryption()))
    form = (serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    path.with_suffix(".pub").write_bytes(key.public_key().public_bytes(*form))
    return make_key(path, "-p", "-P", "", *options, passphrase=passphrase)


@functools.cache
def _rsa_key():
    return rsa.generate_private_key(65537, 2048)


class Sshd:
    def __init__(self, folder, *settings, shell=None):
        """`settings` are lines of sshd_config; `shell` is the program that `sh` stands for."""
        self._program = program("sshd", "openssh-server")
        self.folder = folder
        self.port = free_port()
        self.user = getpass.getuser()
        self.home = folder / "home"
        self.home.mkdir(parents=True)
        self.private_key = make_key(folder / "user_key")
        self.authorize((folder / "user_key.pub").read_text())
        self.change_host_key()
        if shell:
            (folder / "sh").symlink_to(shell)
        (folder / "config").write_text(
            "\n".join(
                [
                    *settings,
                    f"ListenAddress 127.0.0.1:{self.port}",
                    f"HostKey {folder}/host_key",
                    f"AuthorizedKeysFile {folder}/authorized_keys",
                    f"SetEnv HOME={self.home} PATH={folder}:/usr/local/bin:/usr/bin:/bin",
                    "PasswordAuthentication no",
                    "KbdInteractiveAuthentication no",
                    "PermitUserRC no",
                    "StrictModes no",
                    "UsePAM no",
                    "PidFile none",
                    "Subsystem sftp internal-sftp\n",
                ]
            )
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        close_connections()
        self.stop()

    def start(self):
        if os.geteuid() == 0:
            # The empty folder that sshd's service would make; as root it does not run without.
            Path("/run/sshd").mkdir(exist_ok=True)
        command = [self._program, "-D", "-f", self.folder / "config", "-E", self.folder / "log"]
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        wait_for(lambda: self._process.poll() is not None or is_listening(self.port))
        assert self._process.poll() is None, self.log

    def stop(self):
        """End the server and its connections, but not the commands that they started."""
        if self._process.poll() is None:
            for child in psutil.Process(self._process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if child.name().startswith("sshd"):
                        child.kill()
            self._process.terminate()
            self._process.wait()

    def authorize(self, public_key):
        with (self.folder / "authorized_keys").open("a") as keys:
            keys.write(f"{public_key.strip()}\n")

    def backdate(self):
        """As if Dueline had long used it. Only then does a missing marker prove "never started"."""
        base = self.home / ".dueline-runs" / "v1"
        base.mkdir(parents=True, exist_ok=True)
        (base / "since").write_text("1000\n")

    def change_host_key(self):
        """Takes effect with the next start."""
        (self.folder / "host_key").unlink(missing_ok=True)
        make_key(self.folder / "host_key")
        self.host_key = (self.folder / "host_key.pub").read_text().strip()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def logins(self):
        return self.log.count("Accepted publickey")

    def definition(self, name="box", **changes):
        """An entry of a definition file's `servers`, or the fields of a Server row."""
        return {
            "name": name,
            "type": "ssh",
            "host": "127.0.0.1",
            "port": self.port,
            "user": self.user,
            "private_key": self.private_key,
        } | changes

    def server(self, **changes):
        """As plain data, with the host key given, so that it needs no database."""
        return dueline.Server(**self.definition(host_key=self.host_key) | changes)


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    """Shared by all tests. One that stops or changes it makes its own: `with Sshd(tmp_path)`."""
    with Sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture(scope="session")
def sshd_with_shell(tmp_path_factory):
    servers = {}

    def get(shell):
        if shell not in servers:
            server = Sshd(tmp_path_factory.mktemp(shell), shell=program(shell, shell))
            servers[shell] = stack.enter_context(server)
        return servers[shell]

    with ExitStack() as stack:
        yield get
