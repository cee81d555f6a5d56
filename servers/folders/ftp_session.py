"""A session with an FTP or FTPS server. ftputil's own has no timeout and checks no certificate."""

import ftplib
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress

from dueline import Failure, Server
from servers import network

#: Sessions speak Latin-1, which carries any byte, so that one odd name cannot fail a listing.
WIRE = "latin-1"


class Session(ftplib.FTP):
    _answer_due = 0.0
    _patience = 0.0

    def greet(self, server: Server, deadline: network.Deadline) -> None:
        """Like `connect`, but the deadline gets the socket before the server's greeting is read."""
        self.host, self.port, self.timeout = server.host, server.port, network.ANSWER_SECONDS
        self.sock = deadline.watch(socket.create_connection((self.host, self.port), self.timeout))
        self.af = self.sock.family
        if isinstance(self, _SecureSession) and server.security == "tls":
            # Implicit FTPS. `login` sees that the session is secure, and sends no AUTH.
            self.sock = self.context.wrap_socket(self.sock, server_hostname=self.host)
        self.file = self.sock.makefile("r", encoding=self.encoding)
        self.welcome = self.getresp()

    def await_reply(self, seconds: float) -> str:
        """Like `voidresp`, for a reply that may take longer than others."""
        assert self.sock
        self._patience = seconds
        self.sock.settimeout(seconds)
        try:
            return self.voidresp()
        finally:
            self._patience = 0.0
            self.sock.settimeout(network.ANSWER_SECONDS)

    def getmultiline(self) -> str:
        self._answer_due = time.monotonic() + (self._patience or network.ANSWER_SECONDS)
        return super().getmultiline()

    def getline(self) -> str:
        if time.monotonic() > self._answer_due:
            raise TimeoutError
        return super().getline()

    def read_lines(self, command: str, keep: Callable[[str], None], seconds: float) -> str:
        """Like `retrlines`, but with a time limit, and without requiring a clean TLS shutdown."""
        self.voidcmd("TYPE A")
        with (
            self.transfercmd(command) as link,
            network.Deadline(seconds) as deadline,
            deadline.watch(link).makefile("rb") as stream,
        ):
            while line := stream.readline(self.maxline):
                if len(line) == self.maxline:
                    raise ftplib.Error("a line of the listing is too long")
                keep(line.decode(WIRE).removesuffix("\n").removesuffix("\r"))
            if deadline.passed:
                raise TimeoutError
            if isinstance(link, ssl.SSLSocket):
                # Some servers close without a TLS shutdown. The reply on the control connection
                # says whether everything was sent.
                with suppress(OSError):
                    link.unwrap()
        return self.voidresp()


class _SecureSession(Session, ftplib.FTP_TLS):
    def ntransfercmd(
        self, cmd: str, rest: int | str | None = None
    ) -> tuple[socket.socket, int | None]:
        # vsftpd and FileZilla accept only a data connection that resumes the control connection's
        # TLS session.
        link, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        # Otherwise the first bytes after the handshake wait 40 ms, for each file.
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        assert isinstance(self.sock, ssl.SSLSocket)
        session = self.sock.session
        return self.context.wrap_socket(link, server_hostname=self.host, session=session), size


def on_the_wire(text: str, server: Server) -> str:
    return text.encode(server.encoding).decode(WIRE)


def open_session(server: Server) -> Session:
    session = (
        _SecureSession(context=network.tls_context(server.certificate), encoding=WIRE)
        if server.type == "ftps"
        else Session(encoding=WIRE)
    )
    try:
        with network.Deadline(2 * network.ANSWER_SECONDS) as deadline:
            session.greet(server, deadline)
            _log_in(session, server)
    except BaseException as error:
        session.close()
        if isinstance(error, ftplib.all_errors):
            raise network.unreachable(server, error) from None
        raise
    return session


def _log_in(session: ftplib.FTP, server: Server) -> None:
    if isinstance(session, _SecureSession) and server.security != "tls":
        try:
            session.auth()
        except ftplib.error_perm as error:
            raise Failure(f"{server.name} does not offer TLS: {error}") from None
    try:
        session.login(on_the_wire(server.user, server), on_the_wire(server.password, server))
    except ftplib.error_perm as error:
        user, code = server.user or "anonymous", str(error)[:3]
        raise Failure(f"{server.name} refused the login of {user} ({code}).") from None
    except ValueError:
        raise Failure(
            f"The user and password of {server.name} must each be one line of {server.encoding}."
        ) from None
    if isinstance(session, _SecureSession):
        session.prot_p()
    if "é".encode(server.encoding, "ignore") == "é".encode():
        with suppress(ftplib.error_perm):
            session.sendcmd("OPTS UTF8 ON")
