from datetime import UTC, date, datetime, timedelta

import pytest
from django.db import connection, transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from calendars.models import Calendar
from calendars.signals import calendar_changed
from tasks.engine import controls
from tasks.engine.controls import backfills, edits
from tasks.engine.queries import why
from tasks.errors import Refused
from tasks.models import Execution, Schedule, Tally
from tasks.timetables import coming
from tests.support.clock import at
from tests.support.factories import make_task

HOURLY = [{"cron": "0 * * * *"}]
DAILY = [{"cron": "0 6 * * *"}]


def history(task):
    return [
        (f"{row.due_at:%d %H:%M}", row.reason or row.status, *[row.skip_count][: bool(row.reason)])
        for row in task.executions.order_by("pk")
    ]


def calendar_with(*days, **fields):
    calendar = Calendar.objects.create(name="office", **fields)
    for day in days:
        calendar.dates.create(date=date(2027, 1, day), name=f"Feast {day}")
    return calendar


@pytest.fixture
def plan_at(engine, clock):
    def plan(*moments, finish=True):
        for moment in moments:
            clock.set(f"2027-01-{moment}")
            engine.plan()
            while finish and (claimed := engine.claim()):
                for execution in claimed:
                    engine.finish(execution)

    return plan


def test_a_due_time_is_launched_once_however_often_it_is_planned(engine, plan_at):
    task = make_task("hourly", schedules=HOURLY)
    plan_at("04 00:59", "04 01:00", "04 01:00", "04 01:00:30")
    assert history(task) == [("04 01:00", "ok")]
    assert engine.plan() == at("2027-01-04 02:00")


@pytest.mark.parametrize(
    ("policy", "moment", "expected"),
    [
        ("skip", "04 03:30", [("04 01:00", "missed", 3)]),
        ("skip", "04 03:00:59", [("04 01:00", "missed", 2), ("04 03:00", "ok")]),
        ("latest", "04 03:30", [("04 01:00", "missed", 2), ("04 03:00", "ok")]),
        ("all", "04 03:00", [("04 01:00", "ok"), ("04 02:00", "ok"), ("04 03:00", "ok")]),
    ],
)
def test_the_missed_policy_decides_after_downtime(plan_at, policy, moment, expected):
    task = make_task("hourly", schedules=HOURLY, missed=policy)
    plan_at(moment)
    assert history(task) == expected


def test_tasks_that_are_due_together_are_queued_oldest_first(plan_at):
    tasks = [make_task(f"load-{number}", schedules=DAILY) for number in range(20, 0, -1)]
    if connection.vendor == "postgresql":
        # The plan that it may choose by itself once it has statistics. It gives a hash's order.
        connection.cursor().execute("SET LOCAL enable_hashjoin=off; SET LOCAL enable_mergejoin=off")
    plan_at("04 06:00")
    assert [row.task for row in Execution.objects.order_by("pk")] == tasks


def test_catching_up_runs_only_the_newest_hundred(plan_at):
    task = make_task("minutely", schedules=[{"cron": "* * * * *"}], missed="all")
    plan_at("04 10:00", finish=False)
    missed, *runs = task.executions.order_by("pk")
    assert (missed.due_at, missed.last_due_at) == (at("2027-01-04 00:01"), at("2027-01-04 08:20"))
    assert [run.due_at for run in runs] == [
        at("2027-01-04 08:21") + timedelta(minutes=n) for n in range(100)
    ]


def test_ten_years_of_seconds_become_one_record(engine, clock):
    task = make_task("secondly", schedules=[{"cron": "* * * * * *"}])
    clock.set("2037-01-04 00:00:00")
    engine.plan()
    missed, run = task.executions.order_by("pk")
    assert (missed.reason, missed.skip_count_is_partial) == ("missed", True)
    assert (missed.last_due_at, run.due_at) == (at("2037-01-03 23:59:59"), at("2037-01-04"))
    assert "skipped (missed)" in why(task, at("2031-05-05 12:34:56"))


