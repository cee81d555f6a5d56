from datetime import date, time, timedelta

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone

from calendars.models import Calendar
from tasks.engine import controls
from tasks.engine.controls import backfills, pruning
from tasks.engine.controls.setting_ok import set_ok
from tasks.models import Deadline, Execution, Standing, SystemSettings, Task
from tasks.outlook.estimates import UNKNOWN, read_estimates
from tasks.outlook.service_levels.month import parse_month, service_levels
from tests.support.clock import at
from tests.support.definitions import save
from tests.support.factories import make_task

JANUARY = date(2027, 1, 1)
NIGHTLY = [{"times": ["01:00"]}]


@pytest.fixture(autouse=True)
def record_began(night):
    set_record_start("2026-12-01")


def set_record_start(moment):
    settings = SystemSettings.load()
    settings.record_began_at = at(moment)
    settings.save()


def level(name, month=JANUARY):
    found = service_levels(Task.objects.filter(name=name), month, timezone.now())
    return found[0] if found else None


def results(name, month=JANUARY):
    found = level(name, month)
    return {each.date.day: each.result for each in found.dates} if found else {}


def nightly(night, day, ends="02:00", status="ok", name="load"):
    night.at(f"2027-01-{day:02} 01:00")
    night.at(f"2027-01-{day:02} {ends}")
    night.end(name, status)
    night.at(f"2027-01-{day:02} 12:00")


def test_a_month_of_met_late_and_failed_dates_outlives_pruning(night, monkeypatch):
    monkeypatch.setattr(pruning, "PAUSE", 0)
    make_task("load", schedules=NIGHTLY, deadline=time(6), keep=1)
    for day, ends in [(4, "04:00"), (5, "04:20"), (6, "05:00"), (7, "06:30")]:
        nightly(night, day, ends)
    nightly(night, 8, status="error")
    night.at("2027-01-09 01:00")
    pruning.prune()
    assert Execution.objects.count() == 3
    assert results("load") == {4: "met", 5: "met", 6: "met", 7: "late", 8: "failed", 9: "open"}
    load = level("load")
    assert (load.due, load.typical_end) == (5, timedelta(hours=4, minutes=40))
    assert (load.typical_margin, load.least_margin, load.trend) == (80 * 60, -30 * 60, -95 * 60)
    night.at("2027-01-09 06:01")
    assert results("load")[9] == "late"


def test_a_repair_is_booked_on_its_date_and_is_late_after_the_deadline(night):
    task = make_task("load", schedules=NIGHTLY, deadline=time(6))
    nightly(night, 4, status="error")
    nightly(night, 5)
    controls.launch(task, "tests", date=date(2027, 1, 4))
    night.end("load")
    assert results("load") == {4: "late", 5: "met"}
    assert level("load").least_margin == -30 * 3600


def test_set_ok_counts_from_when_it_was_given_and_measures_no_duration(night):
    task = make_task("load", schedules=NIGHTLY, deadline=time(6))
    nightly(night, 4, status="error")
    set_ok(night.last("load"), "tests", "Loaded by hand.")
    assert (results("load"), level("load").margins) == ({4: "late"}, [-6 * 3600])
    assert read_estimates([task], timezone.now()).duration(task.pk) == UNKNOWN


def test_running_a_met_date_again_changes_neither_its_result_nor_its_margin(night):
    task = make_task("load", schedules=NIGHTLY, deadline=time(6))
    nightly(night, 4)
    controls.launch(task, "tests", date=date(2027, 1, 4))
    night.end("load")
    assert (results("load"), level("load").margins) == ({4: "met"}, [4 * 3600])


@pytest.mark.parametrize("status", ["ok", "error"])
def test_running_a_late_date_again_does_not_make_it_later(night, status):
    task = make_task("load", schedules=NIGHTLY, deadline=time(6))
    nightly(night, 4, ends="06:30")
    controls.launch(task, "tests", date=date(2027, 1, 4))
    night.end("load", status)
    assert (results("load"), level("load").margins) == ({4: "late"}, [-30 * 60])


def test_a_backfill_of_dates_that_were_never_due_counts_for_nothing(night):
    load = {"name": "load", "command": "true", "schedules": NIGHTLY, "deadline": "06:00"}
    save(load)
    nightly(night, 4)
    save(load | {"active": False})
    night.at("2027-01-05 12:00")
    task = save(load | {"active": True}).task
    launched = backfills.backfill(task, at("2027-01-02"), at("2027-01-05 11:00"), "tests")
    assert results("load") == {4: "met"}
    for _execution in launched:
        night.end("load")
    assert (len(launched), results("load")) == (4, {4: "met"})


