"""A shell of another user, under `sudo -n`.

The whole of Dueline's script runs in it. So values still travel on standard input, and the watchdog
is of the command's own user, whose processes it may signal.
"""

import secrets
from shlex import quote

from paramiko import Channel

from dueline import Server
from servers import network
from servers.ssh.waiting import Denied

#: What a sudoers rule must allow.
SHELL = "/bin/sh -s"
_SAID_BYTES = 500


def start_shell(channel: Channel, server: Server, user: str) -> None:
    """Returns once the shell has answered, so that no value is sent to a sudo that refuses."""
    channel.settimeout(network.ANSWER_SECONDS)
    # The other user may have no right to the login's home, and no home of their own.
    channel.exec_command(f"cd /; exec sudo -n -H -u {quote(user)} -- {SHELL}")
    word = secrets.token_hex(16)
    try:
        channel.sendall(f"cd 2>/dev/null; echo {word}\n".encode())
    except OSError:
        # A refusal can close the channel before this is sent.
        if not channel.closed:
            raise
    said = b""
    while data := channel.recv(_SAID_BYTES):
        said = (said + data)[-_SAID_BYTES:]
        if f"{word}\n".encode() in said:
            return
    channel.status_event.wait(network.ANSWER_SECONDS)
    if channel.exit_status < 0:
        raise EOFError
    while channel.recv_stderr_ready():
        said = (said + channel.recv_stderr(_SAID_BYTES))[-_SAID_BYTES:]
    why = " ".join(said.decode(errors="replace").split()).rstrip(".") or "it gave no reason"
    raise Denied(f"sudo refused to let {server.user} become {user} on {server.name}: {why}.")
