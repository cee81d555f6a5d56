"""Holds what Dueline has stored, shown and sent against what the commands themselves noted."""

import re
import time
from collections import Counter, defaultdict
from itertools import pairwise

from django.contrib.auth.models import User

from reports.models import Message
from tasks.details import wordings
from tasks.models import Attempt, Execution, ExecutionEvent, OutputChunk, Schedule, Standing
from tasks.outlook.day import State, day_for
from tests.drill.journal import NOTHING, Work, printed
from tests.drill.replay import Checks, Replay
from tests.drill.workload import ADDRESS, OPERATOR

_COLUMNS = (
    *("pk", "task__name", "parent_id", "item", "due_at", "last_due_at", "business_date"),
    *("status", "own_status", "reason", "detail", "failed_step", "skip_count", "attempt"),
    "finished_at",
)
#: Each Day is a simulation, so a long drill may not get through all dates. The counts tell.
_SECONDS_FOR_DAYS = 60


class Audit:
    def __init__(self, workload, mail):
        self._workload, self._mail = workload, mail
        self._checks = Checks()
        self._check = self._checks.check
        self._dates = {night.date for night in workload.nights}

    def wait_until_quiet(self, seconds=300):
        """What is still live or unsent after this is a finding."""
        give_up = time.monotonic() + seconds
        while time.monotonic() < give_up and (
            Schedule.objects.exclude(next_due_at=None).exists()
            or Execution.objects.live().exists()
            or Attempt.objects.filter(place="keeper").exists()
            or self._failures() - self._mails().keys() - self._in_doubt()
        ):
            time.sleep(1)

    def findings(self, fleet):
        replay = Replay(self._workload, self._checks)
        rows = list(Execution.objects.values_list(*_COLUMNS, named=True))
        due_times = self._workload.due_times()
        due = {(task, at) for task, times in due_times.items() for at in times}
        roots = [row for row in rows if row.task__name in due_times and not row.parent_id]
        self._check_accounts(due, roots)
        self._check_statuses(rows, replay)
        self._check_output(rows, replay)
        self._check_record(replay)
        self._check_days(replay)
        self._check_mails()
        self._check_remains(fleet)
        outcomes = Counter()
        for row in roots:
            outcomes[row.reason or row.status] += row.skip_count or 1
        ran = sum(row.attempt > 0 for row in roots)
        lost = [row for row in rows if row.status == "lost"]
        events = Counter(ExecutionEvent.objects.values_list("code", flat=True))
        found = self._checks.found
        return {
            "due times": len(due),
            "outcomes of due times": dict(outcomes.most_common()),
            "share of due times that were not skipped": f"{ran / len(due):.2%}",
            "executions": len(rows),
            "commands started": len(replay.runs),
            "of those, over SSH": sum(
                "server" in self._workload.tasks[run.work.task] for run in replay.runs.values()
            ),
            "lost": len(lost),
            "lost, as a share of due times": f"{len(lost) / len(due):.4%}",
            "lost, by cause": _by_cause(lost),
            "lost for a time, and corrected": events[wordings.ATTEMPT_CORRECTED.code],
            "failed before they started, by cause": _by_cause(
                row
                for row in rows
                if row.status in ("error", "timeout")
                and row.pk not in replay.runs
                and not row.failed_step
            ),
            "adopted": events[wordings.ADOPTED.code],
            "queued again before they began": events[wordings.REQUEUED.code],
            "nights": len(self._workload.nights),
            "requests of the operator": dict(replay.requests),
            "starts that filled the pool": replay.times_pool_was_full,
            "mails": len(self._mail.mails),
            "mails shown as in doubt": len(self._in_doubt()),
            "of those, never received": len(self._in_doubt() - self._mails().keys()),
            "checks": dict(self._checks.counts),
            "violations": {name: len(cases) for name, cases in found.items()},
            "examples": {name: cases[:5] for name, cases in found.items()},
        }

    def _check_accounts(self, due, roots):
        accounts = Counter(
            (row.task__name, at) for row in roots for at in self._spanned(row.task__name, row)
        )
        for key in due:
            self._check("unaccounted for", key in accounts, key)
        for key, count in accounts.items():
            self._check("accounted for twice", count == 1, key)
            self._check("never due", key in due, key)

    def _check_statuses(self, rows, replay):
        attempted = {row.pk for row in rows if row.attempt}
        for pk, run in replay.runs.items():
            self._check("ran unrecorded", pk in attempted, run.work)
        for row in rows:
            self._check("never ended", row.finished_at, row.pk)
            occasion = self._occasion(row.business_date, row.due_at)
            parts = replay.parts(row.task__name, occasion)
            if row.item or row.failed_step or row.status != "ok":
                own = Work(row.task__name, occasion, row.item or NOTHING)
                parts = [own] if own in parts and row.own_status == "ok" else []
            if parts:
                self._check("ok but did not run", replay.succeeded.issuperset(parts), row.pk)
            if row.pk in replay.runs:
                is_excused = row.status != "lost" or "keeper" in row.detail
                self._check("lost with its worker", is_excused, row.pk)
        for night in self._workload.nights:
            last = Work(night.task("pay"), night.date)
            self._check("night not seen through", last in replay.closed_nights, last)

    def _check_output(self, rows, replay):
        streams = defaultdict(lambda: ["", ""])
        chunks = OutputChunk.objects.order_by("start").values_list("execution", "text", "switches")
        for pk, text, switches in chunks.iterator():
            for index, (start, end) in enumerate(pairwise([0, *switches, len(text)])):
                streams[pk][index % 2] += text[start:end]
        for row in rows:
            if not (run := replay.runs.get(row.pk)):
                continue
            # A killed keeper takes output with it, and a killed command may not note its last line.
            least = 0 if row.status == "lost" else run.lines
            most = run.lines if run.has_ended else run.lines + 1
            # The shell says so when a Stop ends its `sleep`.
            texts = [text.removesuffix("Terminated\n") for text in streams[row.pk]]
            is_whole = all(
                text.startswith(printed(name, least)) and printed(name, most).startswith(text)
                for name, text in zip(("out", "err"), texts, strict=True)
            )
            self._check("output with a gap or a repeat", is_whole, (row.pk, row.status, texts))

    def _check_record(self, replay):
        """A row of its own decides for a due time, and otherwise the worst of the spans over it."""
        shown, spanned = {}, {}
        for row in Standing.objects.prefetch_related("task").order_by("execution_id"):
            for at in self._spanned(row.task.name, row):
                key = row.task.name, self._occasion(row.date, at)
                if row.last_due_at:
                    spanned[key] = spanned.get(key, True) and row.is_success
                else:
                    shown[key] = row.is_success
        for key, is_success in (spanned | shown).items():
            self._check("wrongly done in the record", not is_success or replay.is_done(*key), key)

    def _check_days(self, replay):
        user = User.objects.get(username=OPERATOR)
        give_up = time.monotonic() + _SECONDS_FOR_DAYS
        for day in [self._workload.start.date(), *self._dates]:
            if time.monotonic() > give_up:
                return
            for row in day_for(user, day).rows:
                key = row.task.name, self._occasion(day, row.run.due_at)
                holds = row.run.state != State.DONE or replay.is_done(*key)
                self._check("wrongly done on Day", holds, key)

    def _check_mails(self):
        mails, in_doubt = self._mails(), self._in_doubt()
        for pk in self._failures():
            self._check("not reported", pk in mails or pk in in_doubt, pk)
        for pk, count in mails.items():
            self._check("reported twice", count == 1, pk)

    def _check_remains(self, fleet):
        for violation, left in [
            ("processes left", fleet.processes_left()),
            ("spools left", fleet.spools()),
            ("tracebacks", _tracebacks(fleet.logs())),
        ]:
            self._check(violation, not left, left[:3])

    def _spanned(self, name, row):
        """The due times that an execution, or a row of the day's record, stands for."""
        last = row.last_due_at or row.due_at
        return {row.due_at, last, *self._workload.due_between(name, row.due_at, last)}

    def _occasion(self, day, due_at):
        return day if day in self._dates else due_at

    def _mails(self):
        return Counter(int(mail["Subject"]) for mail in self._mail.received_by(ADDRESS))

    def _failures(self):
        failed = Execution.objects.filter(
            status__in=["error", "timeout", "lost"], task__type="command"
        )
        # Waiters that time out for one cause share one report a date.
        return set(failed.without_items().exclude(phase="wait").values_list("pk", flat=True))

    def _in_doubt(self):
        """A fault at the very end of a mail: it shows as failed, rather than going out twice."""
        doubtful = Message.objects.filter(state="failed", error__contains="may have delivered")
        return set(doubtful.values_list("execution", flat=True))


def _by_cause(rows):
    return dict(Counter(re.sub(r"\d+", "N", row.detail) for row in rows).most_common())


def _tracebacks(logs):
    """Less the database's own errors: APScheduler prints one if an outage hits a system job."""
    found = re.findall(r"^Traceback .*\n(?: .*\n)*.*", logs, re.MULTILINE)
    outage = re.compile(r"^(psycopg|sqlite3|django\.db\.utils)\.", re.MULTILINE)
    return [text for text in found if not outage.search(text)]
