"""Random launches, edits and decisions around a payment. Only what a second person approved starts.

Who saw which command and amount is kept here, without the engine's fingerprints.
"""

from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from scheduler_site import operations
from tasks.engine import specs
from tasks.engine.controls import preparation
from tasks.errors import Refused
from tasks.models import Approval, Execution, Property
from tests.support.approvals import EDITS, person
from tests.support.definitions import save
from tests.support.engine import Engine

people = st.sampled_from(["ann", "bob", "eve"])
back = st.integers(0, 2)


class Payments(RuleBasedStateMachine):
    def __init__(self, clock, keeper, started):
        super().__init__()
        clock.set(datetime(2027, 1, 4, tzinfo=UTC))
        self.cleanup = ExitStack()
        self.cleanup.enter_context(transaction.atomic())
        self.cleanup.callback(transaction.set_rollback, True)
        self.clock, self.engine, self.started = clock, Engine(keeper), started
        self.cleanup.callback(self.engine.registration.leave)
        treasury = Group.objects.create(name="treasury")
        self.users = {name: person(name, *EDITS, group=treasury) for name in ("ann", "bob", "eve")}
        Property.objects.create(key="amount", value="0")
        self.edits, self.amount, self.claimed = 0, 0, []
        #: By execution: who launched it, and the command and amount that were approved last.
        self.launchers, self.approved = {}, {}
        self.rejected = set()
        self.edit("eve")
        self.launch("ann")
        self.approve("bob", 0)

    def teardown(self):
        self.cleanup.close()

    @rule(who=people)
    def edit(self, who):
        self.edits, self.author = self.edits + 1, who
        definition = {
            "name": "pay",
            "command": f"pay {self.edits}",
            "parameters": [{"name": "amount", "source": "property", "value": "amount"}],
            "approval": {"by": ["treasury"], "within": "1h"},
            "retries": 3,
            "retry_delay": "0s",
        }
        self.task = save(definition, self.users[who]).task

    @rule()
    def change_the_amount_unheard(self):
        self.amount += 1
        Property.objects.update(value=str(self.amount))

    @rule(who=people)
    def launch(self, who):
        self.launchers[operations.launch(self.users[who], self.task).pk] = who

    def live(self, back):
        return Execution.objects.live().order_by("pk")[back:][:1]

    @rule(who=people, back=back)
    def approve(self, who, back):
        for execution in self.live(back):
            with suppress(Refused, PermissionDenied):
                if not operations.approve(self.users[who], execution).is_repeat:
                    assert who not in (self.author, self.launchers[execution.pk])
                    self.approved[execution.pk] = (f"pay {self.edits}", str(self.amount))

    @rule(back=back)
    def ask_everyone(self, back):
        for who in self.users:
            self.approve(who, back)

    @rule(who=people, back=back)
    def reject(self, who, back):
        for execution in self.live(back):
            with suppress(Refused):
                operations.reject(self.users[who], execution)
                self.rejected.add(execution.pk)

    @rule(action=st.sampled_from(["force", "hold", "release"]), back=back)
    def push(self, action, back):
        for execution in self.live(back):
            with suppress(Refused):
                subject = execution if action == "force" else self.task
                getattr(operations, action)(self.users["ann"], subject)

    @rule()
    def claim(self):
        self.claimed += self.engine.claim()

    @rule(status=st.sampled_from(["error", "error", "ok"]))
    def work(self, status):
        claimed, self.claimed = self.claimed + self.engine.claim(), []
        for attempt, spec in preparation.prepare(claimed, specs.load([self.task.pk])):
            runs = (spec.task.config["command"], spec.parameters[0].text)
            assert self.approved.get(attempt.pk) == runs
            assert attempt.pk not in self.rejected
            self.started.append(attempt.attempt)
            self.engine.finish(Execution.objects.get(pk=attempt.pk), status)

    @rule()
    def time_passes(self):
        self.clock.set(timezone.now() + timedelta(minutes=40))
        self.engine.sweep()
        for request in Approval.objects.awaited():
            assert request.asked_at > timezone.now() - timedelta(hours=1)

    @invariant()
    def whatever_waits_for_approval_can_be_decided_on(self):
        blocked = Execution.objects.filter(blocked_by="approval")
        assert not blocked.exclude(pk__in=Approval.objects.awaited().values("pk")).exists()


def test_only_what_a_second_person_approved_starts(db, clock, shared_keeper):
    started = []
    run_state_machine_as_test(
        seed(1)(lambda: Payments(clock, shared_keeper, started)),
        settings=settings(
            max_examples=10, stateful_step_count=25, suppress_health_check=list(HealthCheck)
        ),
    )
    assert {1, 2} <= set(started)
