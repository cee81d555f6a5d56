"""What the test did and saw, kept apart from the engine and across pruning.

It reads only the columns that a person sees on an execution's page. Who holds a lock, what is due
and what has been done, it works out from the test's own moves.
"""

from collections import defaultdict, namedtuple
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import F
from django.utils import timezone

from tasks.models import Execution, Task
from tests.tasks.engine.stateful import estate
from tests.tasks.engine.stateful.decisions import Decisions
from tests.tasks.engine.stateful.estate import BUSY_MINUTES, DAILY, RETRY_SECONDS, TaskModel

LIVE = ("queued", "running", "waiting")
SUCCESSES = ("ok", "warning")
FAILURES = ("error", "timeout", "lost")
BY_THE_CLOCK = ("schedule", "catch_up")
URGENCY = ["low", "normal", "high"]
MINUTE = timedelta(minutes=1)

Row = namedtuple(
    "Row",
    "pk name trigger due_at last_due_at skip_count status own_status reason failed_step "
    "stopped_by attempt finished_at parent_id parent_attempt business_date phase set_ok_by "
    "launched_by resumed_from_id origin_id outputs taken_outputs",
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
    #: The status that it will report without working, since its own work is settled.
    carried_status: str | None = None
    #: It stood in for a skipped date, and the skip was taken back.
    is_withdrawn: bool = False
    #: For a step: the attempt of its parent that launched it, which a replaced row forgets.
    parent_attempt: int | None = None

    def __repr__(self):
        return f"{self.row.name} #{self.row.pk} ({self.row.status})"

    @property
    def is_live(self):
        return self.row.status in LIVE

    @property
    def has_succeeded(self):
        return self.row.status in SUCCESSES and not self.row.failed_step

    @property
    def has_failed(self):
        is_failure = self.row.status in FAILURES or (self.row.failed_step and not self.is_live)
        return bool(is_failure) and not self.row.set_ok_by

    @property
    def was_skipped_by_hand(self):
        return (self.row.status, self.row.phase) == ("skipped", "skip")

    @property
    def counts_as_done(self):
        is_skipped = self.was_skipped_by_hand and not self.row.failed_step
        return self.has_succeeded or bool(self.row.set_ok_by) or is_skipped

    @property
    def date(self):
        return self.row.business_date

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
        return self.parent.claims[self.parent_attempt - 1]

    @property
    def kind(self):
        return dict(self.launching_claim.task.steps)[self.row.name]

    @property
    def path(self):
        """Names the same work in every try of a workflow."""
        return (*self.parent.path, (self.row.name, self.kind == "member")) if self.parent else ()

    @property
    def did_its_work(self):
        is_done = self.row.own_status in SUCCESSES or self.row.set_ok_by
        return bool(is_done and self.claims) and self.claims[-1].does_work

    @property
    def holds_its_place(self):
        """From its first claim to its end, and while it is lost but may be running."""
        if self.row.status == "lost":
            is_let_go = self.row.stopped_by or self.row.set_ok_by
            return bool(self.claims[-1].may_run_until) and not is_let_go
        return self.is_live and bool(self.claims)

    def step(self, name, attempt):
        found = (run for run in self.children if run.row.parent_attempt == attempt)
        return next((run for run in found if run.row.name == name), None)

    def covers(self, due_at):
        return self.row.due_at <= due_at <= (self.row.last_due_at or self.row.due_at)

    def redo(self, step, tasks):
        self.inherited_work -= estate.paths_from(step, self.row.name, tasks)


class Ledger:
    def __init__(self):
        self.tasks = {}
        self.runs = {}
        self.runs_of = defaultdict(list)
        self.due_times = defaultdict(list)
        self.planned_until = timezone.now()
        self.maintenance = []
        self.requests = {}
        self.decisions = Decisions()
        self.pool_size = estate.POOL_SIZE
        #: Each task's present revision, and by name and revision its options.
        self.revisions, self.definitions = {}, {}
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
        read = list(stored.values_list("resume_plan", *Row._fields))
        rows = {values[0]: Row(*values) for _plan, *values in read}
        for pk, run in self.runs.items():
            run.is_pruned = pk not in rows
        for pk, row in rows.items():
            if pk not in self.runs:
                self._add(row)
            elif row != self.runs[pk].row:
                self._update(self.runs[pk], row)
        for plan, pk, *_ in read:
            self.runs[pk].carried_status = plan.get("own")
        self.revisions = dict(
            Task.objects.filter(name__in=self.tasks).values_list("name", "revision")
        )
        self.definitions |= {each: self.tasks[each[0]] for each in self.revisions.items()}

    def _add(self, row):
        parent = self.runs[row.parent_id] if row.parent_id else None
        line = row.pk if row.trigger == "manual" else (row.name, row.due_at)
        run = self.runs[row.pk] = Run(row, parent, parent.line if parent else line)
        self.runs_of[row.name].append(run)
        if parent:
            parent.children.append(run)
            run.parent_attempt = row.parent_attempt
        elif row.resumed_from_id:
            earlier = self.runs[row.resumed_from_id]
            done = {each.path for each in earlier.family if each.did_its_work}
            run.line, run.inherited_work = earlier.line, earlier.inherited_work | done
        elif row.origin_id:
            run.line = self.runs[row.origin_id].line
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
                if task.active and moment.hour == 0 and _is_due(task, moment):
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

    def note_rerun(self, run, name):
        """`run` is one of the workflows that a rerun of the task `name` has queued or reused."""
        is_downstream = run.row.name in DAILY and run.row.name != name
        run.redo(run.row.name if is_downstream else name, self.tasks)

    def withdraw_stand_in(self, name, day):
        first = next((run for run in self.runs_of[name] if run.date == day), None)
        if first and first.was_skipped_by_hand and first.row.trigger == "manual":
            first.is_withdrawn = True

    def earlier_definitions(self):
        """The names and numbers of the revisions that differ from today's in what edits change."""
        for (name, number), task in self.definitions.items():
            today = self.tasks[name]
            if task.with_active(today.active) != today and task.waits == today.waits:
                yield name, number

    def stored(self):
        return [run for run in self.runs.values() if not run.is_pruned]

    def with_status(self, *statuses):
        return [run for run in self.stored() if run.row.status in statuses]

    def claims(self):
        return [claim for run in self.runs.values() for claim in run.claims]

    def launched_by(self, name, *triggers):
        return [run for run in self.runs_of[name] if run.row.trigger in triggers]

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

    def pool_users(self, runs):
        return [run for run in runs if self.tasks[run.row.name].share]

    def overdraws_the_pool(self, run, others):
        """Whether its share does not fit beside those of the others."""
        total = sum(self.tasks[each.row.name].pool_share for each in {run, *others})
        return bool(self.pool_users([run])) and total > self.pool_size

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

    def is_ahead(self, other, run):
        """Whether `other` comes first in the line. A task's oldest date gets its turn first."""

        def place(each):
            return URGENCY[::-1].index(self.tasks[each.row.name].priority), each.row.pk

        takes_turns = self.tasks[run.row.name].overlap != "allow"
        if takes_turns and other.row.name == run.row.name and other.date != run.date:
            return other.date < run.date
        return place(other) < place(run)

    def has_done_in_line(self, line, name):
        same_work = (r for r in self.runs.values() if r.line == line and r.row.name == name)
        return any(run.row.status in SUCCESSES or run.counts_as_done for run in same_work)


def _is_due(task, moment):
    if task.name in DAILY:
        return moment == estate.due_time(task.name, moment.date())
    every = task.every_minutes
    return every and moment.minute < BUSY_MINUTES and moment.minute % every == 0
