"""A made-up night's batch, played on the hand-ticked engine until a given moment."""

from datetime import timedelta

from django.db.models import Min
from django.utils import timezone

from tasks.models import Execution, Schedule


def task(name, project, minutes, at, *awaited, **keys):
    definition = {"name": name, "project": project, "command": "true", "expected": f"{minutes}m"}
    return definition | {"schedules": [{"times": [at]}], "waits_for": list(awaited), **keys}


PROJECTS = [
    {"name": name, "day_starts": "07:00", "unrestricted": True} for name in ("ledger", "warehouse")
]
TASKS = [
    task("fetch-rates", "ledger", 8, "00:30"),
    task("extract-trades", "ledger", 45, "01:00"),
    task("extract-payments", "ledger", 30, "01:00"),
    task("match-payments", "ledger", 35, "01:00", "extract-payments"),
    task("price-trades", "ledger", 50, "01:00", "extract-trades", "fetch-rates"),
    task("post-ledger", "ledger", 55, "01:00", "price-trades", "match-payments"),
    task("reconcile", "ledger", 40, "01:00", "post-ledger"),
    task("settlement", "ledger", 35, "01:00", "reconcile", deadline="06:00"),
    task("regulator-file", "ledger", 20, "01:00", "post-ledger", deadline="06:30"),
    task("load-customers", "warehouse", 25, "00:45", deadline="03:00"),
    task("load-orders", "warehouse", 70, "01:30", "load-customers", "extract-payments"),
    task("build-marts", "warehouse", 80, "01:30", "load-orders"),
    task("sales-report", "warehouse", 15, "05:00", "build-marts", deadline="06:45"),
    task("archive-files", "warehouse", 12, "02:15"),
]
#: The minutes that these take tonight. The others take what is expected.
SLOW = {"extract-trades": 145}


def play(engine, clock, until, slow=(), failing=()):
    while timezone.now() < until:
        engine.plan()
        engine.sweep()
        running = Execution.objects.filter(status="running").select_related("task")
        while claimed := engine.claim(engine.worker.slots - running.count()):
            for group in (execution for execution in claimed if execution.task.is_group):
                engine.run(group)
        ends = {}
        for execution in running.all():
            minutes = dict(slow).get(execution.task.name)
            length = (
                timedelta(minutes=minutes)
                if minutes
                else timedelta(seconds=execution.task.expected)
            )
            ends[execution] = execution.started_at + length
        due = Schedule.objects.aggregate(at=Min("next_due_at"))["at"]
        clock.move_to(min(until, due, *ends.values()))
        for execution, end in ends.items():
            if end <= timezone.now() and execution.task.name in failing:
                engine.finish(execution, "error", detail="Exit code 1.")
            elif end <= timezone.now():
                engine.finish(execution)
