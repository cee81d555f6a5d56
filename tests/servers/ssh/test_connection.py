import socket
import subprocess
import threading

import paramiko
import pytest

from dueline import Command, Failure
from dueline.output import MemoryOutput
from servers import host_keys, network
from servers.keys import fingerprint
from servers.models import PinnedHostKey, Server
from servers.probe import check_connection
from servers.ssh import SshHost
from servers.ssh.connection import Connection
from tests.support.parts import free_port, wait_for
from tests.support.relay import Relay
from tests.support.sshd import Sshd, make_key, make_rsa_key


def run(server):
    return SshHost(server).run(Command(["true"]), MemoryOutput(), bool)


@pytest.mark.parametrize("passphrase", ["", "open sesame"])
@pytest.mark.parametrize(
    "options",
    [
        "-t ed25519 -a 1",
        *(f"-t rsa -a 1 -m {form}" for form in ("RFC4716", "PEM", "PKCS8")),
        *(f"-t ecdsa -a 1 -m {form}" for form in ("RFC4716", "PEM", "PKCS8")),
        "-t ecdsa -b 521 -a 1",
    ],
)
def test_every_key_format_logs_in_even_with_crlf(sshd, tmp_path, options, passphrase):
    make = make_rsa_key if "rsa" in options else make_key
    key = make(tmp_path / "key", *options.split(), passphrase=passphrase)
    sshd.authorize((tmp_path / "key.pub").read_text())
    assert run(sshd.server(private_key=key.replace("\n", "\r\n"), passphrase=passphrase)) == 0


def test_an_unknown_key_is_refused_by_name(sshd, tmp_path):
    with pytest.raises(Failure, match=f"box refused the login of {sshd.user} with the key"):
        run(sshd.server(private_key=make_key(tmp_path / "key")))


@pytest.mark.django_db
def test_pins_are_per_port_and_a_changed_key_is_refused_before_login(sshd, tmp_path):
    with Sshd(tmp_path) as other:
        assert run(sshd.server(name="first use", host_key="")) == 0
        assert run(other.server(host_key="")) == 0
        old = fingerprint(other.host_key)
        assert host_keys.fingerprint_of(Server(**other.definition())) == old
        assert PinnedHostKey.objects.count() == 2

        other.stop()
        other.change_host_key()
        other.start()
        with pytest.raises(Failure, match="has changed") as refusal:
            run(other.server(host_key=""))
        assert old in str(refusal.value)
        assert fingerprint(other.host_key) in str(refusal.value)
        assert other.logins == 1

        host_keys.forget("127.0.0.1", other.port)
        assert run(other.server(host_key="")) == 0


def test_a_given_host_key_is_the_only_one_accepted(sshd, tmp_path):
    make_key(tmp_path / "key")
    with pytest.raises(Failure, match="correct the server's host key"):
        run(sshd.server(host_key=(tmp_path / "key.pub").read_text()))


@pytest.mark.parametrize("kind", ["rsa", "ecdsa"])
def test_a_server_with_several_keys_is_asked_for_the_expected_one(tmp_path, kind):
    (make_rsa_key if kind == "rsa" else make_key)(tmp_path / "key", "-t", kind)
    with Sshd(tmp_path, f"HostKey {tmp_path}/key") as sshd:
        assert run(sshd.server(host_key=(tmp_path / "key.pub").read_text())) == 0


def test_the_probe_shows_the_fingerprint_as_ssh_keygen_does(sshd):
    listed = subprocess.check_output(["ssh-keygen", "-lf", sshd.folder / "host_key.pub"], text=True)
    assert check_connection(sshd.server()).endswith(f"The host key is {listed.split()[1]}.")


def test_an_account_without_a_shell_passes_the_probe_but_runs_nothing(tmp_path):
    with Sshd(tmp_path, "ForceCommand internal-sftp") as sshd:
        assert "has SFTP, but runs no commands" in check_connection(sshd.server())
        with pytest.raises(Failure, match="sftp connections only"):
            run(sshd.server())


def test_a_closed_port_is_named(sshd):
    with pytest.raises(Failure, match="connection refused"):
        run(sshd.server(port=free_port()))


