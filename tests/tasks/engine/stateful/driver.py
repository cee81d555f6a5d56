"""Makes one move at a time in the engine, notes it in the ledger, and checks the guarantees."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied, ValidationError
from django.utils import timezone

from servers.models import Server
from tasks import liveness
from tasks.engine import specs
from tasks.engine.controls import attempts, preparation, ticks
from tasks.errors import Refused
from tasks.models import (
    Attempt,
    Attention,
    Execution,
    ExecutionEvent,
    Need,
    Pool,
    Standing,
    Task,
    Worker,
)
from tasks.runtime.results import Result
from tasks.worker import recovery
from tests.support.approvals import EDITS, person
from tests.support.definitions import save
from tests.support.engine import Engine
from tests.tasks.engine.stateful import invariants, readiness
from tests.tasks.engine.stateful.estate import APPROVERS, POOL, POOL_SIZE, SERVER, SOURCE
from tests.tasks.engine.stateful.ledger import Ledger


@dataclass(eq=False)
class PretendWorker:
    """A registered worker that runs nothing: the test says how its attempts end."""

    engine: Engine
    #: The claims that it has yet to report on, also those that others have found lost.
    in_hand: list = field(default_factory=list)
    #: The claims that were committed, though the answer never reached it.
    unheard: list = field(default_factory=list)

    @property
    def pk(self):
        return self.engine.worker.pk


class Driver:
    def __init__(self, clock, keeper):
        self.clock, self.keeper, self.ledger = clock, keeper, Ledger()
        self.server = Server.objects.create(name=SERVER, type="ssh", host="db1.invalid")
        self.workers = {name: PretendWorker(Engine(keeper, name)) for name in ("east", "west")}
        Pool.objects.create(name=POOL, size=POOL_SIZE)
        approvers = Group.objects.create(name=APPROVERS)
        self.people = {
            name: person(name, *EDITS, group=approvers) for name in ("ann", "bob", "cyd", "dee")
        }

    def close(self):
        for worker in self.workers.values():
            worker.engine.registration.leave()

    @contextmanager
    def move(self):
        self.ledger.start_move()
        yield
        self.ledger.read_rows()
        readiness.void_outdated_approvals(self.ledger)
        invariants.check(self.ledger)

    @contextmanager
    def act(self, operation, *arguments, by="ann"):
        """One move, by an operator's action. It yields the receipt, or None if nothing was done.

        The action is previewed, done and repeated, as a dialog and a double click would do it.
        """

        def ask(dry_run):
            try:
                receipt = operation(self.people.get(by), *arguments, dry_run=dry_run)
            except (Refused, PermissionDenied, ValidationError):
                return None
            return None if receipt.is_repeat else receipt

        with self.move():
            before = _all_rows()
            preview = ask(dry_run=True)
            assert _all_rows() == before, "the preview changed something"
            done = ask(dry_run=False)
            assert (preview and preview.effect) == (done and done.effect), "the preview was untrue"
            after = _all_rows()
            assert done or after == before, "a refusal changed something"
            # A launch that has ended at once may be asked for anew.
            if done and (
                not done.execution or done.execution.is_live or done.execution in arguments
            ):
                assert not ask(dry_run=False), "a double click had two effects"
                assert _all_rows() == after, "a repeat changed something"
            yield done

    def task(self, name):
        return Task.objects.get(name=name)

    def execution(self, run):
        return Execution.objects.get(pk=run.row.pk)

    def in_hand(self):
        return [claim for worker in self.workers.values() for claim in worker.in_hand]

    def save(self, task):
        with self.move():
            save(task.definition())
            self.ledger.tasks[task.name] = task

    def pass_time(self, seconds):
        now = timezone.now()
        self.clock.advance(seconds=seconds)
        self.ledger.note_time(now, now + timedelta(seconds=seconds))

    def tick(self):
        with self.move():
            ticks.plan()
            ticks.sweep()
            self.ledger.note_tick()

    def claim(self, name, slots, is_heard=True):
        worker = self.workers[name]
        self.take_back(name)
        with self.move():
            claimed = worker.engine.claim(slots)
            covered = self._covered_by_approval(claimed)
            claims = [self.ledger.note_claim(each, worker.pk) for each in covered]
            (worker.in_hand if is_heard else worker.unheard).extend(claims)
            self.ledger.has_idle_slot = len(claims) == len(claimed) < slots
        # What has gone back for a new approval has made room for others.
        return claims if claims or not claimed else self.claim(name, slots, is_heard)

    def _covered_by_approval(self, claimed):
        """A worker checks approvals once more before it starts anything."""
        guarded = [row for row in claimed if self.ledger.tasks[row.task.name].needs_approval]
        if not guarded:
            return claimed
        prepared = preparation.prepare(guarded, specs.load({row.task_id for row in guarded}))
        covered = {attempt.pk for attempt, _spec in prepared}
        return [row for row in claimed if row not in guarded or row.pk in covered]

    def take_back(self, name):
        worker = self.workers[name]
        if not worker.unheard:
            return
        with self.move():
            started = [(claim.run.row.pk, claim.number) for claim in worker.in_hand]
            attempts.take_back(worker.pk, started)
            for claim in worker.unheard:
                if not claim.outcome:
                    self.ledger.note_taken_back(claim)
            worker.unheard = []

    def report(self, statuses):
        """Store the results of these claims in one batch, as a worker's writer does."""
        results = []
        with self.move():
            for claim, wanted in statuses.items():
                status = _possible_status(claim, wanted)
                (worker,) = (each for each in self.workers.values() if claim in each.in_hand)
                worker.in_hand.remove(claim)
                attempt, is_lost = (claim.run.row.pk, claim.number, worker.pk), status == "lost"
                more = _result_fields(claim, status) | {"may_be_running": is_lost}
                results.append(Result(*attempt, status, timezone.now(), **more))
                if not (is_lost and claim.outcome):
                    self.ledger.note_outcome(claim, status, may_be_running=is_lost)
            attempts.finish(results)

    def cut_off(self, name):
        """Others give the worker up for dead. It then returns, with its attempts still in hand."""
        worker = self.workers[name]
        with self.move():
            Worker.objects.filter(pk=worker.pk).update(state=Worker.State.DEAD)
            _recover_what_ends_with(worker)
            self._note_losses(worker)
        worker.engine.registration.beat()

    def kill(self, name):
        """The worker dies with its local processes, and a new one takes its name."""
        worker = self.workers[name]
        with self.move():
            # A file that nobody has locked is what a dead process leaves behind.
            file = liveness.lock_file(worker.engine.worker.token)
            file.unlink()
            file.touch()
            _recover_what_ends_with(worker)
            self._note_losses(worker)
            for claim in self.ledger.claims():
                if claim.worker_id == worker.pk and not claim.task.on_server:
                    claim.may_run_until = None
        worker.engine.registration.leave()
        self.workers[name] = PretendWorker(Engine(self.keeper, name))

    def _note_losses(self, worker):
        for claim in [*worker.in_hand, *worker.unheard]:
            if not claim.outcome:
                self.ledger.note_outcome(claim, "lost", may_be_running=True)


def _all_rows():
    tables = (Execution, ExecutionEvent, Need, Standing, Attention)
    return [list(model.objects.order_by("pk").values_list()) for model in tables]


def _result_fields(claim, status):
    if claim.carried_status == "skipped":
        return {"phase": "skip"}
    sets_output = claim.does_work and claim.task.name == SOURCE and status in ("ok", "warning")
    return {"outputs": {"run": str(claim.run.row.pk)}} if sets_output else {}


def _possible_status(claim, wanted):
    """The wanted status, unless a real worker could not report it for this attempt."""
    if wanted == "stopped" and not claim.run.row.stopped_by:
        wanted = "ok"
    if claim.carried_status:
        return claim.carried_status
    # A group's own attempt only checks its pre-conditions.
    return "ok" if claim.task.is_group and wanted not in ("skipped", "stopped") else wanted


def _recover_what_ends_with(worker):
    """Nothing really runs here, so no keeper or server could tell an adopter anything."""
    Attempt.objects.filter(worker_id=worker.pk, finished_at=None).update(place="worker")
    recovery.recover(by_heartbeat=False)
