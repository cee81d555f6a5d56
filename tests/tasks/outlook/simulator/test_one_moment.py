"""Where one ending sets several things off, the simulator takes them in the engine's order."""

from datetime import date

from tests.support.definitions import apply
from tests.tasks.outlook.simulator.outlook import Outlook, clock_time, group, job


def test_a_ready_task_does_not_take_the_due_time_of_what_the_same_ending_skips(night):
    either = [{"any": [{"task": "feed"}, {"task": "handler"}]}]
    apply(
        job("feed", "30m", at="01:00"),
        job("handler", at="01:10", waits_for=[{"task": "feed", "ends": "failure"}]),
        job("load", waits_for=either, start_when_ready=True),
    )
    predicted = Outlook().run("load").due_at

    night.at("2027-01-04 01:00")
    night.at("2027-01-04 01:10")
    assert night.end("feed") == ["load"]
    assert clock_time(predicted) == clock_time(night.last("load").due_at) == "01:00"


def test_priority_gives_a_freed_lock_to_the_next_in_line_for_a_turn_before_a_waiter(night):
    twice = {"schedules": [{"times": ["01:00", "01:05"]}], "overlap": "queue"}
    apply(
        group("batch", "sequential", ["first", "last"], "01:00", locks=["db"], priority="high")
        | twice,
        job("first"),
        job("last"),
        job("report", at="01:02", waits_for=[{"task": "first"}], locks=["db"], priority="low"),
    )
    assert Outlook().times("report") == ("01:40", "01:50")

    for time in ("01:00", "01:02", "01:05"):
        night.at(f"2027-01-04 {time}")
    for after_the_batch in ("first", "report"):
        assert night.end("first") == ["last"]
        assert night.end("last") == [after_the_batch]


def test_a_delay_that_reaches_its_end_lets_go_what_waited_for_a_later_date(night):
    late = {"delay": "2h", "start": "2027-01-04 22:00", "end": "2027-01-05 02:00"}
    tuesday = {"schedules": [{"times": ["00:30"], "weekdays": "tue"}]}
    go = {"task": "load", "if_not_due": "go"}
    apply(
        job("feed", "3h", schedules=[late]),
        job("load", waits_for=[{"task": "feed"}], start_when_ready=True),
        job("rates", **tuesday),
        job("goes", **tuesday, waits_for=[go]),
        job("ready", waits_for=[{"task": "rates"}, go], start_when_ready=True),
    )
    outlook = Outlook(date(2027, 1, 5))
    assert outlook.times("goes") == outlook.times("ready") == ("01:00", "01:10")


def test_what_stood_in_line_for_a_turn_reserves_nothing_once_that_is_taken(night):
    twice = {"schedules": [{"times": ["01:01", "01:02"]}], "overlap": "allow"}
    apply(
        job("holder", at="01:00", locks=["db"]),
        # Each run holds something, so that its step stands in a line of its own.
        group("batch", "sequential", ["step"], "01:01") | twice | {"uses": {"runs": 1}},
        job("step", locks=["db"], uses={"cpu": 1}),
        job("other", at="01:03", uses={"cpu": 1}),
        pools=[{"name": "cpu", "size": 2}, {"name": "runs", "size": 2}],
    )
    assert Outlook().times("other") == ("01:10", "01:20")

    for time in ("01:00", "01:01", "01:02", "01:03"):
        assert night.at(f"2027-01-04 {time}") == ["holder"]
    assert sorted(night.end("holder")) == ["other", "step"]
