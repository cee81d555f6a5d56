"""The engine, ticked by hand in the test's own thread."""

import uuid

import pytest
from django.utils import timezone

from tasks.db import statements
from tasks.db.lock import engine_transaction
from tasks.engine import specs
from tasks.engine.controls import preparation
from tasks.engine.lifecycle import transitions
from tasks.engine.planning import expiry, planner
from tasks.engine.queue import claims
from tasks.runtime.keeper.client import Keeper
from tasks.runtime.results import Result
from tasks.runtime.runner import Run
from tasks.worker.books import WorkerBooks
from tasks.worker.registration import Registration
from tasks.worker.released import ReleasedWorkers
from tasks.worker.writer import Writer

# As in a worker. The processes that tests start cover the other way.
statements.keep_plans()


class Engine:
    plan = staticmethod(planner.plan)
    sweep = staticmethod(expiry.sweep)

    def __init__(self, keeper, name="tests"):
        self.keeper = keeper
        self.registration = Registration(name, 20, "local", keeper, token=uuid.uuid4().hex)
        self.worker = self.registration.worker
        self.books = WorkerBooks(self.worker, ReleasedWorkers())
        # No heartbeat renews the lease here, and the keeper is shared with later tests.
        keeper.renew_lease(86_400)

    def claim(self, most=1000):
        now = timezone.now()
        routes = claims.open_routes(self.worker, now)
        return claims.claim(self.worker, most, routes, now) if routes else []

    def finish(self, execution, status="ok", **fields):
        """End a claimed execution's attempt without running it. Returns it as it is then."""
        now = timezone.now()
        result = Result(execution.pk, execution.attempt, self.worker.pk, status, now, **fields)
        with engine_transaction():
            transitions.finish([result], now)
        return type(execution).objects.get(pk=execution.pk)

    def run(self, execution):
        """Run a claimed execution's attempt for real, and store its result."""
        if not (prepared := preparation.prepare([execution], specs.load([execution.task_id]))):
            return
        ((attempt, spec),) = prepared
        run = Run(attempt, spec, self.worker.pk, lambda: True, self.books)
        writer = Writer()
        with self.keeper.guard(attempt.handle, False) as guard:
            writer.end(run, run.perform(guard))
        writer.write()

    def run_all(self):
        """Run what can be claimed, one at a time, until nothing is left."""
        while claimed := self.claim(1):
            self.run(*claimed)


@pytest.fixture(scope="session")
def shared_keeper():
    keeper = Keeper()
    yield keeper
    keeper.close()


@pytest.fixture
def engine(db, shared_keeper):
    return Engine(shared_keeper)
