"""Trying a server out, and trusting its next host key."""

from django.db import transaction

from reports.mail import send_test_mail
from scheduler_site import audit
from servers import host_keys
from servers.models import Server
from servers.probe import check_connection
from tasks import access
from tasks.models.project import Actor


def check(user: Actor, server: Server) -> str:
    """A sentence on what worked. A Failure says what did not."""
    access.require_administrator(user)
    return check_connection(server.as_data())


def send_mail(user: Actor, server: Server, address: str) -> str:
    access.require_administrator(user)
    said = send_test_mail(server, address)
    audit.record(user, "send_test_mail", server, {"to": (None, address)})
    return said


@transaction.atomic
def forget_host_key(user: Actor, server: Server) -> None:
    access.require_administrator(user)
    before = host_keys.fingerprint_of(server)
    host_keys.forget(server.host, server.port)
    if before != host_keys.fingerprint_of(server):
        audit.record(user, "forget_host_key", server, {"host_key": (before, None)})
