"""Past its limits a prediction says what it left out."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from tasks.outlook import simulator
from tasks.outlook.day import day_for
from tasks.outlook.prediction import Omitted
from tasks.outlook.simulator import due_times, play
from tests.support.definitions import apply
from tests.tasks.outlook.simulator.outlook import Outlook, clock_time, job


def hourly(count):
    return [job(f"t{hour}", at=f"{hour:02}:00", deadline="23:00") for hour in range(1, count + 1)]


def cuts(outlook):
    return [(each.code, clock_time(each.since)) for each in outlook.prediction.left_out]


def test_the_tasks_that_are_due_last_are_left_out_and_raise_no_alarm(night, monkeypatch):
    monkeypatch.setattr(simulator, "MAX_PLAYED_TASKS", 2)
    apply(*hourly(4))
    outlook = Outlook()
    assert cuts(outlook) == [(Omitted.TOO_MANY_RUNS, "03:00")]
    assert outlook.times("t2") == ("02:00", "02:10")
    assert not any(each.at_risk for each in outlook.prediction.deadlines)


def test_past_the_last_run_a_deadline_is_unknown(night, monkeypatch):
    monkeypatch.setattr(play, "MAX_PLAYED_RUNS", 2)
    apply(*hourly(4))
    outlook = Outlook()
    assert cuts(outlook) == [(Omitted.TOO_MANY_RUNS, "02:00")]
    assert [each.is_unknown for each in outlook.prediction.deadlines] == [False, True, True, True]
    assert not any(each.at_risk for each in outlook.prediction.deadlines)


def test_a_day_past_the_limit_is_neither_green_nor_doomed(night, monkeypatch, admin_client):
    monkeypatch.setattr(play, "MAX_PLAYED_RUNS", 2)
    apply(*hourly(3))
    day = day_for(None).as_json()
    assert day["verdict"] == "0 of 3 done; there is too much to predict the rest."
    assert day["tone"] == "warning"
    states = {row["task"]: row["deadline_state"] for row in day["tasks"]}
    assert states == {"t1": "on_track", "t2": "unknown", "t3": "unknown"}
    assert "Unknown" in admin_client.get("/day/", follow=True).text


def test_the_earlier_of_two_cuts_is_told(night, monkeypatch):
    monkeypatch.setattr(simulator, "MAX_PLAYED_TASKS", 1)
    monkeypatch.setattr(play, "MAX_PLAYED_RUNS", 2)
    apply(job("a", schedules=[{"times": ["01:00", "05:00"]}]), job("b", at="02:00"))
    assert cuts(Outlook()) == [(Omitted.TOO_MANY_RUNS, "02:00")]


def test_a_frequent_task_is_thinned_out_and_still_meets_a_wait(night):
    apply(
        job("poll", "1s", schedules=[{"every": "5s"}]),
        job("report", at="22:00", waits_for=[{"task": "poll"}]),
    )
    outlook = Outlook()
    assert outlook.left_out == {(Omitted.FREQUENT, "poll")}
    assert len(outlook.runs("poll")) <= due_times.MAX_PLAYED_DUE_TIMES + 1
    assert outlook.times("report") == ("22:00", "22:10")


def test_more_tasks_and_waits_take_no_more_queries(night):
    def queries_with(count):
        waits = [{"task": f"t{number}"} for number in range(1, count + 1)]
        ready = [job(f"r{n}", waits_for=waits, start_when_ready=True) for n in range(count)]
        apply(*hourly(count), *ready)
        with CaptureQueriesContext(connection) as queries:
            assert len(Outlook().prediction.runs) == 2 * count
        return len(queries)

    assert queries_with(2) == queries_with(8)
