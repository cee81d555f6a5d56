"""An attempt's work on the worker's own host, where the keeper lets it outlive the worker."""

import logging
import time
from collections.abc import Callable
from typing import Any

from dueline.host import OutputFile
from dueline.messages import Message
from dueline.output import Output
from servers.intervals import CHECK_SECONDS
from servers.work import Ending, LetGo, Terms
from tasks.runtime.capture import Capture
from tasks.runtime.keeper import folder
from tasks.runtime.keeper.client import AttemptGuard
from tasks.runtime.keeper.journal import KILLED, Facts, JournalReader
from tasks.runtime.keeper.local import FollowedJob, LocalHost, answer_of, exit_code_of
from tasks.runtime.keeper.spooled import SpooledOutput
from tasks.runtime.keeper.spools import Spool, end_work

logger = logging.getLogger(__name__)


class LocalWork(LocalHost):
    """A `servers.work.Work`. Its output must be the attempt's `Capture`."""

    def __init__(self, guard: AttemptGuard, terms: Terms, memo: str = "") -> None:
        super().__init__(guard)
        self.ending: Ending | None = None
        self.output_problem = ""
        self._terms, self._memo = terms, memo
        left = terms.seconds_left
        self._deadline = None if left is None else time.monotonic() + left
        self._is_let_go = False
        self._job: _KeptJob | None = None
        self._adopted_from: Spool | None = None

    def attach(
        self, output: Output, interrupted: Callable[[], bool], output_file: OutputFile | None
    ) -> int:
        return exit_code_of(self._attach(output, interrupted), output_file)

    def attach_call(self, output: Output, interrupted: Callable[[], bool]) -> Message:
        """`attach` for a maintain. Returns its answer."""
        return answer_of(self._attach(output, interrupted))

    def let_go(self) -> None:
        self._is_let_go = True
        if self._job:
            self._job.replies.put(["let go"])

    def forget(self) -> None:
        token = self._terms.token
        if spool := self._adopted_from:
            if not folder.tell_keeper(spool.path, ["forget", token]):
                folder.remove(spool.path / token)
        elif self._job:
            self._keeper.forget(token)

    def _new_name(self) -> str:
        return self._terms.token

    def _perform(
        self, name: str, request: Facts, output: Output, interrupted: Callable[[], bool]
    ) -> Facts:
        assert isinstance(output, Capture)
        output.flush()
        spooled = SpooledOutput(self._keeper.spool, name, output.size)
        terms = output.follow(spooled) | {"memo": self._memo}
        request |= {"marker": name, "deadline": self._deadline, "terms": terms}
        self._job = _KeptJob(self._guard, name, spooled)
        if self._is_let_go:
            raise LetGo
        return self._note(self._job.perform(request, interrupted), output)

    def _attach(self, output: Output, interrupted: Callable[[], bool]) -> Facts:
        assert isinstance(output, Capture)
        token = self._terms.token
        spool = self._adopted_from = Spool.of(self._keeper.spool.parent, token)
        entry = spool.follow(token, ["take", token])
        offset = max(output.size, entry.get("start", {}).get("offset", 0))
        spooled = SpooledOutput(spool.path, token, offset)
        spooled.has_files = True
        output.follow(spooled)
        while "end" not in entry:
            if self._is_let_go or self._keeper.is_closed:
                raise LetGo
            # These are sent again and again, since a keeper that is frozen may miss them.
            messages: list[list[object]] = [["stop", token]] if interrupted() else []
            if self._terms.repeatable and self._keeper.lease_ends:
                messages.append(["lease", token, self._keeper.lease_ends])
            entry = spool.follow(token, *messages)
            if "end" not in entry:
                time.sleep(CHECK_SECONDS)
        return self._note(entry["end"], output)

    def _note(self, ending: Facts, output: Capture) -> Facts:
        output.end_following(ending.get("output"))
        if "unknown" not in ending:
            # A worker that saw the end goes by its own clock.
            at = ending["at"] if self._adopted_from else time.time()
            self.ending = Ending(at, ending.get("interruption"))
            if cause := output.why_incomplete():
                self.output_problem = f"Some of its output is missing, since {cause}."
        return ending


class _KeptJob(FollowedJob):
    def __init__(self, guard: AttemptGuard, token: str, spooled: SpooledOutput) -> None:
        super().__init__(guard, token)
        self._spooled = spooled
        self._has_begun = False

    def _on_progress(self, reply: list[Any]) -> None:
        self._has_begun = True
        match reply:
            case ["spooled"]:
                self._spooled.has_files = True
            case ["trouble", cause]:
                logger.error("Output is being lost, since the spool cannot be written: %s.", cause)
                self._spooled.trouble = cause

    def _fate_in(self, journal: JournalReader) -> Facts | None:
        entry = journal.entries.get(self._name, {})
        # The host has not restarted, so the journal holds all that the keeper wrote, unless
        # something else has cut it short.
        if "start" not in entry and not journal.fault and not self._has_begun:
            return None
        ending: Facts = entry.get("end") or {"unknown": KILLED}
        if "unknown" in ending:
            end_work(self._name, entry)
        return ending
