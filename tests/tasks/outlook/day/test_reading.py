"""The Day's rows, path and verdict."""

import re
from datetime import date, time

import pytest
from django.contrib.auth.models import Group
from django.db import connection
from django.test.utils import CaptureQueriesContext

from servers.models import Server
from tasks.engine import controls
from tasks.engine.controls import adoption, pruning
from tasks.engine.controls.holds import hold
from tasks.engine.controls.reruns import rerun
from tasks.models import Execution, SystemSettings, Worker
from tasks.outlook import assumptions
from tasks.outlook.day import State, Tone, day_for
from tasks.outlook.prediction import Assumed, Assumption
from tests.support.api import make_member
from tests.support.definitions import apply, command
from tests.support.factories import make_task
from tests.support.screens import words

AT_ONE = [{"times": ["01:00"]}]
HOUR = 3600


def states(day):
    return {row.task.name: row.state for row in day.rows}


def entry(day, name):
    return next(row for row in day.as_json()["tasks"] if row["task"] == name)


def chain(**fields):
    """Usually it ends at 04:00, with half an hour to spare."""
    extract = make_task("extract", schedules=AT_ONE, expected=HOUR, **fields)
    quick = make_task("quick", schedules=AT_ONE, expected=60)
    waits = {"waits_for": [extract, quick], "deadline": time(4, 30)}
    return extract, make_task("load", schedules=AT_ONE, expected=2 * HOUR, **waits)


def test_a_day_that_is_still_to_come(night):
    chain()

    day = day_for(None)

    assert day.verdict == "0 of 3 done; load should make 04:30 with about 30 min to spare."
    assert (day.tone, day.as_json()["critical_path"]) == (Tone.ON_TRACK, ["extract", "load"])
    assert (
        entry(day, "load").items()
        >= {
            "status": None,
            "started_at": None,
            "expected_start": "2027-01-04T02:00:00+00:00",
            "expected_end": "2027-01-04T04:00:00+00:00",
            "deadline": "2027-01-04T04:30:00+00:00",
            "at_risk": False,
            "critical": True,
        }.items()
    )
    assert [edge.is_critical for edge in day.edges] == [True, False]


@pytest.mark.parametrize("date", ["2027-01-05", "2027-11-30"])
def test_a_future_date_is_predicted(night, date):
    chain()

    assert entry(day_for(None, date), "load")["expected_end"] == f"{date}T04:00:00+00:00"


def test_a_late_start_is_the_cause(night):
    chain(missed="latest")
    night.at("2027-01-04 00:59:59")
    night.clock.set("2027-01-04 01:00")
    night.engine.plan()
    night.at("2027-01-04 01:55")
    night.end("quick")

    assert day_for(None).verdict == (
        "1 of 3 done; load will miss 04:30 by about 25 min, because extract started late."
    )


def test_a_repair_is_the_cause_of_the_time_that_it_cost(night):
    chain()
    night.at("2027-01-04 01:00")
    night.end("quick")
    night.end("extract", "error")
    night.at("2027-01-04 01:55")
    controls.run_again(night.last("extract"), "operator")
    night.at("2027-01-04 01:55")

    assert day_for(None).verdict.endswith("25 min, because extract started late, as a repair.")


@pytest.mark.parametrize("gate", ["approval", "hold"])
def test_the_path_and_the_cause_lead_through_what_waits_for_a_person(night, gate):
    Group.objects.create(name="treasury")
    work = {"command": "true", "schedules": AT_ONE, "expected": "1h"}
    pay = work | {"name": "pay", "waits_for": ["extract"], "deadline": "03:30"}
    approval = {"approval": {"by": ["treasury"]}} if gate == "approval" else {}
    apply(work | {"name": "extract"}, pay | approval)
    night.at("2027-01-04 01:00")
    if gate == "hold":
        hold(night.last("pay").task, None, "operator")
    night.at("2027-01-04 03:00")
    night.end("extract")
    night.at("2027-01-04 03:05")
    assert night.last("pay").blocked_by == gate

    day = day_for(None)

    assert day.as_json()["critical_path"] == ["extract", "pay"]
    assert "35 min, because extract took 1 h longer than usual" in day.verdict


