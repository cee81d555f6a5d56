"""A folder on an FTP or FTPS server.

Times come from MLSD, else from MDTM, and never from LIST: those are to the minute, and change
their form when a file gets old, which would make an untouched file look rewritten.
"""

import ftplib
import re
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

import ftputil
import ftputil.error
import ftputil.stat

from dueline import Failure, Server
from servers import network
from servers.folders.ftp_session import WIRE, Session, on_the_wire, open_session
from servers.folders.listing import Collector

UNKNOWN_COMMAND = ("500", "502")
#: How some servers answer for an empty folder. "No such file" is left out, since it may mean that
#: the folder is gone.
_EMPTY = re.compile(
    r"[45]50\W+(no (files?|entries|members|data sets) found|(directory|folder) is empty)",
    re.IGNORECASE,
)
_MISSING = re.compile(r"no such (file|dir)|not exist|not found|cannot find", re.IGNORECASE)
_PARSERS: tuple[Any, ...] = (ftputil.stat.UnixParser(), ftputil.stat.MSParser())


def collect(server: Server, path: str, collector: Collector) -> None:
    with closing(open_session(server)) as session:
        collect_in(session, server, path, collector)


def collect_in(session: Session, server: Server, path: str, collector: Collector) -> None:
    """Leaves the session open, but in another folder."""
    with _folder(session, server, path, collector) as folder:
        try:
            lines = folder.lines("MLSD")
        except ftplib.error_perm:
            # Fall back to LIST on any refusal: a server that forbids MLSD answers as it does for a
            # folder that cannot be read.
            folder.add_list(folder.list_lines())
        else:
            folder.add_facts(lines)


def check(server: Server) -> None:
    # A short time limit, since a user is waiting for the page.
    collector = Collector("the home folder", bool, server.encoding, 3 * network.ANSWER_SECONDS)
    with (
        closing(open_session(server)) as session,
        _folder(session, server, "", collector) as folder,
    ):
        folder.lines("LIST")


@contextmanager
def _folder(
    session: Session, server: Server, path: str, collector: Collector
) -> Iterator["_Folder"]:
    try:
        with network.Deadline(collector.seconds_left) as deadline:
            assert session.sock
            deadline.watch(session.sock)
            # A new host for each listing, so nothing that ftputil has cached can be stale. Closing
            # it would only close the session, which is the caller's.
            host = ftputil.FTPHost(session_factory=lambda: session)
            folder = _Folder(session, collector)
            if path:
                folder.enter(host, on_the_wire(path, server))
            yield folder
    except ftputil.error.FTPError as error:
        # ftputil wraps both the server's refusals and the socket's errors in FTPError.
        cause: object = error.strerror
        if isinstance(error.__context__, OSError | EOFError):
            cause = network.unreachable(server, error.__context__)
        raise collector.failure(cause or "the connection was lost") from None
    except (ftplib.error_perm, ftplib.error_temp, ValueError) as error:
        raise collector.failure(error) from None
    except ftplib.all_errors as error:
        raise collector.failure(network.unreachable(server, error)) from None


class _Folder:
    def __init__(self, session: Session, collector: Collector) -> None:
        self._session = session
        self._collector = collector
        self._unknown: set[str] = set()

    def enter(self, host: ftputil.FTPHost, path: str) -> None:
        try:
            host.chdir(path)
        except ftputil.error.PermanentError as error:
            is_missing = bool(_MISSING.search(error.strerror)) or self._is_absent(path)
            raise self._collector.failure(error.strerror, is_missing) from None

    def _is_absent(self, path: str) -> bool:
        """Ask the folder above. vsftpd refuses a missing and a forbidden folder in the same way."""
        folder = PurePosixPath(path)
        for child, parent in pairwise([folder, *folder.parents]):
            try:
                self._session.cwd(str(parent))
            except ftplib.error_perm:
                continue
            with suppress(ftplib.error_perm, ftplib.error_temp, Failure):
                return child.name not in {PurePosixPath(line).name for line in self.lines("NLST")}
            break
        return False

    def lines(self, command: str) -> list[str]:
        lines = []

        def keep(line: str) -> None:
            self._collector.count()
            lines.append(line)

        try:
            answer = self._session.read_lines(command, keep, self._collector.seconds_left)
        except (ftplib.error_perm, ftplib.error_temp) as error:
            if lines or not _EMPTY.match(answer := str(error)):
                raise
        # vsftpd reports an unreadable folder with the code for success.
        if "failed to open" in answer:
            raise self._collector.failure(answer)
        # Servers refuse SIZE in the text mode that a listing leaves behind.
        self._session.voidcmd("TYPE I")
        return lines

    def list_lines(self) -> list[str]:
        """LIST's lines, with the hidden files, which servers like `ls` show only for `-a`."""
        # Other servers take the option for a name, and refuse it, find nothing or complain.
        with suppress(ftplib.error_perm, ftplib.error_temp):
            if any(map(_parse, lines := self.lines("LIST -a"))):
                return lines
        return self.lines("LIST")

    def add_facts(self, lines: list[str]) -> None:
        for line in lines:
            words, _, raw_name = line.partition(" ")
            facts = dict(word.partition("=")[::2] for word in words.lower().split(";"))
            kind, size = facts.get("type"), facts.get("size", "")
            if kind not in ("dir", "cdir", "pdir"):
                exact = kind == "file" and size.isdecimal()
                self._add(raw_name, int(size) if exact else None, exact and facts.get("modify"))

    def add_list(self, lines: list[str]) -> None:
        entries = [(line, _parse(line)) for line in lines if not _PARSERS[0].ignores_line(line)]
        if entries and all(entry is None for _, entry in entries):
            raise self._collector.failure(f"its form is unknown: {entries[0][0][:200]!r}")
        for line, entry in entries:
            if entry is None:
                self._collector.note(line.encode(WIRE), "the line has an unknown form")
            elif stat.S_ISREG(entry.st_mode):
                self._add(entry._st_name, entry.st_size)
            elif stat.S_ISLNK(entry.st_mode):
                self._add(entry._st_name, None)

    def _add(self, raw_name: str, size: int | None, modified: Any = None) -> None:
        if not (name := self._collector.wanted(raw_name.encode(WIRE))):
            return
        if size is None:
            if not (answer := self._ask("SIZE", raw_name)).isdecimal():
                self._collector.note(raw_name.encode(WIRE), "the server gives no size for it")
                return
            size = int(answer)
        if not modified:
            # MDTM gives UTC by the standard, but local time on vsftpd with `use_localtime`.
            self._collector.times_may_be_local = True
            modified = self._ask("MDTM", raw_name)
        self._collector.add(name, size, seconds_of(modified))

    def _ask(self, command: str, raw_name: str) -> str:
        if command not in self._unknown:
            try:
                return self._session.sendcmd(f"{command} {raw_name}")[4:].strip()
            except ftplib.error_perm as error:
                if str(error).startswith(UNKNOWN_COMMAND):
                    self._unknown.add(command)
        return ""


def _parse(line: str) -> Any:
    for parser in _PARSERS:
        with suppress(ftputil.error.ParserError, ValueError, IndexError):
            return parser.parse_line(line)
    return None


def seconds_of(stamp: str) -> float | None:
    """Seconds since 1970 from YYYYMMDDHHMMSS in UTC, with any fraction; None if malformed."""
    try:
        moment = datetime.fromisoformat(f"{stamp[:8]}T{stamp[8:]}")
    except ValueError:
        return None
    return moment.replace(tzinfo=UTC).timestamp()
