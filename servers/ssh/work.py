"""An attempt's work on an SSH server, detached so that it outlives its connection and its worker.

The start is sent once, and nothing else here starts anything. While the server is out of reach the
command runs on, and the server holds it to its timeout.
"""

import logging
import secrets
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from typing import TypeVar

from dueline import Command, ConnectionLost, Failure, Server
from dueline.host import OutputFile
from dueline.output import MemoryOutput, Output
from servers import network
from servers.intervals import CHECK_SECONDS, GRACE_SECONDS
from servers.ssh import SshHost, forgetting, pool
from servers.ssh.connection import Connection
from servers.ssh.detached_script import RunFolder
from servers.ssh.following import Follower, Reading
from servers.ssh.inquest import Findings
from servers.ssh.session import STREAMS
from servers.ssh.waiting import NotStarted, never
from servers.work import Ending, Interruption, LetGo, NeverStarted, Terms

logger = logging.getLogger(__name__)

Value = TypeVar("Value")

#: The pause between two tries doubles up to this.
MAX_RECONNECT_SECONDS = 30.0
#: For work without a timeout: how long a Stop waits for a server that is out of reach.
MAX_UNDELIVERED_SECONDS = 3600.0
_FIRST_PAUSE_SECONDS = 0.1

_CANNOT_DETACH = {
    "folder": "{name} could not make a folder of its own in ~/.dueline-runs",
    "find": "{name} has no /proc, which a repeatable command needs",
    "setting": "{name} is set not to detach commands",
}


class _OutOfReach(Exception):
    """One try has failed, and another may do better."""