def test_a_run_that_takes_too_long_is_the_cause(night):
    chain()
    night.at("2027-01-04 01:00")
    night.end("quick")
    night.at("2027-01-04 02:40")

    day = day_for(None)

    assert day.verdict.endswith("10 min, because extract is running 40 min longer than usual.")
    assert day.assumptions == ["What has run for longer than usual ends now: extract."]
    assert entry(day, "load")["waits_for"] == "Waits for extract."


def test_a_schedule_that_is_too_tight_blames_its_longest_run(night):
    make_task("load", schedules=AT_ONE, expected=2 * HOUR, deadline=time(2))

    assert day_for(None).verdict.endswith("1 h, because load alone takes about 2 h.")


def test_a_pool_or_lock_is_the_cause_and_joins_the_path(night):
    first = make_task("first", schedules=AT_ONE, expected=2 * HOUR, locks=["db"])
    later = [{"times": ["01:10"]}]
    load = make_task("load", schedules=later, expected=HOUR, locks=["db"], deadline=time(3))

    day = day_for(None)

    assert day.verdict.endswith("because load waits for a lock.")
    assert [(it.source, it.target, it.kind) for it in day.edges] == [(first.pk, load.pk, "queue")]


def test_a_failure_is_told_once_even_if_a_rerun_would_be_in_time(night):
    chain()
    night.at("2027-01-04 01:00")
    night.end("quick")
    night.end("extract", "error")

    day = day_for(None)

    assert states(day) == {"extract": State.FAILED, "quick": State.DONE, "load": State.WAITING}
    assert day.verdict == "1 of 3 done; load may miss 04:30, because extract failed."
    assert day.assumptions == ["What has failed or did not run is run again now: extract."]
    assert entry(day, "extract")["status"] == "error"
    assert entry(day, "load")["at_risk"]


def test_a_failed_step_stands_for_its_workflow(night):
    make_task("night", schedules=AT_ONE, members=[make_task("first"), make_task("second")])
    night.at("2027-01-04 01:00")
    night.end("first", "error")

    day = day_for(None)

    assert states(day) == {"night": State.FAILED, "first": State.FAILED, "second": State.NOT_RUN}
    assert (day.verdict, day.tone) == ("0 of 3 done; first failed.", Tone.BAD)


def test_a_paused_task_is_the_cause(night):
    extract, _load = chain()
    controls.pause([extract], "operator")

    assert day_for(None).verdict.endswith("load will miss 04:30, because extract is paused.")


def test_a_past_date_survives_pruning(night, monkeypatch):
    monkeypatch.setattr(pruning, "PAUSE", 0)
    _extract, load = chain(keep=0)
    night.at("2027-01-04 01:00")
    night.end("quick")
    night.at("2027-01-04 02:45")
    night.end("extract")
    night.at("2027-01-04 04:45")
    night.end("load")
    night.at("2027-01-08 00:30")
    before = day_for(None, "2027-01-04").as_json()

    pruning.prune()

    assert not Execution.objects.filter(task__name="extract", status="ok").exists()
    day = day_for(None, "2027-01-04")
    assert day.as_json() == before
    assert day.verdict == (
        "3 of 3 done; load missed 04:30 by 15 min, because extract took 45 min longer than usual."
    )
    assert before["critical_path"] == ["extract", "load"]
    assert not entry(day, "load")["at_risk"]

    controls.launch(load, "tests", date=day.date)
    night.end("load")
    assert entry(day_for(None, day.date), "load")["margin_seconds"] == -15 * 60


def test_a_date_older_than_the_record_is_unknown_and_not_empty(night):
    chain()

    assert day_for(None, "2020-01-06").verdict == "Nothing is known of this date."


def test_a_task_that_never_got_ready_is_not_left_out(night):
    extract = make_task("extract", schedules=AT_ONE)
    make_task("publish", waits_for=[extract], start_when_ready=True)
    night.at("2027-01-04 01:00")
    night.end("extract", "error")
    night.at("2027-01-08 00:30")

    assert states(day_for(None, "2027-01-04"))["publish"] == State.NOT_RUN


def test_an_earlier_failure_of_an_hourly_task_keeps_the_day_from_green(night):
    make_task("sync", schedules=[{"cron": "0 1,2 * * *"}])
    night.at("2027-01-04 01:00")
    night.end("sync", "error")
    night.at("2027-01-04 02:00")
    night.end("sync")

    day = day_for(None)

    assert (day.verdict, day.tone) == ("1 of 1 done; an earlier run of sync failed.", Tone.WARNING)


