"""Connecting to a mail server."""

import smtplib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from dueline import Failure, Server
from servers import network


@contextmanager
def connect(server: Server) -> Iterator[smtplib.SMTP]:
    """A session that is ready to send. Errors of the block itself pass unchanged."""
    try:
        session = _open(server)
    except OSError as error:
        raise network.unreachable(server, error) from None
    with closing(session):
        _log_in(session, server)
        yield session
        # What was accepted is sent, however the farewell goes.
        with suppress(OSError):
            session.quit()


def _open(server: Server) -> smtplib.SMTP:
    if server.security == "tls":
        context = network.tls_context(server.certificate)
        return smtplib.SMTP_SSL(
            server.host, server.port, timeout=network.ANSWER_SECONDS, context=context
        )
    return smtplib.SMTP(server.host, server.port, timeout=network.ANSWER_SECONDS)


def _log_in(session: smtplib.SMTP, server: Server) -> None:
    try:
        if server.security == "starttls":
            session.starttls(context=network.tls_context(server.certificate))
        session.ehlo_or_helo_if_needed()
        if server.user:
            session.login(server.user, server.password)
    except smtplib.SMTPAuthenticationError as error:
        raise Failure(
            f"{server.name} refused the login of {server.user} ({error.smtp_code})."
        ) from None
    except UnicodeEncodeError:
        raise Failure(f"The user and password of {server.name} must be ASCII.") from None
    except OSError as error:
        raise network.unreachable(server, error) from None
