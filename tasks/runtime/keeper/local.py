"""Runs a command or a maintain on the worker's own host, through the keeper.

Bursts pass through here, so a start is one message to the keeper and its end is one back.
"""

import os
import time
import uuid
from binascii import a2b_base64
from collections.abc import Callable
from contextlib import suppress
from queue import Empty
from typing import Any

from dueline import Command, ConnectionLost, Failure
from dueline.host import OutputFile
from dueline.messages import Message
from dueline.output import Output
from dueline.process import answer_for_dead_child
from servers.intervals import CHECK_SECONDS, GRACE_SECONDS
from servers.output_files import MAX_OUTPUT_FILE_BYTES, VARIABLE
from servers.processes import end_processes
from servers.work import LetGo, NeverStarted
from tasks.runtime.keeper.client import LAST_REPLIES, AttemptGuard, Replies
from tasks.runtime.keeper.journal import KILLED, Facts, JournalReader

#: How long a start waits for a keeper that is being replaced.
_PATIENCE_SECONDS = 10
_NOT_STARTED = {
    "file": "Cannot make the file for its outputs",
    "token": "It was not started",
    "child": "Cannot start a process for the maintain",
    "spool": "It was not started, since the spool in Dueline's home cannot be written",
}


class LocalHost:
    """A `dueline.host.Host` whose processes are ended if the worker dies."""

    def __init__(self, guard: AttemptGuard) -> None:
        self._guard, self._keeper = guard, guard.keeper

    def run(self, command: Command, output: Output, interrupted: Callable[[], bool]) -> int:
        name = self._new_name()
        file = command.output_file and {
            "variable": VARIABLE,
            "folder": f"{self._keeper.spool}/{name}.outputs",
            "most": MAX_OUTPUT_FILE_BYTES + 1,
        }
        plain = {
            "argv": list(command.argv),
            "environment": dict(command.environment),
            "directory": command.directory,
            "stdin": command.stdin,
            "output_file": file,
        }
        ending = self._perform(name, {"command": plain}, output, interrupted)
        return exit_code_of(ending, command.output_file, command)

    def call(self, call: Message, output: Output, interrupted: Callable[[], bool]) -> Message:
        """Call a maintain in one of the keeper's warm processes, and return its answer."""
        return answer_of(self._perform(self._new_name(), {"call": call}, output, interrupted))

    def _new_name(self) -> str:
        return uuid.uuid4().hex

    def _perform(
        self, name: str, request: Facts, output: Output, interrupted: Callable[[], bool]
    ) -> Facts:
        job = _RelayedJob(self._guard, name, output)
        try:
            return job.perform(request | {"marker": self._guard.marker}, interrupted)
        except (NeverStarted, LetGo):
            raise ConnectionLost("Its worker stopped, and ended it.") from None


class FollowedJob:
    """One job of the keeper, as the thread that asked for it sees it."""

    def __init__(self, guard: AttemptGuard, name: str) -> None:
        self._guard, self._keeper, self._name = guard, guard.keeper, name
        self.replies = Replies()

    def perform(self, request: Facts, interrupted: Callable[[], bool]) -> Facts:
        """Have the job started, and return its ending."""
        request["repeatable"] = self._guard.repeatable
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while not self._keeper.is_closed:
            if interrupted():
                raise Failure("The command was not started.")
            if time.monotonic() > give_up:
                raise Failure("It was not started, since the worker's keeper keeps failing.")
            is_asked = self._keeper.start(self._name, request, self.replies)
            match self._follow(interrupted) if is_asked else None:
                case ["ended", dict(ending)]:
                    return ending
                case ["refused"]:
                    raise NeverStarted
                case ["lapsed"]:
                    # The worker is past its lease. The start waits until that is renewed.
                    give_up = time.monotonic() + _PATIENCE_SECONDS
                case ["gone", JournalReader() as journal] if found := self._fate_in(journal):
                    return found
                case ["let go"]:
                    break
            time.sleep(CHECK_SECONDS / 4)
        raise LetGo

    def _follow(self, interrupted: Callable[[], bool]) -> list[Any]:
        act_at: float | None = None
        try:
            while True:
                with suppress(Empty):
                    reply = self.replies.get(timeout=CHECK_SECONDS)
                    if reply[0] in LAST_REPLIES:
                        return reply
                    self._on_progress(reply)
                if act_at is None and interrupted():
                    act_at = time.monotonic() + GRACE_SECONDS + 1
                    self._keeper.tell("stop", self._name)
                elif act_at is not None and time.monotonic() > act_at:
                    # The keeper may be frozen, or waiting for its disk.
                    act_at = float("inf")
                    end_processes([], [self._guard.token])
        except BaseException:
            self._keeper.tell("abandon", self._name)
            raise
        finally:
            self._keeper.unfollow(self._name)

    def _on_progress(self, reply: list[Any]) -> None:
        raise NotImplementedError

    def _fate_in(self, journal: JournalReader) -> Facts | None:
        """The job's ending after its keeper's death, or None if it was certainly not started."""
        raise NotImplementedError


class _RelayedJob(FollowedJob):
    def __init__(self, guard: AttemptGuard, name: str, output: Output) -> None:
        super().__init__(guard, name)
        self._output = output
        self._groups: list[int] = []

    def _on_progress(self, reply: list[Any]) -> None:
        match reply:
            case ["started", pid]:
                self._groups.append(pid)
            case ["output", stream, data]:
                self._output.write(a2b_base64(data), stream)
                self._keeper.tell("more", self._name)

    def _fate_in(self, journal: JournalReader) -> Facts:
        end_processes(self._groups, [self._guard.token])
        return {"unknown": KILLED}


def exit_code_of(ending: Facts, file: OutputFile | None, command: Command | None = None) -> int:
    _require_outcome(ending, command)
    if file:
        file.content = ending.get("file", "").encode(errors="surrogateescape")
        file.problem = ending.get("file_problem", "")
    code: int | None = ending["code"]
    if code is None:
        raise Failure(f"The process {ending['pid']} could not be ended.")
    # Death by a signal becomes 128 + its number, as in a shell, and so as over SSH.
    return code if code >= 0 else 128 - code


def answer_of(ending: Facts) -> Message:
    _require_outcome(ending, None)
    return ending["answer"] or answer_for_dead_child(ending["code"])


def unknown_because(cause: str) -> str:
    return f"The outcome is unknown, since {cause}. Its processes were ended."


def _require_outcome(ending: Facts, command: Command | None) -> None:
    if cause := ending.get("unknown"):
        raise ConnectionLost(unknown_because(cause))
    if "not_started" not in ending:
        return
    step, cause = ending["not_started"]
    if step in _NOT_STARTED:
        raise Failure(f"{_NOT_STARTED[step]}: {cause}.")
    if command is None:
        what = "enter its directory" if step == "directory" else "start its program"
        raise Failure(f"Cannot {what}: {cause}.")
    if step == "directory":
        directory = os.path.expanduser(command.directory)  # noqa: PTH111
        raise Failure.quoting("Cannot enter the directory ", directory, f": {cause}.")
    raise Failure.quoting("Cannot start ", command.argv[0], f": {cause}.")
