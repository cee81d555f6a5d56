"""A folder on an SSH server."""

import re
import stat
from collections.abc import Iterator
from typing import Any

from paramiko import Channel, SFTPAttributes, SFTPClient, SFTPError
from paramiko.sftp import CMD_CLOSE, CMD_NAME, CMD_OPENDIR, CMD_READDIR

from dueline import Server
from servers import network
from servers.folders.listing import Collector
from servers.ssh import pool
from servers.ssh.connection import ERRORS, Connection, close_channel


def on_the_wire(path: str, server: Server) -> bytes:
    # SFTP knows no `~`, but starts in the home directory.
    return (re.sub(r"^~(?=/|$)", ".", path) or ".").encode(server.encoding)


def collect(server: Server, path: str, collector: Collector) -> None:
    with pool.channel(server, Connection.start_sftp) as channel:
        collect_in(channel, server, path, collector)


def collect_in(
    channel: Channel,
    server: Server,
    path: str,
    collector: Collector,
    client: SFTPClient | None = None,
) -> None:
    """`client` is the one that uses the channel already, if any."""
    try:
        folder = on_the_wire(path, server)
        with network.Deadline(collector.seconds_left) as deadline:
            deadline.ends_with(lambda: close_channel(channel))
            _add_files(client or SFTPClient(channel), folder, collector)
    except (FileNotFoundError, PermissionError) as error:
        raise collector.failure(error.strerror, isinstance(error, FileNotFoundError)) from None
    except UnicodeError:
        raise collector.failure(f"the path or the answer is not {server.encoding}") from None
    except (*ERRORS, SFTPError) as error:
        raise collector.failure(network.unreachable(server, error)) from None


def _add_files(client: SFTPClient, folder: bytes, collector: Collector) -> None:
    for raw_name, facts in _entries(client, folder):
        collector.count()
        if not (name := collector.wanted(raw_name)):
            continue
        if facts.st_mode is None or stat.S_ISLNK(facts.st_mode):
            try:
                facts = client.stat(folder + b"/" + raw_name)
            except (FileNotFoundError, PermissionError):
                collector.note(raw_name, "the link leads to no file")
                continue
        if stat.S_ISREG(facts.st_mode or stat.S_IFREG):
            collector.add(name, facts.st_size or 0, facts.st_mtime)


def _entries(client: Any, folder: bytes) -> Iterator[tuple[bytes, SFTPAttributes]]:
    """List with raw SFTP requests: paramiko's own listing fails on a single non-UTF-8 name."""
    handle = client._request(CMD_OPENDIR, folder)[1].get_binary()
    while True:
        try:
            kind, message = client._request(CMD_READDIR, handle)
        except EOFError:
            break
        if kind != CMD_NAME:
            raise SFTPError("it answered with something else than names")
        for _ in range(message.get_int()):
            name, _long_name = message.get_binary(), message.get_binary()
            yield name, SFTPAttributes._from_msg(message)  # type: ignore[attr-defined]
    # A broken connection raises EOFError too. Only an answer to this request proves that the
    # listing was complete.
    client._request(CMD_CLOSE, handle)
