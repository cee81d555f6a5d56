"""Which key an SSH server must show: the one given with it, else the first one seen."""

from collections.abc import Callable

from django.db import Error

import dueline
from servers.borrowing import look_up
from servers.keys import fingerprint
from servers.models import PinnedHostKey, Server


def fingerprint_of(server: Server) -> str:
    """The fingerprint of an SSH server's host key; empty until a key is given or pinned."""
    key = server.host_key or _pinned(server.host, server.port, server.via_id)
    return fingerprint(key) if key and server.type == Server.Type.SSH else ""


def forget(host: str, port: int, via_id: int | None = None) -> None:
    """Delete the pinned key, so that the next connection pins the key that it sees."""
    PinnedHostKey.objects.filter(host=_pin_name(host, via_id), port=port).delete()


def expected_key(server: dueline.Server, interrupted: Callable[[], bool] = bool) -> str:
    if server.host_key:
        return server.host_key
    return _ask(lambda: _pinned(server.host, server.port, server.via_id), interrupted)


def verify(
    server: dueline.Server, offered: str, expected: str, interrupted: Callable[[], bool] = bool
) -> None:
    expected = expected or _ask(lambda: _pin(server, offered), interrupted)
    if fingerprint(offered) != fingerprint(expected):
        remedy = "correct the server's host key" if server.host_key else "forget the pinned key"
        raise dueline.Failure(
            f"The host key of {server.host}:{server.port} has changed: expected "
            f"{fingerprint(expected)}, but it showed {fingerprint(offered)}. No login was tried. "
            f"If the change is intended, {remedy}."
        )


def _pin_name(host: str, via_id: int | None) -> str:
    """The same private address can be a different machine behind each jump host."""
    return (f"{via_id}>{host}" if via_id else host).lower()[:255]


def _pinned(host: str, port: int, via_id: int | None) -> str:
    pins = PinnedHostKey.objects.filter(host=_pin_name(host, via_id), port=port)
    return pins.values_list("key", flat=True).first() or ""


def _pin(server: dueline.Server, offered: str) -> str:
    """If two first connections race, one pins its key and the other is checked against that."""
    pin, _ = PinnedHostKey.objects.get_or_create(
        host=_pin_name(server.host, server.via_id), port=server.port, defaults={"key": offered}
    )
    return pin.key


def _ask(query: Callable[[], str], interrupted: Callable[[], bool]) -> str:
    try:
        return look_up(query, interrupted)
    except Error as error:
        raise dueline.Failure(f"The pinned host key cannot be looked up: {error}") from None
