"""The drill's tasks: those that are due every few seconds, and nights that the operator launches.

A wait goes by the awaited task's due time, so each due time tries the waits anew. The operator's
actions go by business date, so each night has a past date of its own.
"""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path

from tests.drill.journal import Journal

ADDRESS = "operator@example.com"
OPERATOR, APPROVER = "night-operator", "approver"
POOL = "warehouse"
SSH_SERVER = "box"
#: The operator stops some of their runs.
SLEEPERS = ("sleeper", "remote-sleeper")
#: The day's record forgets older dates, so further nights get another copy of the tasks.
_DATES = 390


@dataclass(frozen=True)
class Night:
    number: int
    date: date

    def task(self, role):
        return f"{role}-{self.number // _DATES}"


@dataclass
class Workload:
    folder: Path
    ticks: int
    night_count: int
    start: datetime
    seconds: int
    #: How long a wait lasts whose task or file never comes.
    patience: int
    #: The seconds between the due times of all tasks but the plain ones that may overlap.
    pace: int

    @property
    def end(self):
        return self.start + timedelta(seconds=self.seconds - 1)

    @property
    def pool_size(self):
        """More tasks make each hand-over slower, and the line must still shorten between faults."""
        return max((7 + self.ticks // 10) // self.pace, 5)

    @property
    def journal(self):
        return Journal(self.folder)

    @cached_property
    def tasks(self):
        """Their definitions, by name."""
        copies = [self._night(night) for night in self.nights[::_DATES]]
        parts = [self._plain(), self._waiting(), self._workflows(), *copies]
        return {task["name"]: task for part in parts for task in part}

    @cached_property
    def nights(self):
        first = self.start.date() - timedelta(days=2)
        return [Night(n, first - timedelta(days=n % _DATES)) for n in range(self.night_count)]

    def due_times(self):
        """Worked out here, not asked of the scheduler."""
        scheduled = (name for name, task in self.tasks.items() if "schedules" in task)
        return {name: self.due_between(name, self.start, self.end) for name in scheduled}

    def due_between(self, name, first, last):
        """The due times of the task, or of the workflow that it is a step of. Both ends count."""
        (rule,) = self.tasks[name].get("schedules") or self._every(self.pace)["schedules"]
        period = int(rule["cron"].split()[0].removeprefix("*/"))
        times = (
            first + timedelta(seconds=n) for n in range(int((last - first).total_seconds()) + 1)
        )
        return [at for at in times if at.second % period == 0]

    def twist(self, task, day):
        """A file of assignments, such as `code=3`, for the task's next run of that date."""
        return self.folder / f"twist-{task}-{day}"

    def _plain(self):
        for number in range(self.ticks):
            overlap = {1: "skip", 3: "queue"}.get(number % 8, "allow")
            timing = self._every(1 if overlap == "allow" else self.pace)
            timing["missed"] = {2: "skip", 4: "latest"}.get(number % 8, "all")
            yield self._task(f"tick-{number}", overlap=overlap, **timing)
        # Long enough for every fault to hit some of them.
        slow = {"lines": 5, "pause": 0.4}
        yield self._scheduled("sleeper", slow)
        yield self._scheduled("remote-sleeper", slow, server=SSH_SERVER)
        yield self._scheduled("lone-sleeper", slow, overlap="skip", missed="skip", timeout="20s")
        yield self._scheduled("failing", {"lines": 3, "pause": 0.3, "code": 3})
        for share in (2, 3):
            yield self._scheduled(f"takes-{share}", {"lines": 1, "pause": 0.15}, uses={POOL: share})

    def _waiting(self):
        limit = f"{self.patience}s"
        yield self._scheduled("first", {"pause": 0.3})
        yield self._scheduled("second", waits_for=["first"], wait_until=limit, server=SSH_SERVER)
        inbox = self.folder / "inbox"
        send = f'mkdir -p {inbox}; echo > {inbox}/"$(echo "$DUELINE_DUE_AT" | cut -c-19)"'
        yield self._scheduled("partner", {"pause": 0.4, "after": send})
        file = {"file": f"{inbox}/${{DUELINE_DUE_AT:%FT%T}}", "settle": "1s"}
        yield self._scheduled("ingest", waits_for=[file], wait_until=limit)
        over_sftp = file | {"server": SSH_SERVER}
        yield self._scheduled("ingest-remote", waits_for=[over_sftp], wait_until=limit)

    def _workflows(self):
        steps = [{"task": "both", "blocking": True}, {"task": "last", "blocking": True}]
        yield self._scheduled("chain", dependencies=steps)
        yield _group("both", "parallel", ["left", "right"])
        yield from (self._task(name, {"lines": 1, "pause": 0.5}) for name in ("left", "right"))
        yield self._task("last")
        yield _group("fan", "parallel", ["regions", "join"], **self._every(self.pace))
        regions = {"values": ["north", "south", "west"], "as": "region"}
        yield self._task("regions", {"lines": 1, "pause": 0.15}, for_each=regions, uses={POOL: 1})
        yield self._task("join", waits_for=["regions"])

    def _night(self, night):
        twist = self.twist("$DUELINE_TASK", "$DUELINE_BUSINESS_DATE")
        work = {
            "occasion": "$DUELINE_BUSINESS_DATE",
            "pause": 0.2,
            "before": f"if [ -e {twist} ]; then . {twist}; rm {twist}; fi",
        }
        roles = ("extract", "load", "settle", "post", "book", "pay")
        extract, load, settle, post, book, pay = map(night.task, roles)
        tell = 'echo "execution=$DUELINE_EXECUTION" >> "$DUELINE_OUTPUT"'
        yield self._task(extract, work | {"after": tell}, outputs=["execution"])
        source = {"name": "extracted_by", "source": "output", "value": f"{extract}.execution"}
        yield self._task(
            load, work, server=SSH_SERVER, waits_for=[extract], parameters=[source], uses={POOL: 1}
        )
        yield _group(settle, "sequential", [post, book], waits_for=[load], start_when_ready=True)
        yield from (self._task(name, work) for name in (post, book))
        approval = {"by": [APPROVER]}
        yield self._task(pay, work, waits_for=[settle], start_when_ready=True, approval=approval)

    def _task(self, name, work=(), **options):
        report = {
            "type": "email",
            "when": ["error", "timeout", "lost"],
            "server": "mail",
            "to": [ADDRESS],
            "title": "${executionId}",
        }
        command = self.journal.command(**{"occasion": "$DUELINE_DUE_AT", **dict(work)})
        usual = {"keep": 100_000, "overlap": "allow", "timeout": "2m", "reports": [report]}
        return {"name": name, "command": command, **usual, **options}

    def _scheduled(self, name, work=(), **options):
        return self._task(name, work, **self._every(self.pace) | options)

    def _every(self, seconds):
        span = {"start": self.start.isoformat(), "end": self.end.isoformat()}
        return {"schedules": [{"cron": f"*/{seconds} * * * * *", **span}], "missed": "all"}


def _group(name, mode, members, **options):
    group = {"mode": mode, "members": members}
    return {"name": name, "group": group, "keep": 100_000, "overlap": "allow", **options}
