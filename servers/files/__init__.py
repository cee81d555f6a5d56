"""Reading, writing and renaming files: on the worker's host, or over SFTP, FTP or FTPS."""

from contextlib import AbstractContextManager, nullcontext

from dueline import Failure, Server
from servers.files.local import LocalFiles
from servers.files.store import FileStore, Refusal
from servers.ssh.waiting import Interrupted

__all__ = ["SERVER_TYPES", "FileStore", "Refusal", "open_store"]

SERVER_TYPES = ("ssh", "ftp", "ftps")


def open_store(
    server: Server | None, interrupted: Interrupted
) -> AbstractContextManager[FileStore]:
    """One login serves all files. Each protocol's library is imported only when it is needed."""
    if server is None:
        return nullcontext(LocalFiles())
    if server.type == "ssh":
        from servers.files import sftp

        return sftp.connected(server, interrupted)
    if server.type in SERVER_TYPES:
        from servers.files import ftp

        return ftp.connected(server)
    raise Failure(f"The server {server.name} has no folders.")
