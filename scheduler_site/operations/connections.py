"""Trying a server out, and trusting its next host key."""

from django.db import transaction

from reports.mail import send_test_mail
from scheduler_site import audit
from servers import host_keys
from servers.models import Server
from servers.probe import OnlyLogin, check_connection
from tasks import access
from tasks.models.project import Actor


def check(user: Actor, server: Server) -> str:
    """A sentence on what worked. A Failure says what did not."""
    access.require_administrator(user)
    try:
        return check_connection(server.as_data())
    except OnlyLogin as failure:
        if not server.behind.exists():
            raise
        return f"{failure.logged_in} It runs no commands, which a jump host does not need to."


def send_mail(user: Actor, server: Server, address: str) -> str:
    access.require_administrator(user)
    said = send_test_mail(server, address)
    audit.record(user, "send_test_mail", server, {"to": (None, address)})
    return said


@transaction.atomic
def forget_host_key(user: Actor, server: Server) -> None:
    access.require_administrator(user)
    before = host_keys.fingerprint_of(server)
    host_keys.forget(server.host, server.port, server.via_id)
    if before != host_keys.fingerprint_of(server):
        audit.record(user, "forget_host_key", server, {"host_key": (before, None)})