def test_a_task_that_runs_each_second_is_one_short_row(night):
    make_task("tick", schedules=[{"every": "1s"}], expected=1)

    day = day_for(None)

    assert [len(row.runs) for row in day.rows] == [50]
    assert "tick" in day.left_out[0]


def test_the_default_date_is_that_of_the_batch(night):
    make_task("settle", schedules=AT_ONE, day_starts=time(7), deadline=time(6))
    for name in ("tidy", "rotate"):
        make_task(name, schedules=AT_ONE)

    day = day_for(None)

    assert (str(day.date), [str(other) for other in day.open_dates]) == (
        "2027-01-03",
        ["2027-01-04"],
    )


@pytest.mark.parametrize(
    ("what_if", "broken", "ending"),
    [
        (["extract=+40m"], ["load"], "by about 10 min, because extract would take 40 min longer."),
        (["extract=+20m"], [], "load would make 04:30 with about 10 min to spare."),
        (["extract=+20m", "load= 20m"], ["load"], "because extract would take 20 min longer."),
        (["extract=+40m", "load=-15m"], [], "with about 5 min to spare."),
        (["quick=fail"], ["load"], "load would miss 04:30, because quick would fail."),
    ],
)
def test_a_what_if_names_the_deadlines_that_it_breaks(night, what_if, broken, ending):
    chain()
    night.at("2027-01-04 01:00")

    with CaptureQueriesContext(connection) as queries:
        day = day_for(None, what_if=what_if)

    assert day.as_json()["would_break"] == broken
    assert day.verdict.endswith(ending)
    assert {query["sql"].lstrip("( ").split()[0] for query in queries} == {"SELECT"}


def test_a_what_if_of_work_that_is_done_says_that_it_changes_nothing(night):
    chain()
    night.at("2027-01-04 01:00")
    night.end("quick")

    day = day_for(None, what_if=["quick=fail"])

    assert day.assumptions == ["quick has no run left, so its what-if changes nothing."]


@pytest.mark.parametrize("ending", ["running", "error"])
def test_another_projects_task_counts_but_is_never_shown(night, other_project, ending):
    chain(project=other_project)
    make_task("wages", schedules=AT_ONE, project=other_project, deadline=time(1, 1))
    night.at("2027-01-04 01:00")
    night.end("quick")
    night.at("2027-01-04 02:40")
    if ending == "error":
        night.end("extract", "error")

    day = day_for(make_member("viewer", "default"))

    assert day.verdict.startswith("1 of 2 done; load will miss 04:30")
    assert day.verdict.endswith("because a task that you may not view holds it up.")
    assert day.as_json()["critical_path"] == ["load"]
    assert "extract" not in (text := str(day.as_json()))
    assert "wages" not in text


def test_each_assumption_has_its_words():
    assert len(set(assumptions.assumed(map(Assumption, Assumed), {}))) == len(Assumed)


@pytest.mark.parametrize("launched_as", ["step", "when ready"])
@pytest.mark.parametrize(("what_if", "why"), [(["extract=fail"], "would fail"), ([], "is paused")])
def test_a_deadline_whose_task_is_never_launched_has_a_cause_and_a_path(
    night, launched_as, what_if, why
):
    extract = make_task("extract", schedules=AT_ONE, expected=HOUR)
    if launched_as == "step":
        load = make_task("load", deadline=time(4, 30))
        make_task("night", members=[load], schedules=AT_ONE, waits_for=[extract])
    else:
        make_task("load", deadline=time(4, 30), start_when_ready=True, waits_for=[extract])
    if not what_if:
        controls.pause([extract], "operator")

    day = day_for(None, what_if=what_if)

    assert f"miss 04:30, because extract {why}" in day.verdict
    path = day.as_json()["critical_path"]
    assert (path[0], path[-1]) == ("extract", "load")


def test_a_hold_is_told_before_its_task_is_due(night):
    extract, _load = chain()
    hold(extract, None, "ana")

    day = day_for(None)

    assert day.verdict.startswith("0 of 3 done; extract is on hold; load should make 04:30")
    assert (day.tone, entry(day, "extract")["waits_for"]) == (Tone.WARNING, "It is on hold.")


def test_a_day_without_a_worker_is_not_on_track(night):
    chain()
    Worker.objects.all().delete()

    day = day_for(None)

    assert day.verdict == "0 of 3 done; no worker is alive to run extract and 2 more."
    assert day.tone == Tone.WARNING


