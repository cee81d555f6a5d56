"""The drill's tasks. Each command notes its own start and end in a file."""

from collections import Counter
from datetime import datetime, timedelta

ADDRESS = "operator@example.com"


class Workload:
    def __init__(self, folder, count, start, seconds):
        self.journal = folder / "journal"
        self.start, self.end = start, start + timedelta(seconds=seconds - 1)
        self._count, self._seconds = count, seconds

    def definitions(self):
        for number in range(self._count):
            yield self._scheduled(
                f"tick-{number}",
                missed=["skip", "all", "latest"][number % 3],
                overlap=["allow", "skip", "allow", "queue"][number % 4],
            )
        # Long enough for every fault to hit some of them.
        yield self._scheduled("sleeper", "sleep 2", overlap="allow")
        yield self._scheduled("lone-sleeper", "sleep 2", timeout="20s")
        yield self._scheduled("failing", "exit 3", overlap="allow")
        steps = [{"task": "both", "blocking": True}, {"task": "last", "blocking": True}]
        yield self._scheduled("chain", overlap="allow", dependencies=steps)
        group = {"mode": "parallel", "members": ["left", "right"]}
        yield {"name": "both", "group": group, "overlap": "allow"}
        for name, work in [("left", "sleep 0.5"), ("right", "sleep 0.5"), ("last", "true")]:
            yield self._task(name, work, overlap="allow")

    def due_times(self):
        """Worked out here, not asked of the scheduler."""
        times = [self.start + timedelta(seconds=n) for n in range(self._seconds)]
        return {task["name"]: times for task in self.definitions() if "schedules" in task}

    def noted(self, word):
        """How often each task and due time noted `start`, or `end`."""
        lines = map(str.split, self.journal.read_text().splitlines())
        return Counter(
            (task, datetime.fromisoformat(due)) for what, task, due in lines if what == word
        )

    def _task(self, name, work, **options):
        note = f'echo "%s $DUELINE_TASK $DUELINE_DUE_AT" >> {self.journal}'
        report = {
            "type": "email",
            "when": ["error", "timeout", "lost"],
            "server": "mail",
            "to": [ADDRESS],
            "title": "${executionId}",
        }
        command = f"{note % 'start'}; echo start; {work}; echo end; {note % 'end'}"
        return {"name": name, "command": command, "keep": 100_000, "reports": [report], **options}

    def _scheduled(self, name, work="true", **options):
        rule = {"cron": "* * * * * *", "start": self.start.isoformat(), "end": self.end.isoformat()}
        return self._task(name, work, schedules=[rule], **options)
