"""The peers, set up as their manuals advise for production. `inside/peer_settings.py` has the rest.

Neither captures output or logs below warnings, and both use SQLite as durably as Dueline does.
"""

import os
import signal
import subprocess
import sys

from tests.benchmarks.contenders.installation import Installation
from tests.benchmarks.jobs import SLOTS
from tests.support.parts import free_port, is_listening, program, wait_for


class Peer(Installation):
    settings = "tests.benchmarks.inside.peer_settings"

    def __exit__(self, *failure):
        # Their own way of stopping takes seconds, and nothing of theirs is kept.
        for process in self.site.processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        super().__exit__(*failure)

    def migrate(self, site):
        site.home.mkdir()
        command = [sys.executable, "-m", "django", "migrate", "-v0", "--settings", self.settings]
        subprocess.run(command, env=site.environment, check=True)

    def start_module(self, *arguments):
        self.site.start(
            "-m", *arguments, program=sys.executable, DJANGO_SETTINGS_MODULE=self.settings
        )


class DjangoAPScheduler(Peer):
    """One blocking scheduler on `DjangoJobStore`, with ten threads and no grace limit."""

    module = "apscheduler_jobs"

    def seconds_to_start(self, jobs):
        return 2.5 + jobs / 800

    def start(self):
        self.start_module("tests.benchmarks.inside.apscheduler_jobs")


class Celery(Peer):
    """Ten prefork children, and beat with django-celery-beat's scheduler, on a local Redis.

    Celery and Redis keep their defaults, which favour speed: no result is stored, a message is
    acknowledged before it runs, and Redis only takes snapshots.
    """

    module = "celery_tasks"
    _APP = ("celery", "--app", "tests.benchmarks.inside.celery_app")

    def __enter__(self):
        self._port = free_port()
        self.site.environment["PEER_BROKER_URL"] = f"redis://127.0.0.1:{self._port}/0"
        self._has_schedules = False
        return super().__enter__()

    def seconds_to_start(self, jobs):
        return 8 + (jobs + self.stored) / 650

    def store(self, jobs):
        self._has_schedules = True
        super().store(jobs)

    def start(self):
        redis = program("redis-server", "redis-server")
        options = ("--bind", "127.0.0.1", "--port", self._port, "--dir", self.folder)
        self.site.start(*options, program=redis)
        wait_for(lambda: is_listening(self._port))
        self.start_module(*self._APP, "worker", "--concurrency", SLOTS)
        if self._has_schedules:
            self.start_module(*self._APP, "beat", "--scheduler", "django")
