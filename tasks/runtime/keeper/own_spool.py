"""A keeper's hold on its spool: the lock, the journal's file, output folders and the named pipe.

If someone removes the folder, it is made again when the journal is next written.
"""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from tasks.runtime.keeper import folder
from tasks.runtime.keeper.journal import KILLED, Journal
from tasks.runtime.keeper.loop import READ_BYTES, Lines, Loop

_REWRITE_SECONDS = 0.5


class OwnSpool:
    def __init__(self, path: Path, lock: int, loop: Loop, obey: Callable[[object], None]) -> None:
        """`obey` gets each message that another worker writes to the named pipe."""
        self.path, self._lock, self._loop, self._obey = path, lock, loop, obey
        self.journal = Journal(path)
        #: The tokens whose output has a folder.
        self.with_files: set[str] = set()
        #: After a failure, the journal is not written again before this time.
        self.next_write = 0.0
        self._control = -1
        self._is_home_gone = False

    def take_over(self) -> None:
        """Account for what a killed keeper left. Its worker ends the processes."""
        self.journal.take_over()
        for token, entry in list(self.journal.entries.items()):
            self.with_files.add(token)
            if "start" in entry and "end" not in entry:
                self.journal.note(token, {"end": {"at": time.time(), "unknown": KILLED}})
        for leftover in self.path.glob("*.outputs"):
            folder.remove(leftover)

    def forget(self, token: str) -> None:
        self.journal.forget(token)
        if token in self.with_files:
            self.with_files.remove(token)
            folder.remove(self.path / token)

    def write_journal(self) -> str:
        """Returns the cause of a failure. The journal is then written again later."""
        try:
            if self.journal.needs_new_file():
                self._mend_folder()
            self.journal.write()
        except OSError as error:
            self._is_home_gone = isinstance(error, FileNotFoundError | NotADirectoryError)
            self.next_write = time.monotonic() + _REWRITE_SECONDS
            return str(error.strerror)
        self.next_write = 0
        return ""

    def owes_the_journal(self) -> bool:
        """On a full disk the keeper stays, since nothing else knows how its work ended."""
        return self.journal.is_behind and bool(self.journal.entries) and not self._is_home_gone

    def leave(self) -> None:
        if self._control >= 0:
            self._loop.close(self._control)
        os.close(self._lock)

    def _mend_folder(self) -> None:
        if not folder.is_at(self._lock, self.path):
            lock, self._lock = self._lock, folder.hold(self.path)
            os.close(lock)
        if not folder.is_at(self._control, self.path / "control"):
            control, self._control = self._control, folder.open_control(self.path)
            if control >= 0:
                self._loop.close(control)
            self._loop.on_readable(self._control, partial(self._on_control, Lines()))

    def _on_control(self, lines: Lines) -> None:
        """Later releases write here too, so what is not understood is passed over."""
        with suppress(BlockingIOError):
            for line in lines.feed(os.read(self._control, READ_BYTES)):
                with suppress(ValueError):
                    self._obey(json.loads(line))
