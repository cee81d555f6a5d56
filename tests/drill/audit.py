"""Holds the history against what the commands themselves noted."""

import re
import time
from collections import Counter, defaultdict
from datetime import timedelta

import psutil

from tests.drill.workload import ADDRESS


class Audit:
    def __init__(self, workload, mail):
        self._workload, self._mail = workload, mail

    def wait_until_quiet(self, seconds=300):
        """What is still live or unsent after this is a finding."""
        from tasks.models import Attempt, Execution, Schedule

        give_up = time.monotonic() + seconds
        while time.monotonic() < give_up and (
            Schedule.objects.exclude(next_due_at=None).exists()
            or Execution.objects.live().exists()
            or Attempt.objects.filter(place="keeper").exists()
            or self._unreported()
        ):
            time.sleep(1)

    def findings(self, fleet):
        from tasks.models import Execution, ExecutionEvent

        events = Counter(ExecutionEvent.objects.values_list("code", flat=True))
        rows = list(Execution.objects.light().select_related("task"))
        commands = [row for row in rows if not row.task.is_group]
        starts, ends = self._workload.noted("start"), self._workload.noted("end")
        started = {(row.task.name, row.due_at) for row in commands if row.attempt}
        accounts = self._accounts(row for row in rows if not row.parent_id)
        due = {(task, at) for task, times in self._workload.due_times().items() for at in times}
        ok = {(row.task.name, row.due_at) for row in commands if row.own_status == "ok"}
        violations = {
            "started twice": [key for key, count in starts.items() if count > 1],
            "unaccounted for": list(due - accounts.keys()),
            "accounted for twice": [key for key, count in accounts.items() if count > 1],
            "never due": list(accounts.keys() - due),
            "ran unrecorded": list(starts.keys() - started),
            "ok but did not run": list(ok - ends.keys()),
            "lost with its worker": [
                row.pk
                for row in commands
                if row.own_status == "lost"
                and (row.task.name, row.due_at) in starts
                and "keeper" not in row.detail
            ],
            "output with a gap or a repeat": self._wrong_output(commands),
            "never ended": [row.pk for row in rows if row.is_live],
            "workflows with a step missing": self._broken_workflows(rows),
            "not reported": list(self._unreported()),
            "reported twice": [pk for pk, count in self._mails().items() if count > 1],
            "processes left": self._processes(fleet.mark),
            "spools left": fleet.spools(),
            "tracebacks": self._tracebacks(fleet.logs()),
        }
        outcomes = Counter()
        for row in rows:
            if not row.parent_id:
                outcomes[row.reason or row.status] += row.skip_count or 1
        return {
            "due times": len(due),
            "commands started": sum(starts.values()),
            "outcomes of due times": dict(outcomes),
            "adopted": events["adopted"],
            "queued again before they began": events["requeued"],
            "corrected by a late result": sum("arrived, late" in row.detail for row in rows),
            "mails": len(self._mail.mails),
            "mails shown as in doubt": len(self._in_doubt()),
            "of those, never received": len(self._in_doubt() - self._reported()),
            "violations": {name: len(found) for name, found in violations.items()},
            "examples": {
                name: list(map(str, found[:3])) for name, found in violations.items() if found
            },
        }

    def _wrong_output(self, commands):
        from tasks.models import OutputChunk

        printed = defaultdict(str)
        for pk, text in OutputChunk.objects.order_by("start").values_list("execution", "text"):
            printed[pk] += text
        ok = [row.pk for row in commands if row.own_status == "ok"]
        return [pk for pk in ok if printed[pk] != "start\nend\n"]

    def _tracebacks(self, logs):
        """Less the database's own errors: APScheduler prints one if an outage hits a system job."""
        found = re.findall(r"^Traceback .*\n(?: .*\n)*.*", logs, re.MULTILINE)
        outage = re.compile(r"^(psycopg|sqlite3|django\.db\.utils)\.", re.MULTILINE)
        return [text for text in found if not outage.search(text)]

    def _accounts(self, roots):
        accounts = Counter()
        for row in roots:
            span = int(((row.last_due_at or row.due_at) - row.due_at).total_seconds())
            accounts.update(
                (row.task.name, row.due_at + timedelta(seconds=n)) for n in range(span + 1)
            )
        return accounts

    def _broken_workflows(self, rows):
        steps = defaultdict(list)
        for row in rows:
            steps[row.parent_id].append(row)
        parents = [
            row for row in rows if row.task.name in ("chain", "both") and row.own_status == "ok"
        ]
        corrected = {row.pk for row in parents if "arrived, late" in row.detail}
        return [
            row.pk for row in parents if len(steps[row.pk]) != (0 if row.pk in corrected else 2)
        ]

    def _mails(self):
        return Counter(int(mail["Subject"]) for mail in self._mail.received_by(ADDRESS))

    def _reported(self):
        return set(self._mails())

    def _unreported(self):
        from tasks.models import Execution

        failed = Execution.objects.filter(
            status__in=["error", "timeout", "lost"], task__type="command"
        )
        return set(failed.values_list("pk", flat=True)) - self._reported() - self._in_doubt()

    def _in_doubt(self):
        """A fault at the very end of a mail: it shows as failed, rather than going out twice."""
        from reports.models import Message

        doubtful = Message.objects.filter(state="failed", error__contains="may have delivered")
        return set(doubtful.values_list("execution", flat=True))

    def _processes(self, mark):
        """Keepers get the time that they take to end what a worker left."""
        give_up = time.monotonic() + 15
        while True:
            everyone = psutil.process_iter(["environ", "cmdline"])
            left = [
                p.info["cmdline"]
                for p in everyone
                if (p.info["environ"] or {}).get("DRILL") == mark
            ]
            if not left or time.monotonic() > give_up:
                return left
            time.sleep(0.5)