def test_a_one_off_runs_once_or_is_recorded_as_missed(plan_at):
    met = make_task("met", schedules=[{"at": "2027-01-04 02:00"}])
    slept = make_task("slept", schedules=[{"at": "2027-01-04 03:00"}])
    plan_at("04 01:00", "04 02:00", "04 05:00", "05 02:00")
    assert (history(met), history(slept)) == ([("04 02:00", "ok")], [("04 03:00", "missed", 1)])


def test_reactivating_counts_from_now(plan_at, clock):
    task = make_task("hourly", schedules=HOURLY)
    clock.set("2027-01-04 00:55")
    controls.set_active([task], False)
    plan_at("04 01:00", "04 01:55")
    controls.set_active([task], True)
    plan_at("04 01:55", "04 02:00")
    assert history(task) == [("04 02:00", "ok")]
    assert "inactive since 2027-01-04 00:55" in why(task, at("2027-01-04 01:00"))


def test_saving_a_task_loses_no_due_time_and_restarts_no_interval(plan_at, clock):
    task = make_task("interval", schedules=[{"every": "1h"}])
    plan_at("04 00:00:30")
    clock.set("2027-01-04 01:00:31")
    edits.tasks_saved([task])
    plan_at("04 01:00:32")
    assert [row.due_at.isoformat()[11:19] for row in task.executions.order_by("pk")] == [
        "00:00:30",
        "01:00:30",
    ]


def test_a_delay_counts_from_the_end_of_the_execution(engine, plan_at, clock):
    task = make_task("poller", schedules=[{"delay": "10m"}])
    plan_at("04 00:00:30", "04 00:30", finish=False)
    (running,) = engine.claim()
    edits.tasks_saved([task])
    assert engine.plan() is None
    engine.finish(running)
    assert engine.plan() == at("2027-01-04 00:40")
    controls.pause([task])
    plan_at("04 00:40")
    assert engine.plan() == at("2027-01-04 00:50")


@pytest.mark.parametrize(
    ("overlap", "expected", "claimable"),
    [
        ("skip", [("04 01:00", "queued"), ("04 02:00", "overlap", 2)], 1),
        ("queue", [(f"04 0{hour}:00", "queued") for hour in (1, 2, 3)], 1),
        ("allow", [(f"04 0{hour}:00", "queued") for hour in (1, 2, 3)], 3),
    ],
)
def test_overlap_decides_while_one_is_live(engine, plan_at, overlap, expected, claimable):
    task = make_task("slow", schedules=HOURLY, overlap=overlap)
    plan_at("04 01:00", "04 02:00", "04 03:00", finish=False)
    assert history(task) == expected
    assert len(engine.claim()) == claimable


def test_a_pause_skips_until_its_end_and_shares_one_record(plan_at):
    task = make_task("hourly", schedules=HOURLY)
    controls.pause([task], "Ledger frozen", until=at("2027-01-04 02:30"))
    plan_at("04 01:00", "04 02:00", "04 03:00")
    assert history(task) == [("04 01:00", "paused", 2), ("04 03:00", "ok")]
    assert "Ledger frozen" in why(task, at("2027-01-04 02:00"))
    assert Tally.objects.get(status="skipped").count == 2


def test_skip_next_skips_one(plan_at):
    task = make_task("hourly", schedules=HOURLY)
    controls.skip_next(task, "operator")
    plan_at("04 01:00", "04 02:00")
    assert history(task) == [("04 01:00", "paused", 1), ("04 02:00", "ok")]


def test_nothing_is_planned_on_standby_and_then_the_missed_policy_applies(plan_at):
    task = make_task("hourly", schedules=HOURLY, missed="latest")
    controls.set_standby(True)
    plan_at("04 01:00", "04 02:10")
    assert "standby" in why(task, at("2027-01-04 01:00"))
    controls.set_standby(False)
    plan_at("04 02:11")
    assert history(task) == [("04 01:00", "missed", 1), ("04 02:00", "ok")]
    assert "was on standby" in why(task, at("2027-01-04 01:00"))


