"""A report of lateness says whose decision the work waits for."""

import pytest
from django.contrib.auth.models import Group

from tests.reports.conftest import EMAIL
from tests.support.definitions import apply
from tests.support.troubles import NIGHTLY

PAY = {"name": "pay", "command": "true", "approval": {"by": ["treasury"]}}
DUE = {"schedules": NIGHTLY, "deadline": "06:00", "reports": [EMAIL | {"when": ["late"]}]}


@pytest.mark.parametrize(
    "tasks",
    [[PAY | DUE], [PAY, {"name": "close", "group": {"members": ["pay"]}} | DUE]],
    ids=["itself", "its step"],
)
def test_the_mail_names_the_approvers(mail, deliver, night, tasks):
    Group.objects.create(name="treasury")
    apply(*tasks)
    for time in ("00:01", "02:00", "06:00"):
        night.at(f"2027-01-04 {time}")

    deliver()

    (sent,) = mail.mails
    text = sent.get_body(["plain"]).get_content()
    assert "by its deadline, 06:00. Waits for approval by treasury." in text
