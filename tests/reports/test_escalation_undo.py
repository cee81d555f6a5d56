"""Undoing an acknowledgement brings back the escalation that it dropped."""

import pytest

from reports.rules import replace_reports
from scheduler_site import operations
from tests.reports.conftest import EMAIL
from tests.support.factories import make_task
from tests.support.troubles import NIGHTLY, due


@pytest.mark.parametrize(("undone_at", "sent_at_once"), [("02:05", 0), ("02:30", 1)])
def test_it_is_sent_once_and_not_before_its_time(
    mail, deliver, engine, clock, undone_at, sent_at_once
):
    task = make_task("load", schedules=NIGHTLY)
    replace_reports({task: [EMAIL | {"when": ["failed"], "after": "15m"}]})
    failed = due(engine, clock, "2027-01-04 02:00", "error")
    operations.acknowledge_execution(None, failed)
    clock.set(f"2027-01-04 {undone_at}")
    deliver()
    assert not mail.mails
    operations.unacknowledge_execution(None, failed)
    deliver()
    assert len(mail.mails) == sent_at_once
    clock.set("2027-01-04 02:45")
    deliver()
    assert len(mail.mails) == 1