def test_a_holiday_is_skipped_with_its_name(plan_at):
    task = make_task("daily", schedules=DAILY, calendar=calendar_with(5, 6))
    plan_at("04 06:00", "05 06:00", "06 06:00", "07 06:00")
    assert history(task) == [("04 06:00", "ok"), ("05 06:00", "holiday", 2), ("07 06:00", "ok")]
    assert "Feast 6" in why(task, at("2027-01-06 06:00"))


def test_downtime_over_a_holiday_alone_is_no_miss(plan_at):
    task = make_task("minutely", schedules=[{"cron": "* * * * *"}], calendar=calendar_with(4))
    plan_at("04 23:00")
    record = task.executions.get()
    assert (record.reason, record.last_due_at) == ("holiday", at("2027-01-04 23:00"))


def test_a_moved_due_time_runs_once_even_if_its_holiday_is_then_removed(plan_at):
    calendar = calendar_with(6)
    task = make_task(
        "weekly", schedules=[{"cron": "0 6 * * WED"}], calendar=calendar, on_closed_day="previous"
    )
    plan_at("05 06:00", "05 12:00")
    calendar.dates.all().delete()
    calendar_changed.send(Calendar, calendar_ids=[calendar.pk])
    plan_at("05 12:01", "06 06:00")
    assert history(task) == [("05 06:00", "ok")]
    assert "was moved" in why(task, at("2027-01-06 06:00"))


def test_a_new_holiday_takes_effect_at_once(engine, plan_at):
    calendar = calendar_with()
    task = make_task(
        "weekly", schedules=[{"cron": "0 6 * * WED"}], calendar=calendar, on_closed_day="previous"
    )
    calendar.dates.create(date=date(2027, 1, 6))
    calendar_changed.send(Calendar, calendar_ids=[calendar.pk])
    assert engine.plan() == at("2027-01-05 06:00")
    assert history(task) == []


def test_a_broken_schedule_stops_no_other(plan_at):
    broken, sound = make_task("broken", schedules=HOURLY), make_task("sound", schedules=HOURLY)
    broken.schedules.update(rule={"cron": "nonsense", "dialect": "unix"})
    plan_at("04 01:00")
    assert history(sound) == [("04 01:00", "ok")]
    assert Schedule.objects.get(task=broken, next_due_at=None).problem


def test_nothing_repeats_when_the_clock_goes_back_a_little(plan_at):
    task = make_task("hourly", schedules=HOURLY)
    plan_at("04 01:00:30", "04 00:58:30", "04 01:00", "04 02:00")
    assert history(task) == [("04 01:00", "ok"), ("04 02:00", "ok")]


def test_a_clock_that_was_a_year_ahead_is_reported_and_can_be_put_right(engine, plan_at, clock):
    task = make_task("hourly", schedules=HOURLY)
    clock.set("2028-01-04 00:30")
    engine.plan()
    plan_at("04 01:00")
    assert edits.clock_went_back() == at("2028-01-04 00:30")
    assert controls.rewind_schedules() == 1
    plan_at("04 02:00")
    assert history(task)[1:] == [("04 02:00", "ok")]
    assert edits.clock_went_back() is None


def test_a_schedules_overrides_reach_the_run(engine, plan_at):
    variable = {"name": "region", "source": "variable", "value": "north"}
    task = make_task("regional", schedules=HOURLY, parameters=[variable])
    task.schedules.update(parameters={"region": "south"})
    plan_at("04 01:00", finish=False)
    engine.run_all()
    assert task.executions.get().parameters == {"region": "south"}


