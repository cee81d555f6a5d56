"""One logged-in SSH connection. The machine's own agent, keys and known_hosts are never used."""

import io
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import paramiko
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from django.core.exceptions import ValidationError

from dueline import Failure, Server
from servers import host_keys, network
from servers.keys import load_private_key

#: How often the server is asked for a sign of life, and how long it may take to give one.
KEEPALIVE_SECONDS = 15.0
SILENCE_SECONDS = 45.0

ERRORS = (paramiko.SSHException, OSError, EOFError)


class Connection:
    def __init__(self, server: Server, on_keepalive: Callable[[], None] = lambda: None) -> None:
        self.server = server
        self.host_key = ""
        self._on_keepalive = on_keepalive
        self._closed = threading.Event()
        self._transport: paramiko.Transport | None = None

    @property
    def is_open(self) -> bool:
        return bool(self._transport and self._transport.is_active())

    def open(self) -> None:
        expected = host_keys.expected_key(self.server)
        try:
            transport = self._shake_hands(expected)
            key = transport.get_remote_server_key()
            self.host_key = f"{key.get_name()} {key.get_base64()}"
            host_keys.verify(self.server, self.host_key, expected)
            with self._within(2 * network.ANSWER_SECONDS):
                self._log_in(transport)
        except BaseException as error:
            self.close()
            if isinstance(error, (*ERRORS, UnicodeError)):
                raise network.unreachable(self.server, error) from None
            raise
        threading.Thread(target=self._keep_alive, args=[transport], daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if self._transport:
            self._transport.close()

    def start_shell(self) -> paramiko.Channel:
        """A shell that waits for its script. Nothing has run yet, so a failure may be retried."""
        # By `exec` it leads the process group that sshd makes for a session.
        return self._start(lambda channel: channel.exec_command("exec sh -s"))

    def start_sftp(self) -> paramiko.Channel:
        return self._start(lambda channel: channel.invoke_subsystem("sftp"))

    def _start(self, request: Callable[[paramiko.Channel], None]) -> paramiko.Channel:
        assert self._transport
        try:
            channel = self._transport.open_session(timeout=network.ANSWER_SECONDS)
            request(channel)
        except ERRORS as error:
            raise network.unreachable(self.server, error) from None
        channel.settimeout(network.ANSWER_SECONDS)
        return channel

    def _shake_hands(self, expected_key: str) -> paramiko.Transport:
        address = (self.server.host, self.server.port)
        link = socket.create_connection(address, network.ANSWER_SECONDS)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport = self._transport = paramiko.Transport(link)
        transport.auth_timeout = network.ANSWER_SECONDS
        # paramiko's own limits come later, since they do not say what happened.
        transport.banner_timeout = transport.handshake_timeout = 2 * network.ANSWER_SECONDS
        if expected_key:
            # A server has a key of each type, and shows the first that is asked for.
            kind = expected_key.split()[0].replace("ssh-rsa", "rsa-sha2")
            options = transport.get_security_options()
            options.key_types = sorted(options.key_types, key=lambda name: kind not in name)
        agreed = threading.Event()
        transport.start_client(agreed)
        if not agreed.wait(network.ANSWER_SECONDS):
            raise TimeoutError
        if not transport.is_active():
            raise transport.get_exception() or EOFError
        return transport

    def _log_in(self, transport: paramiko.Transport) -> None:
        server, tried = self.server, []
        if server.private_key:
            tried.append("key")
            with suppress(paramiko.AuthenticationException):
                transport.auth_publickey(server.user, _private_key(server))
        if server.password and not transport.is_authenticated():
            tried.append("password")
            with suppress(paramiko.AuthenticationException):
                transport.auth_password(server.user, server.password)
        if not transport.is_authenticated():
            raise Failure(
                f"{server.name} refused the login of {server.user} with the {' and '.join(tried)}."
            )

    def _keep_alive(self, transport: paramiko.Transport) -> None:
        # paramiko's keepalives ask for no answer, and so never notice a silent network.
        while not self._closed.wait(KEEPALIVE_SECONDS):
            with self._within(SILENCE_SECONDS), suppress(*ERRORS):
                transport.global_request("keepalive@openssh.com", wait=True)
            self._on_keepalive()
            if not transport.is_active():
                return

    @contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        """Closing the connection is the one thing that ends each of paramiko's waits."""
        timer = threading.Timer(seconds, self.close)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _private_key(server: Server) -> paramiko.PKey:
    try:
        key = load_private_key(server.private_key, server.passphrase)
    except ValidationError as error:
        raise Failure(f"The private key of {server.name}: {error.messages[0]}") from None
    if isinstance(key, rsa.RSAPrivateKey):
        return paramiko.RSAKey(key=key)
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return paramiko.ECDSAKey(vals=(key, key.public_key()))
    text = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.OpenSSH,
        serialization.NoEncryption(),
    )
    return paramiko.Ed25519Key(file_obj=io.StringIO(text.decode()))