class RemoteWork:
    def __init__(
        self,
        server: Server,
        terms: Terms,
        age: float = 0.0,
        before_attached: Callable[[str], None] = lambda _reason: None,
        current_server: Callable[[], Server] | None = None,
        before_detached: Callable[[str], None] = lambda _folder_since: None,
        folder_since: str = "",
    ) -> None:
        """`age` is in seconds since the claim.

        `before_attached` is told why, before a command starts that ends with its connection. Such a
        start leaves no marker, so it must see to it that nobody attaches. `current_server` is asked
        before each later contact, since the login may have changed or the server be inactive.

        `before_detached` is called once the server is ready, and nothing starts if it raises. It
        is given the `folder_since` for an adopter, which tells whether the markers have lasted.
        """
        self.ending: Ending | None = None
        #: Why the server is out of reach, while it is.
        self.out_of_touch = ""
        #: Why the output is not whole, if so.
        self.output_problem = ""
        self._server, self._terms = server, terms
        self._before_attached, self._before_detached = before_attached, before_detached
        self._current_server = current_server or (lambda: server)
        self._folder = RunFolder(terms.token)
        now = time.monotonic()
        self._claimed_at = now - age
        self._deadline = inf if terms.seconds_left is None else now + terms.seconds_left
        #: The server's timer may have begun this much after the worker's, as after a slow login.
        self._timer_lag = 0.0
        self._interrupted: Callable[[], bool] = never
        self._interrupted_at = inf
        self._reached_at = now
        self._pause = 0.0
        self._let_go = threading.Event()
        self._may_have_folder = False
        self._has_started = False
        self._was_found_running = False
        self._has_broken = False
        self._since_at_start = folder_since

    @property
    def will_take_long(self) -> bool:
        """Whether it is known that no result is waiting to be fetched at once."""
        return self._was_found_running or bool(self.out_of_touch)

    def run(self, command: Command, output: Output, interrupted: Callable[[], bool]) -> int:
        self._interrupted = interrupted
        obstacle = "setting"
        if self._server.detach:
            reading = Reading(output)
            with self._outcome_at_stake(reading):
                first = self._start(command, reading)
                if "refused" in first.words:
                    raise NeverStarted
                if not (obstacle := first.words.get("cannot", "")):
                    return self._follow_to_the_end(reading, command.output_file, first)
        self._may_have_folder = False
        reason = _CANNOT_DETACH[obstacle].format(name=self._server.name)
        self._before_attached(f"{reason}, so the command ends if its connection or worker does.")
        host = SshHost(self._server, self._terms.repeatable)
        code = host.run(command, output, lambda: bool(self._wanted_end()))
        self.ending = Ending(
            time.time(), self._wanted_end() if self._interrupted_at < inf else None
        )
        return code

    def attach(
        self, output: Output, interrupted: Callable[[], bool], output_file: OutputFile | None
    ) -> int:
        self._interrupted, self._may_have_folder = interrupted, True
        with self._outcome_at_stake(reading := Reading(output)):
            # Stored output proves the start, whatever has become of its marker.
            self._has_started = any(reading.offsets.values())
            while not self._may_contact():
                self._wait_for_next_try()
            return self._follow_to_the_end(reading, output_file, None)

    def let_go(self) -> None:
        self._let_go.set()

    def forget(self) -> None:
        if self._may_have_folder and not self._let_go.is_set():
            forgetting.forget(self._server, self._folder.name, self._current_server)

    @contextmanager
    def _outcome_at_stake(self, reading: Reading) -> Iterator[None]:
        """Once the command may be running, no fault here is an `error`, which would be retried."""
        try:
            yield
        except Exception as error:
            if not self._may_have_folder:
                raise
            for stream in STREAMS:
                reading.break_off(stream)
            if isinstance(error, ConnectionLost | LetGo | NeverStarted):
                raise
            logger.exception("A command on %s could not be followed.", self._server.name)
            cause = type(error).__name__
            raise ConnectionLost(f"The command could not be followed: {cause}.") from None

    def _start(self, command: Command, reading: Reading) -> Follower:
        def is_called_off() -> bool:
            return self._let_go.is_set() or self._interrupted()

        try:
            with pool.channel(self._server, Connection.start_shell, is_called_off) as channel:
                token = secrets.token_hex(16)
                seconds = None if self._deadline == inf else self._deadline - time.monotonic()
                script = self._folder.start(command, token, seconds, self._terms.repeatable)
                follower = Follower(self._server, channel, token, self._folder.name, reading)
                sent_at = time.monotonic()
                follower.session.send(script)
                follower.start(is_called_off, self._before_detached)
                if follower.may_have_started:
                    self._may_have_folder, self._since_at_start = True, follower.words["ready"]
                    self._timer_lag = time.monotonic() - sent_at
                    self._listen(follower)
                elif follower.words.keys() <= {"ready"}:
                    raise NotStarted if is_called_off() else self._not_ready(follower, command)
                return follower
        except NotStarted:
            self._raise_if_let_go()
            raise

    def _not_ready(self, follower: Follower, command: Command) -> Exception:
        if refusal := follower.session.refusal(command):
            return refusal
        if not follower.session.is_connected:
            return NeverStarted()
        return Failure(f"The session on {self._server.name} ended before the command was started.")

    def _follow_to_the_end(
        self, reading: Reading, file: OutputFile | None, follower: Follower | None
    ) -> int:
        if not (follower and follower.has_told_all):
            follower = self._keep_trying(lambda: self._attach_once(reading))
        if not follower.has_told_all and self._keep_trying(self._inquire).is_followable:
            # The start arrived between the two looks.
            follower = self._keep_trying(lambda: self._attach_once(reading))
        if not follower.has_told_all or (follower.code is None and not follower.interruption):
            raise self._keep_trying(self._account_for_loss)
        at = time.time() - follower.seconds_since_end
        self.ending = Ending(at, follower.interruption, self._has_broken)
        if reading.broken_off:
            self.output_problem = (
                f"The rest of its output is missing: the disk of {self._server.name} was full,"
                " or files in ~/.dueline-runs were removed."
            )
        if file and not follower.interruption:
            self._fetch(file)
        return 128 + signal.SIGKILL if follower.code is None else follower.code

    def _attach_once(self, reading: Reading) -> Follower:
        """Follow until all has been told, or the server says that there is nothing to follow."""
        try:
            with pool.channel(self._server, Connection.start_shell, self._let_go.is_set) as channel:
                token = secrets.token_hex(16)
                follower = Follower(self._server, channel, token, self._folder.name, reading)
                if follower.session.send(self._folder.attach(token, reading.offsets)):
                    self._listen(follower)
        except Failure as failure:
            raise _OutOfReach(failure) from None
        if follower.has_told_all or "missing" in follower.words:
            return follower
        raise _OutOfReach(self.out_of_touch or f"{self._server.name} broke off the session.")

    def _listen(self, follower: Follower) -> None:
        began = time.monotonic()

        def wanted_end() -> Interruption | None:
            if follower.is_following:
                self.out_of_touch, self._was_found_running = "", follower.has_found_it_running
            return self._wanted_end()

        follower.follow(wanted_end, self._let_go.is_set)
        self._raise_if_let_go()
        if not follower.has_told_all and not follower.session.is_connected:
            self.out_of_touch = f"The connection to {self._server.name} was lost."
            self._has_broken = True
        if follower.is_following:
            self._has_started, self._reached_at = True, time.monotonic()
            if self._reached_at > began + self._pause + _FIRST_PAUSE_SECONDS:
                self._pause = 0.0

    def _wanted_end(self) -> Interruption | None:
        now = time.monotonic()
        if self._interrupted() or now >= self._deadline:
            self._interrupted_at = min(self._interrupted_at, now)
            # The attempt's own clock began a moment before this one.
            return (
                "timeout" if self._interrupted_at >= self._deadline - CHECK_SECONDS else "stopped"
            )
        return None

    def _inquire(self) -> Findings:
        _code, answer = self._ask(self._folder.inquest)
        age = time.monotonic() - self._claimed_at
        findings = Findings(answer.decode(errors="replace"), age, self._since_at_start)
        if not findings.is_final and not self._has_started:
            raise _OutOfReach(f"{self._server.name} cannot write to ~/.dueline-runs.")
        return findings

    def _account_for_loss(self) -> Exception:
        findings = self._inquire()
        if findings.never_started and not self._has_started:
            return NeverStarted()
        cause = findings.cause(self._server.name)
        if findings.is_running and (self._terms.repeatable or self._wanted_end()):
            self._ask(self._folder.end)
            return ConnectionLost(f"{cause} Its processes were ended.")
        return ConnectionLost(f"{cause} It is still running." if findings.is_running else cause)

    def _fetch(self, file: OutputFile) -> None:
        """The command has ended, so a failure here must not change its exit code."""
        try:
            code, file.content = self._keep_trying(lambda: self._ask(self._folder.outputs))
        except ConnectionLost:
            file.problem = self.out_of_touch
        else:
            file.problem = f"{self._server.name} did not hand over the file." if code else ""

    def _ask(self, command: Command) -> tuple[int, bytes]:
        give_up = time.monotonic() + GRACE_SECONDS + 3 * network.ANSWER_SECONDS
        answer = MemoryOutput()

        def is_called_off() -> bool:
            return self._let_go.is_set() or time.monotonic() > give_up

        try:
            code = SshHost(self._server).run(command, answer, is_called_off)
        except (Failure, ConnectionLost) as error:
            raise _OutOfReach(error) from None
        if is_called_off():
            raise _OutOfReach(f"{self._server.name} did not answer in time.")
        return code, answer.data("stdout")

    def _keep_trying(self, step: Callable[[], Value]) -> Value:
        while True:
            try:
                value = step()
            except _OutOfReach as error:
                self.out_of_touch = str(error)
            else:
                self.out_of_touch = ""
                return value
            self._wait_for_next_try()
            while not self._may_contact():
                self._wait_for_next_try()

    def _wait_for_next_try(self) -> None:
        self._raise_if_let_go()
        was_wanted = self._wanted_end()
        limit = (
            self._deadline + self._timer_lag
            if self._deadline < inf
            else self._interrupted_at + MAX_UNDELIVERED_SECONDS
        )
        # By then the server has ended the command. A later adopter still gets some tries.
        give_up = max(limit + GRACE_SECONDS + 1, self._reached_at + network.ANSWER_SECONDS)
        if time.monotonic() > give_up:
            past = "its timeout" if self._deadline < inf else "the wait for a Stop"
            raise ConnectionLost(
                f"{self._server.name} stayed out of reach past {past}. {self.out_of_touch}"
            )
        resume_at = min(time.monotonic() + self._pause, give_up)
        while (left := resume_at - time.monotonic()) > 0 and self._wanted_end() == was_wanted:
            self._let_go.wait(min(left, CHECK_SECONDS))
            self._raise_if_let_go()
        self._pause = min(max(2 * self._pause, _FIRST_PAUSE_SECONDS), MAX_RECONNECT_SECONDS)

    def _may_contact(self) -> bool:
        try:
            self._server = self._current_server()
        except Failure as failure:
            self.out_of_touch = str(failure)
            return False
        return True

    def _raise_if_let_go(self) -> None:
        if self._let_go.is_set():
            raise LetGo
