"""The "Test connection" check. Each protocol's library is imported only when it is needed."""

import time
from collections.abc import Callable

from dueline import Command, ConnectionLost, Failure, Server
from dueline.output import MemoryOutput
from servers import network
from servers.databases import probe as databases


class OnlyLogin(Failure):
    """The login worked, and neither a command nor SFTP did. A jump host needs no more."""

    def __init__(self, logged_in: str, error: Exception) -> None:
        super().__init__(f"{logged_in} {error}")
        self.logged_in = logged_in


def check_connection(server: Server) -> str:
    """Connect, and return a sentence on what worked. Raises Failure with what did not."""
    return _CHECKS[server.type](server)


def _check_ssh(server: Server) -> str:
    from servers.keys import fingerprint
    from servers.ssh.connection import Connection
    from servers.ssh.run import run_command

    # Bypass the pool: a connection that is already open does not test the current key or password.
    connection = Connection(server)
    give_up = time.monotonic() + 2 * network.ANSWER_SECONDS
    try:
        connection.open()
        route = f", through {server.via.name}" if server.via else ""
        key = fingerprint(connection.host_key)
        logged_in = f"Logged in as {server.user}{route}. The host key is {key}."
        try:
            channel = connection.start_shell()
            run_command(
                server,
                channel,
                Command(["true"]),
                MemoryOutput(),
                lambda: time.monotonic() > give_up,
            )
        except (Failure, ConnectionLost) as error:
            try:
                connection.start_sftp()
            except Failure:
                raise OnlyLogin(logged_in, error) from None
            return f"{logged_in} The account has SFTP, but runs no commands."
        for user in server.become:
            try:
                connection.start_shell_of(user).close()
            except Failure as failure:
                raise Failure(f"{logged_in} {failure}") from None
        if server.become:
            return f"{logged_in} sudo lets it become {', '.join(server.become)}."
        return logged_in
    finally:
        connection.close()


def _check_ftp(server: Server) -> str:
    from servers.folders import ftp

    # A listing, since a firewall may let the login through and block the data connection.
    ftp.check(server)
    return f"Logged in as {server.user or 'anonymous'} and listed the home folder."


def _check_smtp(server: Server) -> str:
    from servers import smtp

    with smtp.connect(server):
        return f"Logged in as {server.user}." if server.user else "Connected, without a login."


def _check_app(server: Server) -> str:
    from dueline.callback.remote import list_maintains

    return f"The application answered. Public maintains: {len(list_maintains(server))}."


_CHECKS: dict[str, Callable[[Server], str]] = {
    "ssh": _check_ssh,
    "ftp": _check_ftp,
    "ftps": _check_ftp,
    "smtp": _check_smtp,
    "app": _check_app,
    "database": databases.check,
}