def test_backfill_queues_past_open_due_times_in_order(engine, clock):
    task = make_task("daily", schedules=DAILY, calendar=calendar_with(2))
    start, end = at("2027-01-01"), at("2027-02-01")
    assert backfills.due_times(task, start, end) == [
        at("2027-01-01 06:00"),
        at("2027-01-03 06:00"),
    ]
    backfills.backfill(task, start, end, "operator")
    assert [row.due_at for row in engine.claim()] == [at("2027-01-01 06:00")]
    with pytest.raises(Refused, match="over 1000"):
        backfills.backfill(task, at("2020-01-01"), end, "operator")
    assert Execution.objects.count() == 2


@pytest.mark.parametrize(
    ("moment", "expected"),
    [
        ("2027-01-04 01:00", "ran as execution"),
        ("2027-01-04 01:20", "the nearest are 2027-01-04 01:00:00 UTC and 2027-01-04 02:00:00 UTC"),
        ("2027-01-04 02:00", "no worker has run since"),
        ("2027-01-04 05:00", "still to come"),
        ("2026-01-04 05:00", "did not exist yet"),
    ],
)
def test_why_explains_any_moment(plan_at, clock, moment, expected):
    task = make_task("hourly", schedules=HOURLY)
    plan_at("04 01:00")
    clock.set("2027-01-04 03:00")
    assert expected in why(task, at(moment))


@settings(max_examples=40)
@given(
    rule=st.sampled_from(
        [
            {"cron": "30 2 * * *"},
            {"cron": "*/20 * * * *"},
            {"cron": "0 9 * * MON,FRI"},
            {"every": "7h", "start": "2027-03-20 01:00"},
            {"times": ["02:30", "18:00"], "weekdays": ["sat", "sun", "mon"]},
            {"times": ["06:30"], "workday": -2, "of": "week"},
        ]
    ),
    zone=st.sampled_from(["UTC", "Europe/Madrid", "Australia/Lord_Howe"]),
    holidays=st.sets(st.integers(0, 15), max_size=6),
    on_closed_day=st.sampled_from(["skip", "next", "previous"]),
    missed=st.sampled_from(["skip", "latest", "all"]),
    pauses=st.lists(st.one_of(st.just(0), st.integers(1, 6000)), min_size=1, max_size=12),
)
def test_a_planner_that_stops_and_starts_accounts_for_each_due_time_once(
    engine, clock, rule, zone, holidays, on_closed_day, missed, pauses
):
    with transaction.atomic():
        clock.set(start := at("2027-03-25 00:00:01"))
        calendar = Calendar.objects.create(name="office")
        for day in holidays:
            calendar.dates.create(date=date(2027, 3, 25) + timedelta(days=day))
        task = make_task(
            "task",
            schedules=[rule],
            time_zone=zone,
            calendar=calendar,
            on_closed_day=on_closed_day,
            missed=missed,
            overlap="allow",
        )
        for minutes in pauses:
            # No pause stands for a worker that is up at the next due time.
            clock.advance(minutes=minutes) if minutes else clock.set(engine.plan())
            engine.plan()
        rows, now = list(task.executions.all()), datetime.now(UTC)
        expected = []
        for due in coming(task, start, closed=True):
            if due.at > now:
                break
            covering = [r for r in rows if r.due_at <= due.at <= (r.last_due_at or r.due_at)]
            assert sum((r.reason == "holiday") != due.runs for r in covering) == 1, due
            expected.append(due.at)
        assert {row.due_at for row in rows} <= set(expected)
        if not any(row.skip_count_is_partial for row in rows):
            assert sum(row.skip_count or 1 for row in rows) == len(expected)
        transaction.set_rollback(True)


def test_a_due_time_that_moves_onto_another_schedules_makes_one_run(plan_at):
    task = make_task(
        "twice",
        schedules=[{"cron": "0 9 * * MON"}, {"cron": "0 9 * * TUE"}],
        calendar=calendar_with(4),
        on_closed_day="next",
        overlap="allow",
    )
    plan_at("04 09:00", "05 09:00")
    assert history(task) == [("04 09:00", "holiday", 1), ("05 09:00", "ok")]
