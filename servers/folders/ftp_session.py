"""Logging in to an FTP or FTPS server. ftputil's own session has no timeout and trusts anyone."""

import ftplib
import socket
import ssl
from contextlib import suppress

from dueline import Failure, Server
from servers import network

#: Sessions speak Latin-1, which carries any byte, so that one odd name cannot fail a listing.
WIRE = "latin-1"


class _SecureSession(ftplib.FTP_TLS):
    def ntransfercmd(
        self, cmd: str, rest: int | str | None = None
    ) -> tuple[socket.socket, int | None]:
        # vsftpd and FileZilla accept only a data connection that resumes the control one's session.
        link, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        assert isinstance(self.sock, ssl.SSLSocket)
        session = self.sock.session
        return self.context.wrap_socket(link, server_hostname=self.host, session=session), size


def on_the_wire(text: str, server: Server) -> str:
    return text.encode(server.encoding).decode(WIRE)


def open_session(server: Server) -> ftplib.FTP:
    session = (
        _SecureSession(context=network.tls_context(server.certificate), encoding=WIRE)
        if server.type == "ftps"
        else ftplib.FTP(encoding=WIRE)
    )
    try:
        session.connect(server.host, server.port, network.ANSWER_SECONDS)
        _log_in(session, server)
    except BaseException as error:
        session.close()
        if isinstance(error, ftplib.all_errors):
            raise network.unreachable(server, error) from None
        raise
    return session


def _log_in(session: ftplib.FTP, server: Server) -> None:
    if isinstance(session, _SecureSession):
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
