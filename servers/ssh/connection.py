"""One logged-in SSH connection. The machine's own agent, keys and known_hosts are never used."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial

import paramiko

from dueline import Failure, Server
from servers import host_keys, network
from servers.ssh import sudo
from servers.ssh.login import log_in
from servers.ssh.waiting import Denied, Interrupted, NotStarted, never, within

#: How often the server is asked for a sign of life, and how long it may take to give one.
KEEPALIVE_SECONDS = 15.0
SILENCE_SECONDS = 45.0
#: How much a channel may hold unread. With paramiko's 2 MiB, 50 busy ones would take 100 MiB.
_WINDOW_BYTES = 512 * 1024
#: SFTP gets only what it asks for, and a line with a long delay needs that much under way.
_SFTP_WINDOW_BYTES = 2 * 1024 * 1024

ERRORS = (paramiko.SSHException, OSError, EOFError)

Start = Callable[["Connection", Interrupted], paramiko.Channel]
ChannelSource = Callable[[Server, Start, Interrupted], AbstractContextManager[paramiko.Channel]]


@contextmanager
def _unshared(server: Server, start: Start, interrupted: Interrupted) -> Iterator[paramiko.Channel]:
    with closing(Connection(server)) as connection:
        connection.open(interrupted)
        yield start(connection, interrupted)


class Connection:
    def __init__(
        self,
        server: Server,
        on_keepalive: Callable[[], None] = lambda: None,
        channel_to: ChannelSource = _unshared,
    ) -> None:
        """`channel_to` gives the channel on the jump host, if the server has one."""
        self.server = server
        self.host_key = ""
        self._on_keepalive = on_keepalive
        self._closed = threading.Event()
        self._transport: paramiko.Transport | None = None
        self._channel_to = channel_to
        self._tunnel = ExitStack()
        self._closing = threading.Lock()

    @property
    def is_open(self) -> bool:
        return bool(self._transport and self._transport.is_active())

    def open(self, interrupted: Interrupted = never) -> None:
        expected = host_keys.expected_key(self.server, interrupted)
        time_limit = 2 * network.ANSWER_SECONDS
        try:
            tunnel = self._open_tunnel(self.server.via, interrupted) if self.server.via else None
            transport = within(time_limit, interrupted, lambda: self._handshake(expected, tunnel))
            key = transport.get_remote_server_key()
            self.host_key = f"{key.get_name()} {key.get_base64()}"
            host_keys.verify(self.server, self.host_key, expected, interrupted)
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
            # In a tunnel this sends a message, which fails if the jump host is gone.
            with suppress(*ERRORS):
                self._transport.close()
        with self._closing:
            self._tunnel.close()

    def start_shell(self, interrupted: Interrupted = never) -> paramiko.Channel:
        """A shell that waits for its script. Nothing has run yet, so a failure may be retried."""
        if self.server.sudo_user:
            return self.start_shell_of(self.server.sudo_user, interrupted)
        # With `exec`, this shell leads the process group that sshd makes for a session.
        return self._start(lambda channel: channel.exec_command("exec sh -s"), interrupted)

    def start_shell_of(self, user: str, interrupted: Interrupted = never) -> paramiko.Channel:
        return self._start(partial(sudo.start_shell, server=self.server, user=user), interrupted)

    def start_sftp(self, interrupted: Interrupted = never) -> paramiko.Channel:
        return self._start(
            lambda channel: channel.invoke_subsystem("sftp"), interrupted, _SFTP_WINDOW_BYTES
        )

    def start_tunnel(self, interrupted: Interrupted, to: Server) -> paramiko.Channel:
        """A connection from this server to another. This one looks the other's host name up."""

        def start() -> paramiko.Channel:
            assert self._transport
            return self._transport.open_channel("direct-tcpip", (to.host, to.port), ("", 0))

        try:
            return within(network.ANSWER_SECONDS, interrupted, start, close_channel)
        except ERRORS as error:
            if not self.is_open:
                raise network.unreachable(self.server, error) from None
            raise _not_forwarded(self.server, to, error) from None

    def _open_tunnel(self, via: Server, interrupted: Interrupted) -> paramiko.Channel:
        def start(jump: Connection, interrupted: Interrupted) -> paramiko.Channel:
            return jump.start_tunnel(interrupted, self.server)

        try:
            return self._tunnel.enter_context(self._channel_to(via, start, interrupted))
        except (NotStarted, Denied):
            raise
        except Failure as failure:
            raise Failure(
                f"The jump host {via.name} of {self.server.name} cannot be used. {failure}"
            ) from None

    def _start(
        self,
        request: Callable[[paramiko.Channel], None],
        interrupted: Interrupted,
        window: int = _WINDOW_BYTES,
    ) -> paramiko.Channel:
        def start() -> paramiko.Channel:
            assert self._transport
            channel = self._transport.open_session(window, timeout=network.ANSWER_SECONDS)
            try:
                request(channel)
            except BaseException:
                close_channel(channel)
                raise
            return channel

        try:
            channel = within(2 * network.ANSWER_SECONDS, interrupted, start, close_channel)
        except ERRORS as error:
            raise network.unreachable(self.server, error) from None
        channel.settimeout(network.ANSWER_SECONDS)
        return channel

    def _handshake(self, expected_key: str, tunnel: paramiko.Channel | None) -> paramiko.Transport:
        transport = self._transport = paramiko.Transport(tunnel or _connect(self.server))
        transport.auth_timeout = network.ANSWER_SECONDS
        # paramiko's own timeouts are set longer than ours, since their errors do not say what
        # happened.
        transport.banner_timeout = transport.handshake_timeout = 2 * network.ANSWER_SECONDS
        options = transport.get_security_options()
        # GCM encrypts and authenticates in one pass, which counts in a large transfer.
        options.ciphers = sorted(options.ciphers, key=lambda name: "gcm" not in name)
        if expected_key:
            # Ask for the expected key's type first. A server has a key of each type, and shows the
            # first type that is asked for.
            kind = expected_key.split()[0].replace("ssh-rsa", "rsa-sha2")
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


def _connect(server: Server) -> socket.socket:
    link = socket.create_connection((server.host, server.port), network.ANSWER_SECONDS)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return link


def _not_forwarded(via: Server, to: Server, error: Exception) -> Failure:
    opening = f"The jump host {via.name} did not connect to {to.name} ({to.host}:{to.port})"
    if isinstance(error, TimeoutError):
        # The silent one may be the jump host, so its connection is not vouched for.
        return Failure(f"{opening} in time.")
    if getattr(error, "code", None) == paramiko.common.OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED:
        return Denied(f"{opening}: its AllowTcpForwarding or PermitOpen does not allow it.")
    return Denied(f"{opening}: nothing listens there, or it cannot find or reach that host.")


def _too_old(server: Server, error: Exception) -> Failure:
    if "host key" not in str(error):
        return network.unreachable(server, error)
    return Failure(
        f"{server.name} offers only host keys that are no longer safe, such as ssh-rsa (SHA-1). "
        "Have its administrator add an ECDSA or Ed25519 host key, or allow rsa-sha2-256."
    )
