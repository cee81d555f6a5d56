"""Keeps a worker process running beside the web app."""

import logging
import signal
import subprocess
import sys
import time

from servers.environment import starting_environment

logger = logging.getLogger(__name__)

LONGEST_PAUSE = 30


class Supervisor:
    def __init__(self, on_stop: str) -> None:
        self._arguments = ["worker", "--until-stdin-closes", "--on-stop", on_stop]
        self._process: subprocess.Popen[bytes] | None = None
        self._is_stopping = False
        self._pause = 1
        self._started_at = self._restart_at = 0.0

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def keep_alive(self) -> None:
        now = time.monotonic()
        if self._process and (code := self._process.poll()) is not None:
            keeps_dying = now - self._started_at < 10
            self._pause = min(self._pause * 2, LONGEST_PAUSE) if keeps_dying else 1
            logger.error("The worker ended with code %d. Restarting it in %d s.", code, self._pause)
            self._process, self._restart_at = None, now + self._pause
        if not self._process and now >= self._restart_at:
            self._started_at = now
            # The worker gets its own session, so that Ctrl-C reaches it only once, through
            # `ask_to_stop`. Its stdin closes if this process is killed, and it then stops by
            # itself.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "scheduler_site", *self._arguments],
                stdin=subprocess.PIPE,
                env=starting_environment(),
                start_new_session=True,
            )
            # A signal that came while the process was being started had nobody to go to.
            if self._is_stopping:
                self.ask_to_stop()

    def ask_to_stop(self) -> None:
        self._is_stopping = True
        if self._process:
            self._process.send_signal(signal.SIGTERM)
