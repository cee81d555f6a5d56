"""A command that is attached to its session: it runs on one channel, and ends with it."""

import secrets
import signal
from collections.abc import Callable

from paramiko import Channel

from dueline import Command, ConnectionLost, Server
from dueline.output import Output
from servers import network
from servers.intervals import GRACE_SECONDS, LINGER_SECONDS
from servers.output_files import RemoteFile
from servers.ssh.script import BEAT_SECONDS, LEASE_EXPIRED, write_script
from servers.ssh.session import Session
from servers.ssh.waiting import NotStarted, never


def run_command(
    server: Server,
    channel: Channel,
    command: Command,
    output: Output,
    interrupted: Callable[[], bool],
    leased: bool = False,
    file: RemoteFile | None = None,
) -> int:
    token = secrets.token_hex(16)
    script = write_script(command, token, leased, file)
    if interrupted():
        raise NotStarted
    session = Session(server, channel, token, output.write)
    if session.send(script):
        between_beats = BEAT_SECONDS if leased else float("inf")
        while not session.read(
            lambda: session.said_on_both("exit") or interrupted(), between_beats
        ):
            session.send(b"\n")
    else:
        # Read what is left, which shows whether the shell refused the script or the connection
        # broke.
        session.read(never, LINGER_SECONDS)
    ended = False
    if session.said_on_both("exit"):
        session.read(never, LINGER_SECONDS)
    elif interrupted():
        ended = _end(session)
    session.flush()
    code = session.words["stdout"].get("exit")
    if code == LEASE_EXPIRED:
        raise ConnectionLost(
            f"{server.name} stopped hearing from the worker, and ended the command."
        )
    if code is not None:
        return int(code)
    if ended:
        return 128 + signal.SIGKILL
    raise session.refusal(command) or session.loss()


def _end(session: Session) -> bool:
    """Have the watchdog end the command; true once the server has confirmed it."""
    session.end_input()
    # The outer shell keeps the streams open until all of the command's processes are gone.
    return session.read(never, GRACE_SECONDS + network.ANSWER_SECONDS) and session.is_connected
