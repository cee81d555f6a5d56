"""Times what Dueline does within one process: pages, checks of a folder, commands over SSH."""

import time
import uuid
from functools import cache, partial
from statistics import median

from django.contrib.auth.models import User
from django.core.cache import cache as django_cache
from django.test import Client

from dueline import Command
from dueline.output import MemoryOutput
from servers.ssh import close_connections
from servers.ssh.work import RemoteWork
from servers.work import Terms
from tasks.engine.watches import file_checks
from tasks.models import Task, Watch
from tests.support.factories import make_task

REQUESTS = 5


def seconds_for(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


@cache
def _administrator():
    client = Client(headers={"host": "localhost"})
    client.force_login(User.objects.create_superuser("operator"))
    return client


def page(address):
    """Through all middleware, to the last byte. The first request compiles the templates."""
    address = address.format(task=Task.objects.latest("pk").pk // 2 + 1)

    def show():
        django_cache.clear()
        response = _administrator().get(address)
        assert response.status_code == 200, f"{address} answered {response.status_code}"

    show()
    return median(seconds_for(show) for _ in range(REQUESTS))


def two_checks(folder, files):
    """The first check of a watched folder, and the next one."""
    task = make_task(f"watch-{Task.objects.count()}", launch="file")
    watch = Watch.objects.create(task=task, path=str(folder), pattern="*.csv", settle=3600)
    seconds = [seconds_for(partial(file_checks.check, watch)) for _ in range(2)]
    assert watch.files.count() == files
    return seconds


def ssh_commands(server, jobs, reuse):
    """One after the other. The first connection and the removal of the folders are timed too."""

    works = []

    def run_all():
        for job in jobs:
            if not reuse:
                close_connections()
            command = Command(["sh", "-c", job.command])
            work = RemoteWork(server, Terms(uuid.uuid4().hex, seconds_left=3 * 3600))
            assert work.run(command, MemoryOutput(), lambda: False) == 0
            works.append(work)
        for work in works:
            work.forget()
        close_connections()

    close_connections()
    return seconds_for(run_all)
