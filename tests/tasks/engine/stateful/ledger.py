"""What the test did and saw, kept apart from the engine and across pruning.

It reads only the columns that a person sees on an execution's page. Who holds a lock, what is due
and what has been done, it works out from the test's own moves.
"""

from collections import defaultdict, namedtuple
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import F
from django.utils import timezone

from tasks.models import Execution
from tests.tasks.engine.stateful.estate import RETRY_SECONDS, TaskModel

LIVE = ("queued", "running", "waiting")
SUCCESSES = ("ok", "warning")
BY_THE_CLOCK = ("schedule", "catch_up")
URGENCY = ["low", "normal", "high"]
MINUTE = timedelta(minutes=1)

Row = namedtuple(
    "Row",
    "pk name trigger due_at last_due_at skip_count status own_status reason failed_step "
    "stopped_by attempt finished_at parent_id parent_attempt",
)


@dataclass(eq=False)
class Claim:
    """An attempt that a worker was given."""

    run: "Run"
    number: int
    worker_id: int
    task: TaskModel
    at: datetime
    #: The status that the worker must report without working, since the work was done before.
    carried_status: str | None
    outcome: str | None = None
    is_late: bool = False
    #: For a lost attempt whose processes may live on: when its timeout passes.
    may_run_until: datetime | None = None

    def __repr__(self):
        return f"attempt {self.number} of {self.run}"

    @property
    def does_work(self):
        return not self.task.is_group and not self.carried_status


@dataclass(eq=False)
class Run:
    """An execution, as it was last seen and as it was one move earlier."""

    row: Row
    parent: "Run | None"
    #: Shared by a workflow with its resumes, its runs again and the backfills of its due time.
    line: object
    before: Row | None = None
    children: list = field(default_factory=list)
    claims: list = field(default_factory=list)
    #: For a resume, the paths of the work that had succeeded when it was asked for.
    inherited_work: frozenset = frozenset()
    may_rest_until: datetime | None = None
    is_pruned: bool = False

    def __repr__(self):
        return f"{self.row.name} #{self.row.pk} ({self.row.status})"

    @property
    def is_live(self):
        return self.row.status in LIVE

    @property
    def has_succeeded(self):
        return self.row.status in SUCCESSES and not self.row.failed_step

    @property
    def ancestors(self):
        return [self.parent, *self.parent.ancestors] if self.parent else []

    @property
    def root(self):
        return self.parent.root if self.parent else self

    @property
    def family(self):
        return [self, *(run for child in self.children for run in child.family)]

    @property
    def launching_claim(self):
        """For a step, the attempt of its parent that it belongs to."""
        return self.parent.claims[self.row.parent_attempt - 1]

    @property
    def kind(self):
        return dict(self.launching_claim.task.steps)[self.row.name]

    @property
    def path(self):
        """Names the same work in every try of a workflow."""
        return (*self.parent.path, (self.row.name, self.kind == "member")) if self.parent else ()

    @property
    def did_its_work(self):
        return self.row.own_status in SUCCESSES and self.claims[-1].does_work

    @property
    def holds_its_place(self):
        """From its first claim to its end, and while it is lost but may be running."""
        if self.row.status == "lost":
            return bool(self.claims[-1].may_run_until) and not self.row.stopped_by
        return self.is_live and bool(self.claims)

    def step(self, name, attempt):
        found = (run for run in self.children if run.row.parent_attempt == attempt)
        return next((run for run in found if run.row.name == name), None)

    def covers(self, due_at):
        return self.row.due_at <= due_at <= (self.row.last_due_at or self.row.due_at)


