"""A spool's journal: what its keeper has started, and how that ended.

Later releases read this file, so its format changes only together with `FORMAT`. Each line is a
CRC and the JSON of `[token, facts]`, and a token's facts add up. The empty token stands for the
journal itself.

    ""      format       `FORMAT`
            whole_since  every start after this time is listed
            sealed       the keeper starts nothing more; the number of lines before this one
    TOKEN   start        `at`, `memo`, `is_call` and the output's `offset`; written before the start
            pid          its process, which leads a session
            taken        another worker has asked for it; if it has not started, it never will
            end          how it ended

Nothing is synced to the disk. A missing line is therefore never believed by itself: "never started"
needs an undamaged journal that is sealed, or in which the token is taken.
"""

import json
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

FORMAT = 1
#: Why an ending is unknown.
KILLED = "its keeper process was killed"
#: Forgotten work is dropped from the file once it takes this much room.
_SLACK_BYTES = 1024 * 1024

Facts = dict[str, Any]


def _line(token: str, facts: Facts) -> bytes:
    body = json.dumps([token, facts]).encode()
    return b"%08x %s\n" % (zlib.crc32(body), body)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


class JournalReader:
    """Follows a journal, also when its keeper replaces the file."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "journal"
        self._reset(b"")

    @property
    def own(self) -> Facts:
        return self.entries.get("", {})

    @property
    def fault(self) -> str:
        """Why a start might be missing from it; empty if none can be."""
        if self._unreadable:
            return f"its spool cannot be read ({self._unreadable})"
        if self.own.get("format", FORMAT) != FORMAT:
            return "its spool was written by a later release"
        return "its spool is damaged" if self._is_damaged or "format" not in self.own else ""

    def refresh(self) -> "JournalReader":
        try:
            with self._path.open("rb") as file:
                # The first line differs in each file. An inode's number may be used again.
                first = file.readline()
                if first != self._first or os.fstat(file.fileno()).st_size < self._position:
                    self._reset(first)
                file.seek(self._position)
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    self._position += len(line)
                    self._add(line)
            self._unreadable = ""
        except OSError as error:
            self._unreadable = str(error.strerror)
        return self

    def _reset(self, first: bytes) -> None:
        self.entries: dict[str, Facts] = {}
        self._first, self._position, self._lines = first, 0, 0
        self._is_damaged, self._unreadable = False, ""

    def _add(self, line: bytes) -> None:
        body = line[9:-1]
        if line[:9] != b"%08x " % zlib.crc32(body) or not body:
            self._is_damaged = True
        elif self.own.get("format", FORMAT) == FORMAT:
            token, facts = json.loads(body)
            self._is_damaged |= facts.get("sealed", self._lines) != self._lines
            self.entries.setdefault(token, {}).update(facts)
        self._lines += 1


class Journal:
    """The keeper's side. It remembers what the file must hold, and mends a file that does not."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "journal"
        self._lines: dict[str, list[bytes]] = {}
        self._unwritten: list[bytes] = []
        self._descriptor = -1
        self._size = self._count = self._forgotten_bytes = 0
        self._must_rewrite = True
        self._is_sealed = self._is_seal_written = False
        #: What is not forgotten. An ending is only marked here, since it can be large.
        self.entries: dict[str, Facts] = {}
        self._whole_since = 0.0

    def take_over(self) -> None:
        """Go on with the journal of a keeper that was killed."""
        earlier = JournalReader(self._path.parent).refresh()
        # The earlier journal has no seal, so nothing shows that its last lines are still there.
        self._whole_since = time.time()
        for token, facts in earlier.entries.items():
            if token:
                self.note(token, facts)

    @property
    def is_behind(self) -> bool:
        return (
            self._must_rewrite or bool(self._unwritten) or self._is_sealed != self._is_seal_written
        )

    def note(self, token: str, facts: Facts) -> None:
        """The facts reach the file with the next `write`."""
        line = _line(token, facts)
        self._lines.setdefault(token, []).append(line)
        self._unwritten.append(line)
        self.entries.setdefault(token, {}).update(
            facts | {"end": True} if "end" in facts else facts
        )

    def withdraw(self, token: str) -> None:
        """Take back a start that could not be written, and so was not made."""
        del self.entries[token], self._lines[token]
        self._must_rewrite = True

    def forget(self, token: str) -> None:
        if start := self.entries.pop(token, {}).get("start"):
            self._whole_since = max(self._whole_since, start["at"])
        self._forgotten_bytes += sum(map(len, self._lines.pop(token, ())))
        if self._forgotten_bytes > max(_SLACK_BYTES, self._size // 2):
            self._must_rewrite = True

    def seal(self) -> None:
        self._is_sealed = True

    def needs_new_file(self) -> bool:
        """Also true if something else has removed the file, or changed its length."""
        if not self._must_rewrite:
            found = os.fstat(self._descriptor)
            self._must_rewrite = not found.st_nlink or found.st_size != self._size
        return self._must_rewrite

    def write(self) -> None:
        """Raises OSError. The next call then writes everything anew."""
        lines, self._unwritten = self._unwritten, []
        try:
            if self._must_rewrite:
                self._rewrite()
            else:
                self._append(self._descriptor, lines)
        except OSError:
            self._must_rewrite = True
            raise

    def _append(self, descriptor: int, lines: list[bytes]) -> None:
        if self._is_sealed and not self._is_seal_written:
            lines.append(_line("", {"sealed": self._count + len(lines)}))
        data = b"".join(lines)
        write_all(descriptor, data)
        self._size, self._count = self._size + len(data), self._count + len(lines)
        self._is_seal_written = self._is_sealed

    def _rewrite(self) -> None:
        own = {"format": FORMAT, "whole_since": self._whole_since, "file": os.urandom(8).hex()}
        lines = [_line("", own), *(line for each in self._lines.values() for line in each)]
        draft = self._path.with_suffix(".new")
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
        self._size, self._count, self._is_seal_written = 0, 0, False
        try:
            self._append(descriptor, lines)
            draft.replace(self._path)
        except OSError:
            os.close(descriptor)
            with suppress(OSError):
                draft.unlink()
            raise
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor, self._forgotten_bytes, self._must_rewrite = descriptor, 0, False
