"""Random nights whose durations are known, and the hand-ticked engine that runs them."""

from datetime import timedelta
from random import Random

from django.db.models import Min
from django.utils import timezone

from servers.models import MaintenanceWindow, Server
from tasks.models import Execution, Schedule, SystemSettings, Task, Worker
from tests.support.clock import at
from tests.support.definitions import apply

START = at("2027-01-04 00:00:30")
_INSTANT = timedelta(microseconds=1)


class RandomNight:
    """No two events fall on one second by chance, since the order of those is not defined."""

    def __init__(self, seed, size=9):
        self._random = random = Random(seed)
        self._names = []
        self.tasks = {}
        self.failing = set()
        self._is_in_a_workflow = set()
        for number in range(size):
            self._add_root(f"t{number}")
        self.slots = random.choice([1, 2, 3, 20])
        self._pool_size = random.choice([2, 3])

    def install(self, engine):
        apply(
            *self.tasks.values(),
            pools=[{"name": "pool", "size": self._pool_size}],
            servers=[
                {"name": "db", "type": "ssh", "host": "db.invalid", "user": "u", "password": "p"}
            ],
        )
        Worker.objects.filter(pk=engine.worker.pk).update(slots=self.slots)
        SystemSettings.objects.update(slot_wait=self._random.choice([0, 1500, 3600]))
        opens = START + timedelta(seconds=self._random.randrange(7200))
        MaintenanceWindow.objects.create(
            server=Server.objects.get(), starts_at=opens, ends_at=opens + timedelta(seconds=2311)
        )

    def _chance(self, share):
        return self._random.random() < share

    def _time(self, hours=3):
        seconds = self._random.randrange(60, hours * 3600)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"

    def _add_root(self, name):
        random, earlier = self._random, list(self._names)
        waits = self._waits(earlier) if earlier and self._chance(0.6) else []
        task = self._add(name, depth=0)
        task |= {"waits_for": waits} if waits else {}
        if waits and self._chance(0.35):
            task["start_when_ready"] = True
        elif self._chance(0.12):
            task["schedules"] = [{"delay": f"{random.randrange(20_000, 30_000)}s"}]
        else:
            times = sorted({self._time() for _ in range(random.choice([1, 1, 2, 3]))})
            weekdays = {"weekdays": "tue"} if self._chance(0.07) else {}
            task["schedules"] = [{"times": times, **weekdays}]
            task["overlap"] = random.choice(["skip", "queue", "allow"])
            if self._chance(0.15):
                task["waits_for"] = [*waits, {"task": name, "date": "previous"}]
        if waits and self._chance(0.25):
            task["wait_until"] = f"{random.randrange(600, 7000)}s"
        self._names += [each for each in self.tasks if each not in self._names]

    def _waits(self, names):
        random, waits = self._random, []
        for name in random.sample(names, min(len(names), random.choice([1, 1, 2, 3]))):
            ends = random.choice(["success"] * 5 + ["any", "failure"])
            waits.append({"task": name, "ends": ends, "if_not_due": random.choice(["skip", "go"])})
        return [{"any": waits}] if waits[1:] and self._chance(0.3) else waits

    def _add(self, name, depth):
        random = self._random
        task = self.tasks[name] = {
            "name": name,
            "priority": random.choice(["high", "normal", "low"]),
        }
        if depth < 2 and self._chance(0.25):
            self._make_group(task, depth)
        else:
            self._make_command(task)
        if depth == 0 and self._chance(0.15):
            kinds = [random.choice(["blocking", "non_blocking"]) for _ in range(2)]
            steps = [self._add(f"{name}-after{index}", 2)["name"] for index in range(2)]
            task["dependencies"] = [
                {"task": step, "blocking": kind == "blocking"}
                for step, kind in zip(steps, kinds, strict=True)
            ]
        if self._chance(0.2):
            task["locks"] = [random.choice("ab")]
        if self._chance(0.35):
            task["uses"] = {"pool": random.choice([1, 1, 2, "all"])}
        if self._chance(0.3):
            task |= {"retries": 1, "retry_delay": f"{random.randrange(1, 400)}s"}
        if self._chance(0.12):
            task["timeout"] = f"{random.randrange(300, 2500)}s"
        return task

    def _make_group(self, task, depth):
        random = self._random
        mode = random.choice(["parallel", "sequential"])
        members = []
        for index in range(random.choice([2, 3, 3, 10]) if depth == 0 else 2):
            member = self._add(f"{task['name']}-{index}", depth + 1)
            if members and mode == "parallel" and self._chance(0.4):
                member["waits_for"] = self._waits(members)
            elif self._names and self._chance(0.1):
                member["waits_for"] = self._waits(self._names)
            members.append(member["name"])
        task["group"] = {"mode": mode, "members": members}

    def _make_command(self, task):
        random = self._random
        task |= {"command": "true", "expected": f"{random.randrange(30, 2400)}s"}
        if self._chance(0.12):
            self.failing.add(task["name"])
        if self._chance(0.1):
            task["for_each"] = {"values": ["a", "b", "c"], "at_once": random.choice([1, 2, 3])}
        elif self._chance(0.12):
            task["server"] = "db"


class HandTicked:
    """One worker, whose every attempt takes its task's `expected`."""

    def __init__(self, engine, clock, slots, failing=()):
        self._engine, self._clock, self._slots, self._failing = engine, clock, slots, failing
        self._running = {}

    def run_until(self, end):
        self._tick()
        while (moment := self._next_moment()) and moment < end:
            self._clock.set(moment)
            self._tick()
        self._clock.set(end)

    def _tick(self):
        now, engine = timezone.now(), self._engine
        self._end_what_is_over()
        engine.plan()
        engine.sweep()
        self._end_what_is_over()
        while (free := self._slots - len(self._running)) and (claimed := engine.claim(free)):
            for row in claimed:
                self._running[row.pk] = (row, *self._work(row, now))
            self._end_what_is_over()

    def _work(self, row, now):
        task = Task.objects.get(pk=row.task_id)
        if "own" in row.resume_plan:
            return now, row.resume_plan["own"], {"phase": "skip"}
        if task.is_group or (task.item_name and row.item is None):
            return now, "ok", {"phase": "for_each" if task.item_name else ""}
        if task.timeout and task.timeout < task.expected:
            return now + timedelta(seconds=task.timeout), "timeout", {}
        status = "error" if task.name in self._failing else "ok"
        return now + timedelta(seconds=task.expected), status, {}

    def _end_what_is_over(self):
        stopped = Execution.objects.filter(status="running").exclude(stopped_by="")
        stopped = set(stopped.values_list("pk", flat=True)) if self._running else ()
        for pk, (row, end, status, fields) in list(self._running.items()):
            if end <= timezone.now() or pk in stopped:
                del self._running[pk]
                self._engine.finish(row, "stopped" if pk in stopped else status, **fields)

    def _next_moment(self):
        now, live = timezone.now(), Execution.objects.live()
        moments = [end for _row, end, *_result in self._running.values()]
        moments += Schedule.objects.aggregate(Min("next_due_at")).values()
        moments += MaintenanceWindow.objects.values_list("ends_at", flat=True)
        patience = timedelta(seconds=SystemSettings.load().slot_wait) + _INSTANT
        closings = [moment for moment in moments[-1:] if moment]
        for *times, admitted_at, attempt in live.values_list(
            "not_before", "wait_ends_at", "expires_at", "admitted_at", "attempt"
        ):
            moments += times
            if admitted_at and not attempt:
                moments += [since + patience for since in (admitted_at, *closings)]
        return min((moment for moment in moments if moment and moment > now), default=None)
