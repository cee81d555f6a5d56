"""A payment that needs approval, and the people around it."""

from types import SimpleNamespace

import pytest
from django.contrib.auth.models import Group, User

from reports import outbox
from reports.models import Message
from tasks.models import Membership, Project, Role
from tests.support.definitions import save

EDITS = ("view", "view_commands", "view_output", "launch", "schedule", "edit")


def person(name, *permissions, group=None):
    """A member of the default project, whose role has just these permissions."""
    user = User.objects.create(username=name)
    held = {f"can_{each}": True for each in permissions}
    role = Role.objects.create(name=f"role of {name}", **held)
    Membership.objects.create(user=user, role=role, project=Project.objects.get(name="default"))
    if group:
        user.groups.add(group)
    return user


@pytest.fixture
def bank(night, tmp_path):
    """`pay` appends its amount to a ledger. `signer` and `deputy` are of the group `treasury`."""
    treasury, ledger = Group.objects.create(name="treasury"), tmp_path / "ledger"
    definition = {
        "name": "pay",
        "command": f'echo "$amount" >> {ledger}',
        "parameters": [{"name": "amount", "source": "variable", "value": "100"}],
        "approval": {"by": ["treasury"]},
    }
    bank = SimpleNamespace(
        treasury=treasury,
        definition=definition,
        ledger=ledger,
        signer=person("signer", "view", group=treasury),
        deputy=person("deputy", *EDITS, group=treasury),
        clerk=person("clerk", *EDITS),
        manager=person("manager", *EDITS, "manage_members"),
        pay=save(definition).task,
    )

    def paid():
        """Run all that may run, and return what has been paid so far."""
        night.engine.run_all()
        return ledger.read_text().split() if ledger.exists() else []

    def deliver():
        """Send the outbox in this thread, which alone sees the test's transaction."""
        while message := outbox._claim(Message.objects.filter(state="pending", tries=0)):
            outbox._deliver(message, night.engine.keeper)

    bank.paid, bank.deliver = paid, deliver
    bank.edit = lambda user=None, **keys: save(definition | keys, user)
    return bank
