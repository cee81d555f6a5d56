"""Fills a home with the examples, a few more tasks, and a week of made-up history."""

import random
from datetime import timedelta

import time_machine
from django.db.models import Min
from django.utils import timezone

from scheduler_site.definitions.apply import apply_document
from scheduler_site.definitions.save import change_task
from scheduler_site.demo import load_examples
from tasks.engine import controls
from tasks.engine.controls import pruning
from tasks.models import Execution, Schedule, Task
from tasks.runtime.keeper.client import Keeper
from tests.support.engine import Engine

BACKUP = r"""for table in customers orders order_lines invoices payments stock; do
  printf 'Dumping %-12s \033[32mdone\033[0m\n' "$table"
done
echo 'warning: the table sessions is unlogged, and was left out' >&2
echo 'Compressing...'
sleep 600"""
TASKS = [
    {"name": "backup-database", "command": BACKUP, "schedules": [{"cron": "0 */6 * * *"}]},
    {"name": "sync-catalogue", "command": "true", "schedules": [{"cron": "15 * * * *"}]},
    {"name": "rotate-logs", "command": "true", "schedules": [{"times": ["04:00"]}]},
    {"name": "send-newsletter", "command": "true", "schedules": [{"cron": "0 9 * * MON,THU"}]},
]
SERVERS = [{"name": "bank", "type": "ftp", "host": "ftp.example.com"}]
USUAL_SECONDS = {"backup-database": 45, "sync-catalogue": 200, "rotate-logs": 40}


def fill():
    now = timezone.now()
    keeper = Keeper()
    engine = Engine(keeper, "batch-1")
    with time_machine.travel(now - timedelta(days=7), tick=False) as clock:
        load_examples()
        apply_document({"version": 1, "tasks": TASKS, "servers": SERVERS}, None)
        frequent = list(Task.objects.filter(name__in=["shop-check-tills", "shop-load-order"]))
        controls.set_active(frequent, False)
        _live_until(now, engine, clock)
    engine.registration.leave()
    keeper.close()
    pruning.prune()
    Execution.objects.exclude(started_at=None).update(run_as="admin")
    Execution.objects.filter(task__name="shop-reconcile-till").update(
        parameters={"tolerance": "10"}
    )
    controls.set_active(frequent, True)
    change_task(Task.objects.get(name="shop-reconcile-till"), {"timeout": "10m"}, None)
    controls.pause(Task.objects.filter(name="send-newsletter"), "Until the sale has begun")


def _live_until(end, engine, clock):
    dice = random.Random(1)
    while True:
        while claimed := engine.claim(1):
            name = claimed[0].task.name
            clock.shift(USUAL_SECONDS.get(name, 2) * dice.uniform(0.7, 1.3))
            status, detail = "ok", ""
            if name == "sync-catalogue" and dice.random() < 0.12:
                status, detail = dice.choice(
                    [("error", "Exit code 1."), ("warning", "Exit code 3.")]
                )
            engine.finish(claimed[0], status, detail=detail)
        due = Schedule.objects.aggregate(at=Min("next_due_at"))["at"]
        if due > end - timedelta(minutes=5):
            return
        clock.move_to(max(due, timezone.now()))
        engine.plan()
