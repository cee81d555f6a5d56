"""What has really happened on a date."""

from datetime import time

from tasks.outlook.day import State, Tone, day_for
from tests.support.factories import make_task


def states(day):
    return {row.task.name: row.state for row in day.rows}


def test_a_failure_and_what_waits_for_it_are_told(night):
    extract = make_task("extract", schedules=[{"times": ["01:00"]}])
    load = make_task(
        "load", schedules=[{"times": ["01:00"]}], waits_for=[extract], deadline=time(6)
    )
    night.at("2027-01-04 01:00")
    night.end("extract", "error")

    day = day_for(None)

    assert states(day) == {"extract": State.FAILED, "load": State.WAITING}
    assert [(edge.source, edge.target) for edge in day.edges] == [(extract.pk, load.pk)]
    assert day.tone == Tone.BAD
    assert "extract failed" in day.verdict
    assert day.as_json()["tasks"][1]["deadline"] == "2027-01-04T06:00:00+00:00"
