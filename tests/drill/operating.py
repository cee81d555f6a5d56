"""The drill's operator: it launches the nights, upsets them and puts them right, amid the faults.

It acts through the operations that the pages and the API call, and first notes in the journal
what each request allows. It has a process of its own, so that it does not slow the relays.
"""

import itertools
import time
from contextlib import suppress

from django.contrib.auth.models import User
from django.db import Error, connection
from django.utils import timezone

from scheduler_site import operations
from servers.outages import is_outage
from tasks.errors import Refused
from tasks.models import Execution, Task
from tasks.outlook.day import State, day_for
from tests.drill.workload import APPROVER, OPERATOR, SLEEPERS

_ROLES = ("extract", "load", "settle", "post", "book", "pay")
_ROUND_SECONDS = 0.4
#: The share of its time in which it reads Day, which simulates all tasks.
_READING_SHARE = 0.04
#: After the last due time, it gives up once it has closed no night for so long.
_OVERTIME_SECONDS = 240


class Operator:
    def __init__(self, workload):
        self._workload, self._journal = workload, workload.journal
        self._give_up = workload.end.timestamp() + _OVERTIME_SECONDS
        self._users = self._persist(lambda: User.objects.in_bulk(field_name="username"))
        self._tasks = self._persist(lambda: {task.name: task for task in Task.objects.all()})
        self._requests = itertools.count()
        self._read_day_at = self._stop_at = 0
        #: The newest execution of each task and date of the open nights.
        self._newest = {}

    def work(self):
        workload, scripts = self._workload, {}
        coming = list(workload.nights)
        while (coming or scripts) and time.time() < self._give_up:
            progress = (time.time() - workload.start.timestamp()) / workload.seconds
            while coming and coming[0].number <= progress * workload.night_count:
                night = coming.pop(0)
                scripts[night] = self._script(night)
            self._newest = self._persist(lambda: self._look(scripts))
            for night, script in list(scripts.items()):
                if next(script, "over") == "over":
                    self._journal.note("closed", night.task("pay"), night.date)
                    del scripts[night]
                    self._give_up = max(self._give_up, time.time() + _OVERTIME_SECONDS)
            self._stop_a_sleeper()
            if scripts:
                self._read_day(next(iter(scripts)))
            time.sleep(_ROUND_SECONDS)

    def _script(self, night):
        """Each `yield` waits for the next round. The night's number decides what goes wrong."""
        number, day = night.number, night.date
        extract, load = (self._tasks[night.task(role)] for role in ("extract", "load"))
        repair = {1: "set_ok", 2: "leave", 3: "skip", 5: "rerun", 7: "set_ok"}.get(number % 8)
        is_held, is_stopped = number % 2 == 0, number % 3 == 1
        for role, twist, applies in [
            ("extract", "lines=50", is_stopped),
            ("load", "code=3", repair),
            ("book", "code=3", number % 3 == 0),
        ]:
            if applies:
                self._workload.twist(night.task(role), day).write_text(twist)
        if is_held:
            self._ask(night, "hold", load, day)
            self._journal.note("held", load.name, day)
        self._want(night, *_ROLES)
        for task in (load, extract):
            self._ask(night, "launch", task, date=day, request_key=str(day))
        yield
        if is_stopped:
            yield from self._stop_extract(night)
        if is_held:
            yield from self._release_late(night, load)
        yield from self._see_through(night, repair or "rerun")
        if number % 4 == 0:
            self._want(night, *_ROLES)
            self._ask(night, "rerun", extract, day, downstream=True, seen_at=timezone.now())
            yield from self._see_through(night, "rerun")

    def _stop_extract(self, night):
        twist = self._workload.twist(night.task("extract"), night.date)
        while twist.exists() and self._is_live(night, "extract"):
            yield
        self._ask(night, "stop", self._execution(night, "extract"))

    def _release_late(self, night, load):
        """For some rounds, only the hold keeps it back."""
        while self._is_live(night, "extract"):
            yield
        yield from range(3)
        while self._is_live(night, "load") and self._blocker_of_load(night) not in (
            "hold",
            "waits",
        ):
            yield
        self._journal.note("released", load.name, night.date)
        self._ask(night, "release", load, night.date)

    def _see_through(self, night, repair_of_load):
        while True:
            yield
            pay = self._execution(night, "pay")
            failed = [
                role for role in ("extract", "load", "settle", "pay") if self._fails(night, role)
            ]
            if failed == ["load"] and repair_of_load == "leave":
                return
            if failed:
                self._repair(night, failed[0], repair_of_load if failed[0] == "load" else "rerun")
            elif pay and pay.blocked_by == "approval":
                self._journal.note("approved", pay.task.name, night.date, pay.pk)
                self._ask(night, "approve", pay, user=APPROVER)
            elif pay and pay.has_succeeded:
                return

    def _repair(self, night, role, how):
        failed = self._execution(night, role)
        if role == "settle":
            steps = [step for step in ("post", "book") if self._execution(night, step)]
            # A lost step may still be running.
            if not any(self._execution(night, step).admitted for step in steps):
                self._want(night, *(step for step in steps if self._fails(night, step)))
                self._ask(night, "resume", failed)
        elif how == "rerun":
            self._want(night, role)
            self._ask(night, "rerun", failed.task, night.date, seen_at=timezone.now())
        else:
            self._journal.note("excused", failed.task.name, night.date)
            arguments = [failed] if how == "set_ok" else [failed.task, night.date]
            self._ask(night, how, *arguments, note="Done by hand.")

    def _stop_a_sleeper(self):
        if time.monotonic() < self._stop_at:
            return
        self._stop_at = time.monotonic() + 3
        sleepers = [self._tasks[name] for name in SLEEPERS]
        running = Execution.objects.live().filter(task__in=sleepers, status="running")
        if execution := self._persist(running.select_related("task").order_by("-pk").first):
            self._ask(self._workload.nights[0], "stop", execution)

    def _read_day(self, night):
        if (began := time.monotonic()) < self._read_day_at:
            return
        spent = time.process_time()
        day = self._persist(lambda: day_for(self._users[OPERATOR], night.date))
        for row in day.rows:
            is_done = row.run.state == State.DONE
            self._journal.note(
                "shown-done" if is_done else "shown-undone", row.task.name, night.date
            )
        self._read_day_at = began + (time.process_time() - spent) / _READING_SHARE

    def _want(self, night, *roles):
        for role in roles:
            self._journal.note("wanted", night.task(role), night.date)

    def _ask(self, night, action, *arguments, user=OPERATOR, **options):
        """Every third request is sent twice, as by a double click. So is one that got no answer."""
        operation = getattr(operations, action)
        name = action + "-downstream" * options.get("downstream", False)
        self._journal.note("asked", name, night.date)
        for _click in range(2 if next(self._requests) % 3 == 0 else 1):
            with suppress(Refused):
                self._persist(lambda: operation(self._users[user], *arguments, **options))

    def _look(self, nights):
        tasks = {self._tasks[night.task(role)] for night in nights for role in _ROLES}
        rows = Execution.objects.filter(task__in=tasks, business_date__in=[n.date for n in nights])
        rows = rows.light().prefetch_related("task").order_by("pk")
        return {(row.task.name, row.business_date): row for row in rows}

    def _execution(self, night, role):
        return self._newest.get((night.task(role), night.date))

    def _is_live(self, night, role):
        return self._execution(night, role).is_live

    def _blocker_of_load(self, night):
        return self._execution(night, "load").blocked_by

    def _fails(self, night, role):
        """Not while it is lost and holds its place, since its result may yet come."""
        row = self._execution(night, role)
        return row and not (row.is_live or row.admitted or row.has_succeeded or row.is_not_needed)

    def _persist(self, request):
        while True:
            try:
                return request()
            except Error as error:
                if not is_outage(error) or time.time() > self._give_up:
                    raise
                connection.close()
                time.sleep(0.3)
