import socket
import ssl
from contextlib import contextmanager
from dataclasses import replace

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from dueline import Failure, Server
from servers import network, smtp
from servers.probe import check_connection
from tests.support.parts import free_port

pytestmark = pytest.mark.filterwarnings("ignore:.*login_data is deprecated")


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.append(envelope.content)
        return "250 OK"


@contextmanager
def mail_server(security):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    options = {
        "tls": {"ssl_context": context},
        "starttls": {"tls_context": context, "require_starttls": True},
        "none": {},
    }
    controller = Controller(
        Inbox(),
        "127.0.0.1",
        free_port(),
        ready_timeout=60,
        auth_require_tls=False,
        authenticator=lambda *given: AuthResult(success=given[-1].password == b"pw", handled=False),
        **options[security],
    )
    controller.start()
    secure = {"security": security, "certificate": authority.cert_pem.bytes().decode()}
    try:
        yield Server("mail", "smtp", "127.0.0.1", controller.port, "me", "pw", **secure), controller
    finally:
        controller.stop()


@pytest.mark.parametrize("security", ["starttls", "tls", "none"])
def test_a_session_is_logged_in_and_sends(security):
    with mail_server(security) as (server, controller):
        with smtp.connect(server) as session:
            session.sendmail("a@example.com", ["b@example.com"], "hello")
        assert controller.handler == [b"hello\r\n"]
        assert check_connection(server) == "Logged in as me."


@pytest.mark.parametrize(
    ("security", "changes", "message"),
    [
        ("starttls", {"password": "wrong"}, r"refused the login of me \(535\)"),
        ("starttls", {"certificate": ""}, "certificate is not trusted"),
        ("tls", {"certificate": ""}, "certificate is not trusted"),
        ("none", {"security": "starttls"}, "STARTTLS extension not supported"),
        ("none", {"security": "tls"}, "TLS could not be agreed"),
    ],
)
def test_a_failure_names_its_cause(security, changes, message):
    with mail_server(security) as (server, _), pytest.raises(Failure, match=message):
        check_connection(replace(server, **changes))


@pytest.mark.parametrize("kind", ["smtp", "ftp", "ftps"])
def test_a_silent_server_is_given_up(kind, monkeypatch):
    monkeypatch.setattr(network, "ANSWER_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Failure, match="in time"):
        check_connection(Server("mute", kind, *silent.getsockname()))
