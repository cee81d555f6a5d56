"""A process that the keeper runs, from its start until all its output is read."""

from __future__ import annotations

import fcntl
import os
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from servers.environment import MARKER_VARIABLE, child_environment
from servers.intervals import LINGER_SECONDS
from servers.processes import end_processes
from tasks.runtime.keeper import folder
from tasks.runtime.keeper.journal import Facts
from tasks.runtime.keeper.loop import READ_BYTES, Loop, Sender
from tasks.runtime.keeper.sinks import Recording, Relay

if TYPE_CHECKING:
    from dueline.output import Stream


class NotStarted(Exception):
    """Its arguments are the step that failed, and the cause."""


def end_in_thread(groups: list[int], markers: list[str]) -> threading.Thread:
    """In a thread, so that reading goes on: a TERM handler that prints would block otherwise."""
    thread = threading.Thread(target=end_processes, args=(groups, markers))
    try:
        thread.start()
    except RuntimeError:
        # The job has used up the user's processes, and must be ended all the more.
        thread.run()
    return thread


class Job:
    """What a command and a maintain's call have in common."""

    def __init__(
        self, loop: Loop, request: Facts, sink: Recording | Relay, done: Callable[[Facts], None]
    ) -> None:
        self.sink = sink
        self.marker: str = request["marker"]
        self.repeatable: bool = request["repeatable"]
        self.deadline: float = request.get("deadline") or float("inf")
        #: The end of an adopter's lease, which replaces that of the keeper's own worker.
        self.lease_ends: float | None = None
        self.pid = 0
        self._loop, self._done = loop, done
        self._streams: dict[int, Stream] = {}
        self._is_paused = False
        #: Set once the work is over by itself. A Stop or a timeout then comes too late.
        self._is_over = False
        self._interruption: str | None = None
        self._ender: threading.Thread | None = None

    def start(self, request: Facts) -> None:
        """Raises NotStarted."""
        raise NotImplementedError

    def interrupt(self, why: str, markers: list[str]) -> None:
        if not self._is_over and not self._ender:
            self._interruption = why
            self._end_processes(markers)

    def resume(self) -> None:
        if self._is_paused and not self.sink.is_full:
            self._is_paused = False
            for pipe in self._streams:
                self._loop.on_readable(pipe, partial(self._read, pipe))

    def advance(self) -> None:
        """Finish, if nothing is left to wait for. Called at each event, and at each tick."""
        raise NotImplementedError

    @property
    def _is_being_ended(self) -> bool:
        return self._ender is not None and self._ender.is_alive()

    def _end_processes(self, markers: list[str]) -> None:
        self._ender = end_in_thread([self.pid], markers)

    def _open_pipes(self, far_ends: list[int]) -> None:
        """Add the ends for stdout and stderr to `far_ends`, which the caller closes."""
        streams: tuple[Stream, ...] = ("stdout", "stderr")
        for stream in streams:
            near, far = os.pipe()
            far_ends.append(far)
            self._streams[near] = stream
            self._loop.on_readable(near, partial(self._read, near))

    def _read(self, pipe: int) -> None:
        if data := os.read(pipe, READ_BYTES):
            self.sink.write(data, self._streams[pipe])
            if self.sink.is_full:
                self._is_paused = True
                for each in self._streams:
                    self._loop.ignore(each)
        else:
            del self._streams[pipe]
            self._loop.close(pipe)
            self.advance()

    def _close_pipes(self) -> bool:
        """Take what the pipes hold now. Returns whether a background child still holds one."""
        is_held = False
        while self._streams:
            pipe, stream = self._streams.popitem()
            waiting = int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
            if waiting:
                self.sink.write(os.read(pipe, waiting), stream)
            os.set_blocking(pipe, False)
            with suppress(BlockingIOError):
                if not os.read(pipe, 1):
                    self._loop.close(pipe)
                    continue
            self._loop.drain(pipe)
            is_held = True
        return is_held

    def _finish(self, facts: Facts) -> None:
        done, self._done = self._done, lambda _: None
        done({"at": time.time(), "interruption": self._interruption} | facts)


@cache
def _inherited() -> dict[str, str]:
    return child_environment()


@cache
def _nothing() -> int:
    return os.open(os.devnull, os.O_RDWR)


class CommandJob(Job):
    _input: Sender | None = None
    _outputs: Path | None = None
    _linger_until: float | None = None
    _is_finished = False

    def start(self, request: Facts) -> None:
        command = request["command"]
        environment = {**_inherited(), **command["environment"], MARKER_VARIABLE: self.marker}
        if file := command["output_file"]:
            self._most_file_bytes: int = file["most"]
            environment[file["variable"]] = self._make_output_file(Path(file["folder"]))
        far_ends: list[int] = []
        try:
            # Unlike `Path.expanduser`, this leaves an unknown `~name` as it is.
            directory = os.path.expanduser(command["directory"]) or None  # noqa: PTH111
            self._open_pipes(far_ends)
            if command["stdin"]:
                far, near = os.pipe()
                far_ends.append(far)
                self._input = Sender(self._loop, near, closes_when_sent=True)
                self._input.send(command["stdin"].encode())
            # With these arguments Python uses vfork. None of the keeper's descriptors is inherited.
            self._process = subprocess.Popen(
                command["argv"],
                stdin=far_ends[2] if command["stdin"] else _nothing(),
                stdout=far_ends[0],
                stderr=far_ends[1],
                cwd=directory,
                env=environment,
                close_fds=False,
                start_new_session=True,
            )
        except OSError as error:
            if directory and (error.filename == directory or not Path(directory).is_dir()):
                raise NotStarted("directory", error.strerror) from None
            raise NotStarted("program", error.strerror) from None
        except (ValueError, TypeError, IndexError) as error:
            raise NotStarted("program", str(error)) from None
        else:
            self.pid = self._process.pid
            self._loop.on_exit(self._process, self._on_exit)
        finally:
            for descriptor in far_ends:
                os.close(descriptor)
            if not self.pid:
                self._clean_up()

    def advance(self) -> None:
        if self._is_finished or self._is_being_ended or not (self._is_over or self._ender):
            return
        if not self._is_over:
            # The thread that ended the process may have been quicker than the signal of its exit.
            self._loop.reap()
        if self._streams:
            self._linger_until = self._linger_until or time.monotonic() + LINGER_SECONDS
            if time.monotonic() < self._linger_until:
                return
        if not self._is_finished:
            self._is_finished = True
            self._finish({"code": self._process.returncode, "pid": self.pid} | self._clean_up())

    def _on_exit(self) -> None:
        self._is_over = True
        self.advance()

    def _make_output_file(self, private: Path) -> str:
        """In a folder of its own: once that is removed, a lingering child cannot make it anew."""
        try:
            private.mkdir(mode=0o700)
            (private / "outputs").touch(mode=0o600)
        except OSError as error:
            folder.remove(private)
            raise NotStarted("file", error.strerror) from None
        self._outputs = private / "outputs"
        return str(self._outputs)

    def _clean_up(self) -> Facts:
        """Returns what the command left in `$DUELINE_OUTPUT`."""
        self._close_pipes()
        if self._input:
            self._input.close()
        if self._outputs is None:
            return {}
        try:
            # Without blocking, in case the command has put a pipe in the file's place.
            with open(self._outputs, "rb", opener=_without_blocking) as file:
                content = file.read(self._most_file_bytes) or b""
            return {"file": content.decode(errors="surrogateescape")}
        except OSError as error:
            return {"file_problem": f"{error.strerror}."}
        finally:
            folder.remove(self._outputs.parent)


def _without_blocking(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)
