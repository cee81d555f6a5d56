"""Running commands over SSH. paramiko is imported with the first connection."""

import sys
from collections.abc import Callable

from dueline import Command, Server
from dueline.output import Output


class SshHost:
    def __init__(self, server: Server) -> None:
        self._server = server

    def run(self, command: Command, output: Output, interrupted: Callable[[], bool]) -> int:
        from servers.ssh import pool
        from servers.ssh.connection import Connection
        from servers.ssh.run import run_command

        with pool.channel(self._server, Connection.start_shell) as channel:
            return run_command(self._server, channel, command, output, interrupted)


def close_connections() -> None:
    if pool := sys.modules.get("servers.ssh.pool"):
        pool.close_all()