def test_a_port_that_hangs_up_is_named_in_plain_words(sshd):
    with Relay(sshd.port) as relay:
        relay.cut()
        with pytest.raises(Failure, match=r"failed: [a-z ]+\.$"):
            run(sshd.server(port=relay.port))


def test_a_cut_during_the_login_is_not_called_a_refusal(sshd, monkeypatch):
    def cut_instead(transport, *_):
        relay.cut()
        wait_for(lambda: not transport.is_active())
        raise paramiko.AuthenticationException

    monkeypatch.setattr(paramiko.Transport, "auth_publickey", cut_instead)
    with Relay(sshd.port) as relay, pytest.raises(Failure, match="was closed as"):
        run(sshd.server(port=relay.port))


def test_a_port_that_sends_no_banner_is_given_up(sshd, monkeypatch):
    monkeypatch.setattr(network, "ANSWER_SECONDS", 0.1)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(Failure, match="did not answer in time"),
    ):
        run(sshd.server(port=silent.getsockname()[1]))


class PasswordServer(paramiko.ServerInterface):
    """sshd could check a password only against an account of the system."""

    def __init__(self, methods):
        """As in sshd's AuthenticationMethods: all of them, in this order."""
        self.methods = methods.split(",")

    def get_allowed_auths(self, username):
        return self.methods[0]

    def check_auth_publickey(self, username, key):
        return self._passes("publickey", True)

    def check_auth_password(self, username, password):
        return self._passes("password", password == "pass wörd")

    def _passes(self, method, is_right):
        if method != self.methods[0] or not is_right:
            return paramiko.AUTH_FAILED
        del self.methods[0]
        return paramiko.AUTH_PARTIALLY_SUCCESSFUL if self.methods else paramiko.AUTH_SUCCESSFUL


@pytest.mark.parametrize(
    ("methods", "gives_key", "password", "refusal"),
    [
        ("password", False, "pass wörd", None),
        ("password", True, "pass wörd", None),
        ("password", False, "wrong", "with the password.$"),
        ("publickey,password", True, "pass wörd", None),
        ("publickey,password", False, "pass wörd", "It asks for: publickey"),
        ("publickey,password", True, "", "It asks for: password"),
        ("password,publickey", True, "pass wörd", None),
        ("password,publickey", True, "wrong", "with the key and password"),
        ("password,publickey", False, "pass wörd", "It asks for: publickey"),
    ],
)
def test_a_password_logs_in_alone_or_with_a_key_in_either_order(
    sshd, methods, gives_key, password, refusal
):
    host_key = paramiko.ECDSAKey.generate()

    def serve():
        link = listener.accept()[0]
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport = paramiko.Transport(link)
        transport.add_server_key(host_key)
        transport.start_server(threading.Event(), PasswordServer(methods))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        connection = Connection(
            sshd.server(
                port=listener.getsockname()[1],
                host_key=f"{host_key.get_name()} {host_key.get_base64()}",
                private_key=sshd.private_key if gives_key else "",
                password=password,
            )
        )
        if refusal:
            with pytest.raises(Failure, match=f"refused the login.*{refusal}"):
                connection.open()
        else:
            connection.open()
        assert connection.is_open == (not refusal)
        connection.close()


@pytest.mark.skipif(paramiko.__version__.startswith("4."), reason="paramiko 4 still takes ssh-rsa")
@pytest.mark.parametrize(
    ("setting", "remedy"),
    [
        ("HostKeyAlgorithms", r"such as ssh-rsa \(SHA-1\).* add an ECDSA or Ed25519 host key"),
        ("PubkeyAcceptedAlgorithms", r"ssh-rsa \(SHA-1\), use an ECDSA or Ed25519 key"),
    ],
)
def test_a_server_with_only_ssh_rsa_is_told_what_to_do(tmp_path, setting, remedy):
    key = make_rsa_key(tmp_path / "key")
    with Sshd(tmp_path, f"HostKey {tmp_path}/key", f"{setting} ssh-rsa") as sshd:
        sshd.authorize((tmp_path / "key.pub").read_text())
        with pytest.raises(Failure, match=remedy):
            run(sshd.server(private_key=key))
