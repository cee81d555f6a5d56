"""Random nights whose durations are known, and what an operator does in them."""

from contextlib import suppress
from datetime import timedelta
from random import Random

from django.utils import timezone

from servers.models import MaintenanceWindow, Server
from tasks.engine import controls
from tasks.engine.controls.forcing import force
from tasks.engine.controls.holds import hold, release
from tasks.engine.controls.skipping import skip_date
from tasks.errors import Refused
from tasks.models import Execution, SystemSettings, Task, Worker
from tests.support.clock import at
from tests.support.definitions import apply

START = at("2027-01-04 00:00:30")
DATES = [START.date() - timedelta(days=1), START.date()]


class RandomNight:
    """No two events fall on one second by chance, since the order of those is not defined."""

    def __init__(self, seed, size=6):
        self._random = random = Random(seed)
        self._names = []
        self.tasks = {}
        self.failing = set()
        self._can_fail = self._chance(0.4)
        self._held = []
        # A day that starts during the night gives the night two business dates.
        self._day_starts = random.choice(["00:00", "00:00", "01:30"])
        for number in range(size):
            self._add_root(f"t{number}")
        self.slots = random.choice([1, 2, 3, 20])
        self._pool_size = random.choice([2, 3])
        for task in self.tasks.values() if seed % 4 == 1 else ():
            if "command" in task and not task.keys() & {"for_each", "server"} and self._chance(0.5):
                del task["command"]
                task["external"] = {"grace": "1h"}

    def install(self, engine):
        apply(
            *(task | {"day_starts": self._day_starts} for task in self.tasks.values()),
            calendars=[{"name": "closed", "dates": [{"date": str(DATES[1]), "name": "Closed"}]}],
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

    def hold_a_task(self):
        """Only one, since the order of two releases at one moment is not defined."""
        self._held = [self._some_task()]
        hold(*self._held, self._random.choice([None, None, DATES[1]]), "ana")

    def release_it(self):
        for task in self._held:
            release(task, None, "ana")

    def intervene(self):
        random, now = self._random, timezone.now()
        for _ in range(2):
            with suppress(Refused):
                skip_date(self._some_task(), random.choice(DATES + DATES[1:] * 3), "ana")
        if self._chance(0.4):
            until = now + timedelta(seconds=random.randrange(600, 4000))
            controls.pause([self._some_task()], until=until)
        if self._chance(0.3):
            with suppress(Refused):
                controls.skip_next(self._some_task(), "ana")
        waiting = list(Execution.objects.live().filter(blocked_by="waits").order_by("pk"))
        if waiting and self._chance(0.5):
            force(random.choice(waiting), "ana")

    def _some_task(self):
        return Task.objects.get(name=self._random.choice(self._names))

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
        else:
            task["schedules"] = [self._schedule() for _ in range(random.choice([1, 1, 1, 2]))]
            task |= {"calendar": "closed"} if self._chance(0.06) else {}
            task["overlap"] = random.choice(["skip", "queue", "allow"])
            if self._chance(0.15):
                task["waits_for"] = [*waits, {"task": name, "date": "previous"}]
        if waits and self._chance(0.25):
            task["wait_until"] = f"{random.randrange(600, 7000)}s"
        self._names += [each for each in self.tasks if each not in self._names]

    def _schedule(self):
        random = self._random
        times = sorted({self._time() for _ in range(random.choice([1, 1, 2, 3]))})
        first = f"{DATES[1]} {times[0]}"
        bounds = {"start": first, "end": f"{DATES[1]} 03:30:00"}
        period = f"{random.randrange(2000, 6000)}s"
        return random.choice(
            [
                *[{"times": times}] * 4,
                {"times": times, "weekdays": random.choice(["mon", "tue"])},
                {"times": times, "day": 4, "of": "month"},
                {"times": times, "workday": 1, "of": "week"},
                {"at": first},
                {"cron": f"{random.randrange(60)} {random.randrange(1, 60)} 0,2 * * *"},
                {"every": period, **bounds},
                *[{"delay": period, **bounds}] * 2,
            ]
        )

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
        for index in range(random.choice([2, 2, 2, 3, 3, 10]) if depth == 0 else 2):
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
        if self._can_fail and self._chance(0.12):
            self.failing.add(task["name"])
        if self._chance(0.1):
            task["for_each"] = {"values": ["a", "b", "c"], "at_once": random.choice([1, 2, 3])}
        elif self._chance(0.12):
            task["server"] = "db"
