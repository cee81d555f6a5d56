"""Stores and launches Dueline's tasks."""

import time
from collections import Counter
from datetime import UTC, datetime
from functools import cache

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from calendars.rules import clean_rule
from scheduler_site import operations
from tasks.db import bulk
from tasks.db.lock import engine_transaction
from tasks.engine.controls import edits
from tasks.engine.lifecycle import transitions
from tasks.engine.planning import planner
from tasks.engine.queue import drafts
from tasks.models import Execution, Project, Schedule, Task, Wait, Worker
from tests.benchmarks.jobs import PERIOD
from tests.support.factories import make_task

_chains = []


@transaction.atomic
def store(jobs):
    """In bulk, since `apply` would take longer than what is measured."""
    shared = {"project": Project.objects.get(name="default"), "launch": "scheduled"}
    tasks = Task.objects.bulk_create(
        Task(name=job.name, type="command", config={"command": job.command}, **shared)
        for job in jobs
    )
    since = datetime.fromtimestamp(min(time.time(), jobs[0].due), UTC)
    Schedule.objects.bulk_create(
        edits.new_schedule(task, _rule(job.due, task.zone), since)
        for task, job in zip(tasks, jobs, strict=True)
    )
    edits.tasks_saved(tasks)


@cache
def _rule(due, zone):
    start = datetime.fromtimestamp(due, UTC).isoformat()
    return clean_rule({"every": f"{PERIOD // 3600}h", "start": start}, zone)


@transaction.atomic
def store_chains(chains):
    for jobs in chains:
        steps = [make_task(job.name, job.command) for job in jobs]
        is_group = len(steps) > 1
        _chains.append(make_task(f"from-{jobs[0].name}", members=steps) if is_group else steps[0])


@transaction.atomic
def store_parallel(jobs):
    members = [make_task(job.name, job.command) for job in jobs]
    _chains.append(make_task("parallel", members=members, config={"mode": "parallel"}))


def store_ticker():
    make_task("ticker", "true", schedules=[{"every": "1s"}])


@transaction.atomic
def store_waiting_chain(chains):
    """All but the first are launched now, and wait."""
    for jobs in chains:
        first, *others = _waiting_for_each_other(jobs)
        _chains.append(first)
        for task in others:
            operations.launch(None, task)


@transaction.atomic
def store_graph(chains):
    for jobs in chains:
        members = _waiting_for_each_other(jobs)
        _chains.append(make_task("graph", members=members, config={"mode": "parallel"}))


def _waiting_for_each_other(jobs):
    tasks = []
    for job in jobs:
        tasks.append(make_task(job.name, job.command, waits_for=tasks[-1:]))
    return tasks


@transaction.atomic
def store_fan_out(command, items):
    _chains.append(make_task("fan-out", command, for_each={"values": [*map(str, range(items))]}))


@transaction.atomic
def store_waiters(count):
    """Half wait for one task, and half each for a file of its own in one folder."""
    never, shared = make_task("never"), {"project": Project.objects.get(name="default")}
    tasks = Task.objects.bulk_create(
        Task(name=f"waiter-{n}", type="command", config={"command": ":"}, has_needs=True, **shared)
        for n in range(count)
    )
    folder = settings.DUELINE_HOME / "in"
    folder.mkdir()
    Wait.objects.bulk_create(
        Wait(task=task, entry=0, **({"awaited": never} if n % 2 else {"file": f"{folder}/{n}.csv"}))
        for n, task in enumerate(tasks)
    )
    edits.tasks_saved(tasks)


def launch_waiters():
    """In batches, as the planner would. Returns how many wait then."""
    for tasks in bulk.batches(Task.objects.filter(has_needs=True), planner.BATCH):
        with engine_transaction():
            now = timezone.now()
            new = [row for task in tasks for row in drafts.runs(task, task.name, now, now)]
            transitions.enqueue(new, now)
    return Execution.objects.filter(blocked_by="waits").count()


def last_end():
    return Execution.objects.latest("finished_at").finished_at.timestamp()


def launch(number):
    """The call that `dueline run`, the pages and the API make."""
    began = time.time()
    operations.launch(None, _chains[number])
    return began


def warm_up(workers, steps):
    for name in workers:
        members = [make_task(f"{name}-{step}", workers=[name]) for step in range(steps)]
        operations.launch(None, make_task(name, members=members))


def stop(number):
    began = time.time()
    operations.stop(None, _chains[number].executions.get())
    return began


def has_ended(number):
    return not _chains[number].executions.live().exists()


def members():
    """How many ended with each status and size of output."""
    return Counter(Execution.objects.exclude(parent=None).values_list("status", "output_bytes"))


def skips():
    """The due times that were skipped since the first launch by hand."""
    since = Execution.objects.filter(trigger="manual").earliest("pk").created_at
    skipped = Execution.objects.filter(status="skipped", last_due_at__gte=since)
    return sum(skipped.values_list("skip_count", flat=True))


def seconds_held(since):
    """The workers' sum, in a list. The list is empty until each has reported after `since`."""
    workers = Worker.objects.all()
    if any(worker.heartbeat_at.timestamp() < since for worker in workers):
        return []
    return [sum(worker.lock_times["hold"]["sum"] for worker in workers)]


def launch_first():
    operations.launch(None, Task.objects.earliest("pk"))


def successes():
    """Of commands: the groups around them are not counted."""
    return Execution.objects.filter(status="ok", task__type="command").count()
