"""Files on an SSH server. It needs SFTP only, and no shell."""

import posixpath
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from paramiko import Channel, SFTPAttributes, SFTPError
from paramiko import sftp as protocol

from dueline import Failure, Server
from servers import network
from servers.files.sftp_client import Client, Status
from servers.files.store import MAX_CONFIRMING_SECONDS, Chunks, Refusal
from servers.folders import FileInfo, Listing
from servers.folders.listing import Collector
from servers.folders.sftp import collect_in, on_the_wire
from servers.ssh import pool
from servers.ssh.connection import ERRORS, Connection
from servers.ssh.waiting import Interrupted

_NEW_FILE = protocol.SFTP_FLAG_WRITE | protocol.SFTP_FLAG_CREATE | protocol.SFTP_FLAG_TRUNC
_FSYNC, _POSIX_RENAME = b"fsync@openssh.com", b"posix-rename@openssh.com"


@contextmanager
def connected(server: Server, interrupted: Interrupted) -> Iterator["SftpFiles"]:
    with pool.channel(server, Connection.start_sftp, interrupted) as channel:
        yield SftpFiles(server, channel)


class SftpFiles:
    def __init__(self, server: Server, channel: Channel) -> None:
        self._server, self._channel = server, channel
        self._breakage: Failure | None = None
        with self._exchange():
            self._client = Client(channel)

    def listing(self, path: str, matches: Callable[[str], bool]) -> Listing:
        collector = Collector(path, matches, self._server.encoding)
        with self._exchange():
            collect_in(self._channel, self._server, path, collector, self._client)
        return collector.listing()

    def stat(self, path: str) -> FileInfo | None:
        with self._exchange():
            try:
                answer = self._client.ask(protocol.CMD_STAT, self._raw(path))
            except Status as status:
                if status.code == protocol.SFTP_NO_SUCH_FILE:
                    return None
                raise
        facts = SFTPAttributes._from_msg(answer)  # type: ignore[attr-defined]
        if stat.S_IFMT(facts.st_mode or 0) not in (0, stat.S_IFREG):
            return None
        if facts.st_size is None:
            raise Refusal("the server gives no size for it")
        return FileInfo(posixpath.basename(path), facts.st_size, facts.st_mtime)

    def read(self, path: str, size: int) -> Chunks:
        with self._opened(path, protocol.SFTP_FLAG_READ) as handle:
            yield from self._client.read_all(handle, size)

    def write(self, path: str, chunks: Iterable[bytes], durably: bool) -> None:
        try:
            with self._opened(path, _NEW_FILE) as handle:
                self._client.write_all(handle, chunks)
                self._channel.settimeout(MAX_CONFIRMING_SECONDS)
                if durably and _FSYNC in self._client.extensions:
                    self._flush(handle)
        finally:
            self._channel.settimeout(network.ANSWER_SECONDS)

    def rename(self, old: str, new: str, replace: bool) -> None:
        with self._exchange():
            paths = self._raw(old), self._raw(new)
            if replace and _POSIX_RENAME in self._client.extensions:
                self._client.ask(protocol.CMD_EXTENDED, _POSIX_RENAME, *paths)
            else:
                self._client.ask(protocol.CMD_RENAME, *paths)

    def remove(self, path: str) -> None:
        with self._exchange():
            self._client.ask(protocol.CMD_REMOVE, self._raw(path))

    def make_folder(self, path: str) -> None:
        with self._exchange():
            self._client.ask(protocol.CMD_MKDIR, self._raw(path), SFTPAttributes())

    def _raw(self, path: str) -> bytes:
        return on_the_wire(path, self._server)

    def _flush(self, handle: bytes) -> None:
        try:
            self._client.ask(protocol.CMD_EXTENDED, _FSYNC, handle)
        except Status as status:
            # An account may be limited to certain requests. Any other failure is the disk's.
            if status.code not in (protocol.SFTP_PERMISSION_DENIED, protocol.SFTP_OP_UNSUPPORTED):
                raise

    @contextmanager
    def _opened(self, path: str, flags: int) -> Iterator[bytes]:
        with self._exchange():
            opened = self._client.ask(protocol.CMD_OPEN, self._raw(path), flags, SFTPAttributes())
            handle = opened.get_binary()
            try:
                yield handle
            except (Status, Failure, GeneratorExit):
                with suppress(Failure), self._exchange():
                    self._client.ask(protocol.CMD_CLOSE, handle)
                raise
            # A server may find out only now that it cannot keep what was written.
            self._client.ask(protocol.CMD_CLOSE, handle)

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        if self._breakage:
            raise self._breakage
        try:
            yield
        except Status as status:
            raise Refusal(_cause_of(status)) from None
        except UnicodeError:
            raise Refusal(f"the path is not {self._server.encoding}") from None
        except (*ERRORS, SFTPError) as error:
            # Half a packet may have been read or sent, so nothing that follows can be trusted.
            self._breakage = network.unreachable(self._server, error)
            raise self._breakage from None


def _cause_of(status: Status) -> str:
    if str(status).lower() in ("", "failure"):
        return "the server gives no cause, as when its disk is full or the name is taken"
    return str(status)
