"""Files on an FTP or FTPS server, over one session. ftputil would log in again for open files."""

import ftplib
import posixpath
import socket
import ssl
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress

from dueline import Failure, Server
from servers import network
from servers.files.store import CHUNK_BYTES, MAX_CONFIRMING_SECONDS, Chunks, Refusal
from servers.folders import FileInfo, Listing, MissingFolder
from servers.folders.ftp import UNKNOWN_COMMAND, collect_in, seconds_of
from servers.folders.ftp_session import Session, on_the_wire, open_session
from servers.folders.listing import Collector

_REFUSALS = (ftplib.error_perm, ftplib.error_temp)
#: The server is closing the session, whatever it has done about the last command.
_CLOSING = "421"


@contextmanager
def connected(server: Server) -> Iterator["FtpFiles"]:
    with closing(open_session(server)) as session:
        yield FtpFiles(server, session)


class FtpFiles:
    def __init__(self, server: Server, session: Session) -> None:
        self._server, self._session = server, session
        self._breakage: Failure | None = None
        with self._exchange():
            assert session.sock
            # The session is silent while a large file goes, and a firewall might forget it.
            session.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            if hasattr(socket, "TCP_KEEPIDLE"):
                session.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
            session.voidcmd("TYPE I")

    def listing(self, path: str, matches: Callable[[str], bool]) -> Listing:
        collector = Collector(path, matches, self._server.encoding)
        with self._exchange():
            start = self._session.pwd()
            try:
                collect_in(self._session, self._server, path, collector)
            except MissingFolder:
                self._session.cwd(start)
                raise
            except Failure as failure:
                # The session may have stopped half-way through an answer, and in any folder.
                self._breakage = failure
                raise
            self._session.cwd(start)
        return collector.listing()

    def stat(self, path: str) -> FileInfo | None:
        folder, name = posixpath.split(path)
        with self._exchange():
            try:
                size = int(self._tell("SIZE", path))
            except ftplib.error_perm as error:
                if not str(error).startswith(UNKNOWN_COMMAND):
                    return None
                with suppress(MissingFolder):
                    return next(iter(self.listing(folder, name.__eq__).files), None)
                return None
            with suppress(ftplib.error_perm):
                return FileInfo(name, size, seconds_of(self._tell("MDTM", path)))
            return FileInfo(name, size, None)

    def read(self, path: str, size: int) -> Chunks:
        with self._data_connection("RETR", path) as link, link.makefile("rb") as stream:
            while chunk := stream.read1(CHUNK_BYTES):
                yield chunk

    def write(self, path: str, chunks: Iterable[bytes], durably: bool) -> None:
        with self._data_connection("STOR", path) as link:
            for chunk in chunks:
                # Not `sendall`, whose timeout is for all of it, however slow the line.
                rest = memoryview(chunk)
                while rest:
                    rest = rest[link.send(rest) :]

    def rename(self, old: str, new: str, replace: bool) -> None:
        # Most servers replace without asking, and FTP has no way to forbid that.
        if not replace and self.stat(new):
            raise Refusal("the name is taken")
        with self._exchange():
            self._session.rename(self._raw(old), self._raw(new))

    def remove(self, path: str) -> None:
        with self._exchange():
            self._tell("DELE", path)

    def make_folder(self, path: str) -> None:
        with self._exchange():
            self._tell("MKD", path)

    def _raw(self, path: str) -> str:
        return on_the_wire(path, self._server)

    def _tell(self, command: str, path: str) -> str:
        return self._session.voidcmd(f"{command} {self._raw(path)}")[4:].strip()

    @contextmanager
    def _data_connection(self, command: str, path: str) -> Iterator[socket.socket]:
        with self._exchange():
            link = self._session.transfercmd(f"{command} {self._raw(path)}")
            try:
                with link:
                    yield link
                    if isinstance(link, ssl.SSLSocket):
                        # Some servers close without a TLS shutdown. Their reply is what counts.
                        with suppress(OSError):
                            link.unwrap()
            except OSError:
                # A server whose disk is full breaks the data connection, and then says why.
                self._session.voidresp()
                raise
            except (Failure, GeneratorExit):
                with suppress(Failure), self._exchange():
                    self._session.voidresp()
                raise
            self._session.await_reply(MAX_CONFIRMING_SECONDS)

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        if self._breakage:
            raise self._breakage
        try:
            yield
        except UnicodeError:
            raise Refusal(f"the path is not {self._server.encoding}") from None
        except (ftplib.Error, OSError, EOFError, ValueError) as error:
            if isinstance(error, _REFUSALS) and not str(error).startswith(_CLOSING):
                raise Refusal(str(error)[:500]) from None
            # A late reply would be taken for that to the next command.
            self._breakage = network.unreachable(self._server, error)
            raise self._breakage from None
