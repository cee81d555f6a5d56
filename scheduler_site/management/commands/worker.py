import gc
import logging
import os
import signal
import socket
import sys
import threading
from argparse import SUPPRESS, ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import Error

from reports import outbox
from scheduler_site.installation.system_jobs import SystemJobs
from scheduler_site.management.arguments import add_on_stop
from scheduler_site.management.base import DuelineCommand
from tasks.models.worker import HEARTBEAT
from tasks.outlook.risk.process import Simulating
from tasks.outlook.risk.watch import RiskWatch
from tasks.worker.open_files import slots_that_fit
from tasks.worker.process import WorkerProcess

MAX_SLOTS = 500


def slot_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_SLOTS:
        raise ArgumentTypeError(f"must be a number from 1 to {MAX_SLOTS}")
    return int(text)


def worker_name(text: str) -> str:
    if not 1 <= len(text) <= 100 or not text.isprintable():
        raise ArgumentTypeError("must be 1 to 100 printable characters")
    return text


def _celery_sender() -> Callable[[int, int], object]:
    if not find_spec("celery"):
        raise CommandError("The Celery executor needs Dueline's celery extra.")
    from scheduler_site.celery import run

    return lambda execution_id, attempt: run.delay(execution_id, attempt)


class Command(DuelineCommand):
    help = "Plan and run tasks. A first TERM or Ctrl-C waits for what runs; a second stops it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--name",
            type=worker_name,
            default=socket.gethostname(),
            help="the name that tasks' `workers` use (default: the host's name)",
        )
        parser.add_argument("--slots", type=slot_count, default=20, help="executions at once (20)")
        parser.add_argument("--executor", choices=["local", "celery"], default="local")
        add_on_stop(parser)
        parser.add_argument("--until-stdin-closes", action="store_true", help=SUPPRESS)

    def handle(self, *_: str, name: str, slots: int, executor: str, **options: Any) -> None:
        send = _celery_sender() if executor == "celery" else None
        try:
            process = WorkerProcess(name, slots if send else slots_that_fit(slots), send)
        except OSError as error:
            where = error.filename or settings.DUELINE_HOME
            raise CommandError(f"The worker cannot start: {error.strerror} ({where}).") from None

        def ask_to_stop(*_: object) -> None:
            process.stop_requests += 1

        def stop_with_parent() -> None:
            os.read(sys.stdin.fileno(), 1)
            process.stop_requests = process.stop_requests or 1

        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, ask_to_stop)
        if options["until_stdin_closes"]:
            threading.Thread(target=stop_with_parent, daemon=True).start()
        system_jobs = SystemJobs(process.worker)
        process.duties.add("outbox", lambda: outbox.deliver_due(process.keeper), every=1)
        beat = HEARTBEAT.total_seconds()
        process.duties.add("lease on system jobs", system_jobs.keep_going, every=beat)
        risk_watch = RiskWatch(Simulating(), lambda: system_jobs.are_running_here)
        process.duties.add("watch on deadlines", risk_watch.check, every=1)
        process.on_clock_change.append(system_jobs.stop)
        # Everything loaded by now lives as long as the process. Freeze it, so that the garbage
        # collector does not scan it in every burst of work.
        gc.freeze()
        process.run(leaves=options["on_stop"] == "leave")
        with suppress(Error):
            outbox.finish(process.keeper, seconds=10)
        process.close()
        # Everything is stored, so exit at once. A normal exit would wait for any duty that is stuck
        # on the database.
        logging.shutdown()
        os._exit(0)