def test_when_the_clocks_change_the_margin_is_real_time_and_the_end_is_wall_time(night):
    night.clock.set("2027-03-27 12:00")
    make_task("load", schedules=NIGHTLY, deadline=time(6), time_zone="Europe/Berlin")
    night.at("2027-03-28 01:00+01:00")
    night.at("2027-03-28 01:30+01:00")
    night.end("load")
    night.at("2027-03-28 12:00")
    load = level("load", date(2027, 3, 1))
    assert (load.margins, load.typical_end) == ([3.5 * 3600], timedelta(hours=1, minutes=30))


def test_a_night_belongs_to_its_business_date_and_so_to_that_month(night):
    night.clock.set("2027-01-31 12:00")
    make_task(
        "load", schedules=NIGHTLY, deadline=time(6), day_starts=time(7), time_zone="Asia/Tokyo"
    )
    night.at("2027-02-01 01:00+09:00")
    night.at("2027-02-01 02:30+09:00")
    night.end("load")
    assert (results("load"), results("load", date(2027, 2, 1))) == ({31: "met"}, {})
    assert level("load").typical_end == timedelta(days=1, hours=2, minutes=30)


def test_without_a_deadline_all_of_a_dates_work_must_succeed(night):
    make_task("load", schedules=[{"times": ["01:00", "03:00"]}])
    for day, statuses in [(4, ["ok", "ok"]), (5, ["error", "ok"])]:
        for hour, status in zip(("01", "03"), statuses, strict=True):
            night.at(f"2027-01-0{day} {hour}:00")
            night.end("load", status)
    assert results("load") == {4: "met", 5: "failed"}
    assert (level("load").typical_end, level("load").typical_margin) == (timedelta(hours=3), None)


def test_closed_and_inactive_dates_are_not_due_and_paused_ones_are_failed(night):
    calendar = Calendar.objects.create(name="Bank")
    calendar.dates.create(date="2027-01-04", name="Closed")
    load = {"name": "load", "command": "true", "schedules": NIGHTLY, "calendar": "Bank"}
    save(load)
    night.at("2027-01-04 01:00")
    save(load | {"active": False})
    night.at("2027-01-05 12:00")
    controls.pause([save(load | {"active": True}).task])
    night.at("2027-01-06 01:00")
    assert results("load") == {6: "failed"}


def test_an_early_launch_by_hand_meets_no_deadline(night):
    controls.launch(make_task("load", schedules=NIGHTLY, deadline=time(6)), "tests")
    night.end("load")
    assert results("load") == {}
    nightly(night, 4, status="error")
    assert results("load") == {4: "failed"}


def test_a_manual_task_goes_by_its_latest_launch(night):
    task = make_task("load")
    for status, result in [("error", "failed"), ("ok", "met"), ("error", "failed")]:
        night.clock.advance(minutes=1)
        controls.launch(task, "tests")
        night.end("load", status)
        assert results("load") == {4: result}


def test_what_was_never_launched_stands_as_what_held_it_back(night):
    load = make_task("load", schedules=NIGHTLY)
    publish = make_task("publish", waits_for=[load], start_when_ready=True)
    make_task("announce", waits_for=[publish], start_when_ready=True)
    nightly(night, 4, status="error")
    night.at("2027-01-05 01:00")
    assert results("announce") == {4: "failed", 5: "open"}


def test_dates_that_no_worker_has_planned_are_unknown_until_one_does(night):
    make_task("load", schedules=NIGHTLY, missed="skip")
    night.clock.set("2027-01-05 12:00")
    assert (results("load"), level("load").due) == ({4: "unknown", 5: "unknown"}, 0)
    night.at("2027-01-05 12:00")
    assert results("load") == {4: "failed", 5: "failed"}


def test_dates_from_before_the_record_are_unknown_or_judged_by_their_own_deadline(night):
    load = {"name": "load", "command": "true", "schedules": NIGHTLY}
    save(load)
    nightly(night, 4, "07:00")
    save(load | {"deadline": "06:00"})
    nightly(night, 5, "07:00")
    nightly(night, 6)
    set_record_start("2027-01-06 12:00")
    Deadline.objects.all().delete()
    Standing.objects.filter(date="2027-01-06").delete()
    assert results("load") == {4: "met", 5: "late", 6: "unknown"}


def test_dates_whose_record_has_expired_are_unknown(night):
    night.clock.set("2027-01-30 00:00")
    make_task("load", schedules=NIGHTLY)
    night.clock.advance(days=500)
    assert results("load") == {30: "unknown", 31: "unknown"}


@pytest.mark.parametrize("text", ["", "2026", "2026-13", "2026-11-01", "0000-01"])
def test_a_bad_month_is_refused(text):
    with pytest.raises(ValidationError, match=r"is not a month|Give a year"):
        parse_month(text)
