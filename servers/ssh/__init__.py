"""Running commands over SSH. paramiko is imported with the first connection."""

import sys
import time
from collections.abc import Callable

from dueline import Command, ConnectionLost, Failure, Server
from dueline.host import OutputFile
from dueline.output import MemoryOutput, Output
from servers import network
from servers.output_files import RemoteFile

_LAST_REMOVALS_SECONDS = 3.0


class SshHost:
    """Runs commands that end with their connection. For those that outlive it, see `work`."""

    def __init__(self, server: Server, leased: bool = False) -> None:
        """With `leased`, the server ends a command when it stops hearing from this worker."""
        self._server = server
        self._leased = leased

    def run(self, command: Command, output: Output, interrupted: Callable[[], bool]) -> int:
        if command.output_file is None:
            return self._run(command, output, interrupted)
        file = RemoteFile()
        code = self._run(command, output, interrupted, file)
        self._take(file, command.output_file)
        return code

    def _take(self, file: RemoteFile, target: OutputFile) -> None:
        """Read the file on a channel of its own, to which no background child can be writing.

        The command has ended, so neither its timeout nor a failure here may change its status.
        """
        give_up = time.monotonic() + network.ANSWER_SECONDS
        answer = MemoryOutput()
        try:
            code = self._run(file.take, answer, lambda: time.monotonic() > give_up)
        except (Failure, ConnectionLost) as error:
            target.problem = str(error)
        else:
            target.content = answer.data("stdout")
            target.problem = f"{self._server.name} did not hand over the file." if code else ""

    def _run(
        self,
        command: Command,
        output: Output,
        interrupted: Callable[[], bool],
        file: RemoteFile | None = None,
    ) -> int:
        from servers.ssh import pool
        from servers.ssh.connection import Connection
        from servers.ssh.run import run_command

        with pool.channel(self._server, Connection.start_shell, interrupted) as channel:
            return run_command(
                self._server, channel, command, output, interrupted, self._leased, file
            )


def close_connections() -> None:
    if forgetting := sys.modules.get("servers.ssh.forgetting"):
        forgetting.finish(_LAST_REMOVALS_SECONDS)
    if pool := sys.modules.get("servers.ssh.pool"):
        pool.close_all()
