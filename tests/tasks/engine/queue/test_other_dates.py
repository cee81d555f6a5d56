"""What holds up one date makes no other date skip, even through the work that queues behind it."""

import pytest

from tasks.engine import controls
from tests.support.factories import make_task


@pytest.mark.parametrize("as_step", [False, True])
def test_work_that_queues_behind_a_repair_makes_no_later_date_skip(night, as_step):
    daily = {"schedules": [{"times": ["01:00"]}]}
    load = make_task("load", **{} if as_step else daily)
    top = make_task("night", members=[load], **daily) if as_step else load
    night.at("2027-01-04 01:00:00")
    night.end("load", "error")
    controls.run_again(night.last("load"), "operator")
    night.at("2027-01-05 01:00:00")
    night.at("2027-01-06 01:00:00")
    for _ in range(3):
        night.end("load")
    endings = top.executions.filter(trigger="schedule").order_by("pk")
    assert [row.status for row in endings] == ["error", "ok", "ok"]