def test_a_day_with_a_run_out_of_touch_is_not_on_track(night):
    chain()
    night.at("2027-01-04 01:00")
    night.end("quick")
    assert day_for(None).tone == Tone.ON_TRACK
    extract = night.last("extract")
    server = Server.objects.create(name="db1", type="ssh", host="db1.example.com")
    Execution.objects.filter(pk=extract.pk).update(server_id=server.pk)

    extract.handle = extract.attempts.get().handle
    adoption.note_out_of_reach(extract, extract.worker_id, "It does not answer.")
    day = day_for(None)

    assert (day.verdict, day.tone) == ("1 of 3 done; extract is out of touch.", Tone.WARNING)
    assert entry(day, "extract")["waits_for"].endswith("still be running: It does not answer.")


def test_a_day_with_an_item_out_of_touch_is_not_on_track(night):
    chain(for_each={"values": ["north", "south"]})
    night.at("2027-01-04 01:00")
    night.end("quick")
    assert day_for(None).tone == Tone.ON_TRACK
    north = Execution.objects.get(item="north")
    server = Server.objects.create(name="db1", type="ssh", host="db1.example.com")
    Execution.objects.filter(pk=north.pk).update(server_id=server.pk)

    north.handle = north.attempts.get().handle
    adoption.note_out_of_reach(north, north.worker_id, "It does not answer.")
    day = day_for(None)

    assert (day.verdict, day.tone) == ("1 of 3 done; extract is out of touch.", Tone.WARNING)


def test_a_day_on_standby_is_not_on_track(night):
    chain()
    settings = SystemSettings.load()
    settings.standby = True
    settings.save()

    day = day_for(None)

    assert (day.verdict, day.tone) == (
        "0 of 3 done; nothing starts during the standby.",
        Tone.WARNING,
    )


def test_a_rerun_makes_no_step_a_failure_and_explains_no_earlier_miss(night):
    extract = make_task("extract", schedules=AT_ONE, expected=60)
    inner = make_task("inner", members=[make_task("orders", expected=60)])
    make_task("night", members=[inner], schedules=AT_ONE, waits_for=[extract], deadline=time(2))
    night.at("2027-01-04 01:00")
    night.at("2027-01-04 02:10")
    night.end("extract")
    night.end("orders")
    night.at("2027-01-04 03:00")
    rerun(extract, date(2027, 1, 4), "ana", downstream=True)

    day = day_for(None)

    assert day.verdict == "0 of 4 done; night has missed 02:00."
    assert (states(day)["inner"], states(day)["orders"]) == (State.COMING, State.COMING)
    assert entry(day, "orders").items() >= {"status": None, "finished_at": None}.items()


@pytest.mark.parametrize("ending", ["error", "stopped"])
def test_a_rerun_that_comes_to_nothing_neither_moves_nor_explains_an_earlier_miss(
    night, admin_client, ending
):
    pay = make_task("pay", schedules=AT_ONE, expected=60, deadline=time(2))
    night.at("2027-01-04 01:00")
    night.at("2027-01-04 02:10")
    night.end("pay")
    night.at("2027-01-04 03:00")
    rerun(pay, date(2027, 1, 4), "ana")
    night.end("pay", ending)

    day = day_for(None)

    assert entry(day, "pay")["margin_seconds"] == -600
    assert day.verdict.startswith("0 of 1 done; pay has missed 02:00")
    assert "because" not in day.verdict
    assert day.tone == Tone.BAD
    assert "ended 02:10" in words(admin_client.get("/day/"))


def test_a_count_that_leaves_out_runs_says_so(night, admin_client):
    make_task("pulse", schedules=[{"cron": "* * * * *"}], expected=1)
    make_task("hourly", schedules=[{"cron": "30 * * * *"}], expected=1)
    night.at("2027-01-04 00:00:30")

    page, (table, _errors) = words(admin_client.get("/day/")), command("day")

    for text in (page, table.lower()):
        assert len(re.findall(r"at least \d+ runs", text)) == 1
        assert "24 runs" in text


def test_the_command_tells_that_a_failure_was_set_to_ok(night):
    make_task("load", schedules=AT_ONE)
    night.at("2027-01-04 01:00")
    night.end("load", "error")
    assert "Set to OK." not in command("day")[0]

    command("set_ok", night.last("load").pk, "--note", "Loaded by hand.")

    assert "Set to OK." in command("day")[0]
