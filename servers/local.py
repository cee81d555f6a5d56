"""Runs a command on the worker's own host. Bursts pass through here, so it has no fixed sleeps."""

import os
import select
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from dueline import Command, Failure
from dueline.host import Guard
from dueline.output import Output, Stream
from servers.environment import MARKER_VARIABLE, child_environment
from servers.output_files import local_file
from servers.processes import end_processes

#: How often `interrupted` is checked while a command prints nothing.
CHECK_SECONDS = 0.2
#: How long output is still taken from children, such as a `tee`, once the command has ended.
LINGER_SECONDS = 0.5
_READ_BYTES = 1 << 16
_LARGEST_PIPE_BYTES = 1 << 20

_inherited_environment = cache(child_environment)


class LocalHost:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    def run(self, command: Command, output: Output, interrupted: Callable[[], bool]) -> int:
        if command.output_file is None:
            return self._run(command, output, interrupted)
        with local_file(command, command.output_file) as with_file:
            return self._run(with_file, output, interrupted)

    def _run(self, command: Command, output: Output, interrupted: Callable[[], bool]) -> int:
        if interrupted():
            raise Failure("The command was not started.")
        pipes = _Pipes(output)
        try:
            process = self._start(command, pipes)
            try:
                self._guard.watch(process.pid)
                pipes.wake_on_exit(process.pid)
                while not pipes.has_ended(process) and not interrupted():
                    pipes.pump(CHECK_SECONDS)
            finally:
                if process.returncode is None:
                    self._end(process, pipes)
            pipes.linger()
            for descriptor in pipes.streams:
                self._guard.drain(descriptor)
        finally:
            pipes.close()
        code = process.poll()
        if code is None:
            raise Failure(f"The process {process.pid} could not be ended.")
        # Death by a signal becomes 128 + its number, as in a shell, and so as over SSH.
        return code if code >= 0 else 128 - code

    def _start(self, command: Command, pipes: "_Pipes") -> subprocess.Popen[bytes]:
        # Unlike `Path.expanduser`, this leaves an unknown `~name` as it is.
        directory = os.path.expanduser(command.directory) or None  # noqa: PTH111
        try:
            return subprocess.Popen(
                command.argv,
                stdin=pipes.feed(command.stdin.encode()) if command.stdin else subprocess.DEVNULL,
                stdout=pipes.collect("stdout"),
                stderr=pipes.collect("stderr"),
                cwd=directory,
                env={
                    **_inherited_environment(),
                    **command.environment,
                    MARKER_VARIABLE: self._guard.marker,
                },
                start_new_session=True,
            )
        except OSError as error:
            cause = f": {error.strerror}."
            if directory and (error.filename == directory or not Path(directory).is_dir()):
                raise Failure.quoting("Cannot enter the directory ", directory, cause) from None
            raise Failure.quoting("Cannot start ", command.argv[0], cause) from None
        except ValueError as error:
            raise Failure.quoting("Cannot start ", command.argv[0], f": {error}.") from None
        finally:
            pipes.close_far_ends()

    def _end(self, process: subprocess.Popen[bytes], pipes: "_Pipes") -> None:
        from concurrent.futures import ThreadPoolExecutor

        # Reading goes on meanwhile, or a TERM handler that prints would block on a full pipe.
        with ThreadPoolExecutor(1) as thread:
            ending = thread.submit(end_processes, [process.pid], [self._guard.marker])
            while pipes.streams and not ending.done():
                pipes.pump(CHECK_SECONDS)
            ending.result()
        process.poll()


class _Pipes:
    """One process's input, output and exit, awaited in a single system call."""

    def __init__(self, output: Output) -> None:
        self.streams: dict[int, Stream] = {}
        self._output = output
        self._poll = select.poll()
        self._open: set[int] = set()
        self._far_ends: list[int] = []
        self._unsent = memoryview(b"")
        self._exit: int | None = None

    def collect(self, stream: Stream) -> int:
        near, far = os.pipe()
        self._far_ends.append(far)
        self._add(near, select.POLLIN)
        self.streams[near] = stream
        return far

    def feed(self, data: bytes) -> int:
        far, near = os.pipe()
        self._far_ends.append(far)
        self._add(near, select.POLLOUT)
        os.set_blocking(near, False)
        self._unsent = memoryview(data)
        return far

    def wake_on_exit(self, pid: int) -> None:
        # Only Linux has pidfd_open. Elsewhere `has_ended` polls the process.
        with suppress(AttributeError, OSError):
            self._exit = os.pidfd_open(pid)
            self._add(self._exit, select.POLLIN)

    def has_ended(self, process: subprocess.Popen[bytes]) -> bool:
        if self._exit in self._open:
            return False
        if not self._open:
            with suppress(subprocess.TimeoutExpired):
                process.wait(CHECK_SECONDS)
        return process.poll() is not None

    def pump(self, seconds: float, size: int = _READ_BYTES) -> None:
        if not self._open:
            return
        for descriptor, events in self._poll.poll(seconds * 1000):
            if descriptor in self.streams:
                if events & select.POLLIN and (data := os.read(descriptor, size)):
                    self._output.write(data, self.streams[descriptor])
                    continue
            elif descriptor != self._exit and self._send(descriptor):
                continue
            self._remove(descriptor)

    def linger(self) -> None:
        give_up = time.monotonic() + LINGER_SECONDS
        while self.streams and (left := give_up - time.monotonic()) > 0:
            # Read a whole pipe at once, so that a slow Output cannot use up the time before the
            # command's last lines are read.
            self.pump(left, _LARGEST_PIPE_BYTES)
        if self.streams:
            self.pump(0, _LARGEST_PIPE_BYTES)

    def close_far_ends(self) -> None:
        while self._far_ends:
            os.close(self._far_ends.pop())

    def close(self) -> None:
        while self._open:
            os.close(self._open.pop())

    def _send(self, descriptor: int) -> bool:
        """Write more of the command's input. Returns whether any is left to send."""
        try:
            self._unsent = self._unsent[os.write(descriptor, self._unsent) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            return False
        return bool(self._unsent)

    def _add(self, descriptor: int, events: int) -> None:
        self._open.add(descriptor)
        self._poll.register(descriptor, events)

    def _remove(self, descriptor: int) -> None:
        self._poll.unregister(descriptor)
        self._open.remove(descriptor)
        self.streams.pop(descriptor, None)
        os.close(descriptor)
