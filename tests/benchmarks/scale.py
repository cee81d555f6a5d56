"""Large folders and long histories, on SQLite. Django is set up before these are called."""

import time
from statistics import median

from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from tasks.engine import file_checks
from tasks.models import Task, TaskState, Watch
from tests.support.factories import make_task, multiply
from tests.support.parts import wait_for


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def folder(site):
    print("| Files in a watched folder | First check | Next check |\n|---|---|---|")
    for count in (5_000, 50_000):
        (path := site.folder / str(count)).mkdir()
        for number in range(count):
            (path / f"{number}.csv").touch()
        task = make_task(str(count), launch="file")
        watch = Watch.objects.create(task=task, path=str(path), pattern="*.csv", settle=3600)
        first, second = (timed(lambda w=watch: file_checks.check(w)) for _ in range(2))
        assert watch.files.count() == count
        print(f"| {count:,} | {first:.2f} s | {second:.2f} s |")


def history(site):
    tasks = [make_task(f"old-{number}", keep=10_000) for number in range(100)]
    site.command("run", tasks[0].name)
    worker = site.worker()
    template = wait_for(lambda: tasks[0].executions.filter(status="ok").first())
    worker.end()
    for task in tasks:
        template.pk, template.task, template.launch_key = None, task, task.name
        template.save()
        multiply(template, 9_999)
    client = Client(headers={"host": "localhost"})
    client.force_login(User.objects.create_superuser("admin"))
    print("| With a million executions stored | |\n|---|---|")
    for name, page in [
        ("Dashboard", "/"),
        ("Task list", "/tasks/"),
        ("Task page", f"/tasks/{task.pk}/"),
        ("History", "/history/"),
    ]:
        assert client.get(page).status_code == 200
        seconds = median(timed(lambda address=page: client.get(address)) for _ in range(3))
        print(f"| {name} | {seconds * 1000:.0f} ms |")
    Task.objects.update(keep=10)
    TaskState.objects.update(needs_pruning=True)
    site.worker()
    wait_for(lambda: tasks[0].executions.count() < 10_000)
    since = timezone.now()
    ticking = make_task("ticking", schedules=[{"cron": "* * * * * *"}], keep=1000)
    time.sleep(15)
    assert task.executions.count() > 10, "the pruning ended too soon to be measured"
    ran = ticking.executions.filter(status="ok", due_at__gt=since)
    lag = max((row.started_at - row.due_at).total_seconds() for row in ran)
    print(f"| Longest wait of {len(ran)} due times while they are pruned | {lag * 1000:.0f} ms |")