class Ledger:
    def __init__(self):
        self.tasks = {}
        self.runs = {}
        self.due_times = defaultdict(list)
        self.planned_until = timezone.now()
        self.maintenance = []
        self.requests = {}
        self.start_move()

    def start_move(self):
        #: The runs whose rows the latest move has added or changed.
        self.changed = []
        self.new_claims = []
        self.taken_back = []
        #: Whether a worker has just been given less work than it had room for.
        self.has_idle_slot = False

    def read_rows(self):
        stored = Execution.objects.annotate(name=F("task__name")).order_by("pk")
        rows = {values[0]: Row(*values) for values in stored.values_list(*Row._fields)}
        for pk, run in self.runs.items():
            run.is_pruned = pk not in rows
        for pk, row in rows.items():
            if pk not in self.runs:
                self._add(row)
            elif row != self.runs[pk].row:
                self._update(self.runs[pk], row)

    def _add(self, row):
        parent = self.runs[row.parent_id] if row.parent_id else None
        line = row.pk if row.trigger == "manual" else (row.name, row.due_at)
        run = self.runs[row.pk] = Run(row, parent, parent.line if parent else line)
        if parent:
            parent.children.append(run)
        self.changed.append(run)

    def _update(self, run, row):
        run.before, run.row = run.row, row
        if row.status == "queued" != run.before.status and row.attempt:
            run.may_rest_until = timezone.now() + timedelta(seconds=RETRY_SECONDS)
            # The processes of a lost attempt that will be repeated are ended for it.
            run.claims[-1].may_run_until = None
        self.changed.append(run)

    def note_time(self, start, end):
        moment = start.replace(second=0)
        while (moment := moment + MINUTE) <= end:
            for task in self.tasks.values():
                if task.active and task.every_minutes and moment.minute % task.every_minutes == 0:
                    self.due_times[task.name].append(moment)

    def note_tick(self):
        self.planned_until = now = timezone.now()
        for claim in self.claims():
            if claim.may_run_until and claim.may_run_until <= now:
                claim.may_run_until = None

    def note_claim(self, execution, worker_id):
        run = self.runs[execution.pk]
        task, carried_status = self.tasks[run.row.name], execution.resume_plan.get("own")
        claim = Claim(run, execution.attempt, worker_id, task, timezone.now(), carried_status)
        run.claims.append(claim)
        self.new_claims.append(claim)
        return claim

    def note_taken_back(self, claim):
        claim.run.claims.remove(claim)
        self.taken_back.append(claim.run)

    def note_outcome(self, claim, status, may_be_running=False):
        claim.is_late, claim.outcome = claim.outcome == "lost", status
        timeout = timedelta(seconds=self.tasks[claim.task.name].timeout)
        claim.may_run_until = claim.at + timeout if may_be_running else None

    def note_repair(self, new, earlier, is_resume):
        """The new workflow does the work of the earlier execution again."""
        for run in new.family:
            run.line = earlier.line
        if is_resume:
            done = {run.path for run in earlier.family if run.did_its_work}
            new.inherited_work = earlier.inherited_work | done

    def stored(self):
        return [run for run in self.runs.values() if not run.is_pruned]

    def with_status(self, *statuses):
        return [run for run in self.stored() if run.row.status in statuses]

    def claims(self):
        return [claim for run in self.runs.values() for claim in run.claims]

    def launched_by(self, name, *triggers):
        return [r for r in self.runs.values() if r.row.name == name and r.row.trigger in triggers]

    def is_in_maintenance(self, task):
        now = timezone.now()
        return task.on_server and any(start <= now < end for start, end in self.maintenance)

    def is_resting(self, run):
        """Whether a retry's delay or its server's maintenance may keep it in the queue."""
        awaits_retry = run.may_rest_until and timezone.now() < run.may_rest_until
        return awaits_retry or self.is_in_maintenance(self.tasks[run.row.name])

    def locks_of(self, run):
        """An execution keeps the locks that it began with."""
        return set((run.claims[0].task if run.claims else self.tasks[run.row.name]).locks)

    def rivals(self, run):
        """The others, live or holding a place, that it may not run beside."""
        takes_turns, locks = self.tasks[run.row.name].overlap != "allow", self.locks_of(run)
        return [
            other
            for other in self.runs.values()
            if (other.is_live or other.holds_its_place)
            and other not in (run, *run.ancestors)
            and ((takes_turns and other.row.name == run.row.name) or locks & self.locks_of(other))
        ]

    def may_be_reserved_against(self, run):
        """Whether a queued rival is ahead of it. That one must have its own reason to wait."""

        def place(each):
            return URGENCY[::-1].index(self.tasks[each.row.name].priority), each.row.pk

        queued = (other for other in self.rivals(run) if other.row.status == "queued")
        return any(place(other) < place(run) for other in queued)

    def has_done_in_line(self, line, name):
        same_work = (r for r in self.runs.values() if r.line == line and r.row.name == name)
        return any(run.row.status in SUCCESSES for run in same_work)
