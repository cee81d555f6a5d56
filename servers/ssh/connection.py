"""One logged-in SSH connection. The machine's own agent, keys and known_hosts are never used."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress

import paramiko

from dueline import Failure, Server
from servers import host_keys, network
from servers.ssh.login import log_in
from servers.ssh.waiting import Interrupted, never, within

#: How often the server is asked for a sign of life, and how long it may take to give one.
KEEPALIVE_SECONDS = 15.0
SILENCE_SECONDS = 45.0
#: How much a channel may hold unread. With paramiko's 2 MiB, 50 busy ones would take 100 MiB.
_WINDOW_BYTES = 512 * 1024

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

    def open(self, interrupted: Interrupted = never) -> None:
        expected = host_keys.expected_key(self.server)
        time_limit = 2 * network.ANSWER_SECONDS
        try:
            transport = within(time_limit, interrupted, lambda: self._handshake(expected))
            key = transport.get_remote_server_key()
            self.host_key = f"{key.get_name()} {key.get_base64()}"
            host_keys.verify(self.server, self.host_key, expected)
            within(time_limit, interrupted, lambda: log_in(transport, self.server))
        except BaseException as error:
            self.close()
            if isinstance(error, paramiko.ssh_exception.IncompatiblePeer):
                raise _too_old(self.server, error) from None
            if isinstance(error, (*ERRORS, UnicodeError)):
                raise network.unreachable(self.server, error) from None
            raise
        threading.Thread(target=self._keep_alive, args=[transport], daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if self._transport:
            self._transport.close()

    def start_shell(self, interrupted: Interrupted = never) -> paramiko.Channel:
        """A shell that waits for its script. Nothing has run yet, so a failure may be retried."""
        # With `exec`, this shell leads the process group that sshd makes for a session.
        return self._start(lambda channel: channel.exec_command("exec sh -s"), interrupted)

    def start_sftp(self, interrupted: Interrupted = never) -> paramiko.Channel:
        return self._start(lambda channel: channel.invoke_subsystem("sftp"), interrupted)

    def _start(
        self, request: Callable[[paramiko.Channel], None], interrupted: Interrupted
    ) -> paramiko.Channel:
        def start() -> paramiko.Channel:
            assert self._transport
            channel = self._transport.open_session(_WINDOW_BYTES, timeout=network.ANSWER_SECONDS)
            request(channel)
            return channel

        try:
            channel = within(2 * network.ANSWER_SECONDS, interrupted, start, close_channel)
        except ERRORS as error:
            raise network.unreachable(self.server, error) from None
        channel.settimeout(network.ANSWER_SECONDS)
        return channel

    def _handshake(self, expected_key: str) -> paramiko.Transport:
        address = (self.server.host, self.server.port)
        link = socket.create_connection(address, network.ANSWER_SECONDS)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        transport = self._transport = paramiko.Transport(link)
        transport.auth_timeout = network.ANSWER_SECONDS
        # paramiko's own timeouts are set longer than ours, since their errors do not say what
        # happened.
        transport.banner_timeout = transport.handshake_timeout = 2 * network.ANSWER_SECONDS
        if expected_key:
            # Ask for the expected key's type first. A server has a key of each type, and shows the
            # first type that is asked for.
            kind = expected_key.split()[0].replace("ssh-rsa", "rsa-sha2")
            options = transport.get_security_options()
            options.key_types = sorted(options.key_types, key=lambda name: kind not in name)
        agreed = threading.Event()
        transport.start_client(agreed)
        if self._closed.is_set():
            # `close` was called while the socket was connecting, when there was no transport to
            # close yet.
            transport.close()
        if not agreed.wait(network.ANSWER_SECONDS):
            raise TimeoutError
        if not transport.is_active():
            error = transport.get_exception() or EOFError()
            # paramiko wraps a broken greeting in a message that hides the cause.
            raise error.__context__ if isinstance(error.__context__, OSError | EOFError) else error
        return transport

    def _keep_alive(self, transport: paramiko.Transport) -> None:
        # paramiko's keepalives ask for no answer, and so never notice a silent network.
        while not self._closed.wait(KEEPALIVE_SECONDS):
            try:
                within(
                    SILENCE_SECONDS,
                    never,
                    lambda: transport.global_request("keepalive@openssh.com"),
                )
            except ERRORS:
                self.close()
            self._on_keepalive()
            if not transport.is_active():
                return


def close_channel(channel: paramiko.Channel) -> None:
    with suppress(*ERRORS):
        channel.close()


def _too_old(server: Server, error: Exception) -> Failure:
    if "host key" not in str(error):
        return network.unreachable(server, error)
    return Failure(
        f"{server.name} offers only host keys that are no longer safe, such as ssh-rsa (SHA-1). "
        "Have its administrator add an ECDSA or Ed25519 host key, or allow rsa-sha2-256."
    )
