import re
from datetime import UTC, datetime

import pytest
import time_machine

from calendars.models import Calendar
from scheduler_site.definitions.save import save_task
from tasks.engine.controls import backfills
from tasks.models import Project, Task
from tests.scheduler_site.admin.wizard.form import WizardForm, words
from tests.support.clock import at

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _a_monday_in_march():
    with time_machine.travel(datetime(2027, 3, 22, 12, tzinfo=UTC), tick=False):
        yield


@pytest.fixture
def calendar():
    Calendar.objects.create(name="Office").dates.create(date="2027-03-24", name="Stocktaking")


def scheduled(client, **picked):
    return WizardForm.blank(client).fill(launch="scheduled").fill("schedules-first", **picked)


def stored(client, *schedules):
    definition = {"name": "job", "command": "date", "schedules": list(schedules)}
    return WizardForm(client, save_task(definition, None).task)


def lines(form, section):
    found = re.search(f'id="{section}".*?</section>', form.part("preview"), re.S)
    return [words(line) for line in re.findall("<li>(.*?)</li>", found[0], re.S)] if found else []


def test_a_schedule_is_told_in_a_sentence_with_its_next_ten_times(admin_client):
    form = scheduled(admin_client, times__first__time="06:30")
    assert "At 06:30 every day." in form.text_of("preview")
    times = lines(form, "coming")
    assert times[0] == "Tue 23 Mar, 06:30 UTC in 18 h"
    assert times[9:] == ["Thu 1 Apr, 06:30 UTC"]


def test_several_schedules_share_one_list_without_repeats(admin_client):
    form = scheduled(admin_client, kind="cron", cron="0 6,18 * * *")
    form.add("schedules", kind="cron", cron="0 6,7 * * *")
    hours = [re.search(r"\d\d:\d\d", line)[0] for line in lines(form, "coming")]
    assert hours[:4] == ["18:00", "06:00", "07:00", "18:00"]


def test_a_holiday_is_struck_out_and_a_moved_run_says_so(admin_client, calendar):
    form = scheduled(admin_client, kind="cron", cron="0 6 * * WED")
    form.fill(calendar="Office", on_closed_day="next")
    assert "<s><time>Wed 24 Mar, 06:00 UTC</time></s>" in form.part("preview")
    assert lines(form, "coming")[:2] == [
        "Wed 24 Mar, 06:00 UTC Stocktaking",
        "Thu 25 Mar, 06:00 UTC Moved from Wed 24 Mar, 06:00 UTC",
    ]


def test_a_clock_change_is_flagged(admin_client):
    form = scheduled(admin_client, times__first__time="02:30").fill(time_zone="Europe/Madrid")
    flagged = [line for line in lines(form, "coming") if "Clocks" in line]
    assert flagged == ["Sun 28 Mar, 03:00 CEST Clocks have gone forward"]


@pytest.mark.parametrize(
    ("picked", "said"),
    [
        ({}, "They show here as you fill in a schedule."),
        ({"kind": "cron", "cron": "0 0 30 2 *"}, "never fires"),
        ({"kind": "every", "every": "x"}, "is not a duration"),
        ({"kind": "at", "at": "2020-01-01", "at_time": "06:00"}, "has passed"),
    ],
)
def test_a_schedule_without_coming_times_says_why(admin_client, picked, said):
    form = scheduled(admin_client, **picked)
    assert said in form.text_of("preview")
    assert lines(form, "coming") == []


def test_an_unknown_zone_is_named(admin_client):
    form = scheduled(admin_client, times__first__time="06:30").fill(time_zone="Madrid")
    assert "Use a name such as Europe/Madrid" in form.text_of("preview")


def test_an_untouched_interval_keeps_its_rhythm(admin_client):
    form = stored(admin_client, {"every": "1h"})
    with time_machine.travel(datetime(2027, 3, 22, 12, 20, tzinfo=UTC), tick=False):
        assert lines(form, "coming")[0].startswith("Mon 22 Mar, 13:00")
        assert "Saving changes no run until" in form.text_of("preview")


def test_an_edit_shows_the_runs_that_it_moves_adds_and_removes(admin_client):
    form = stored(admin_client, {"times": ["06:30"], "weekdays": ["tue", "wed"]})
    form.fill("schedules-0", times__0__time="07:00", weekdays=["tue", "thu"])
    assert lines(form, "effect")[:3] == [
        "Moved Tue 23 Mar, 06:30 UTC Tue 23 Mar, 07:00 UTC",
        "Removed Wed 24 Mar, 06:30 UTC",
        "Added Thu 25 Mar, 07:00 UTC",
    ]
    assert "More changes follow." in form.text_of("preview")


@pytest.mark.parametrize("hour", [0, 12, 23])
def test_halving_a_frequent_schedule_moves_no_run_at_any_time_of_day(admin_client, hour):
    form = stored(admin_client, {"cron": "* * * * *"})
    with time_machine.travel(datetime(2027, 3, 23, hour, 0, 40, tzinfo=UTC), tick=False):
        form.fill("schedules-0", cron="30 */2 * * * *")
        assert lines(form, "effect")[:3] == [
            f"Removed Tue 23 Mar, {hour:02}:01 UTC",
            f"Removed Tue 23 Mar, {hour:02}:02 UTC",
            f"Added Tue 23 Mar, {hour:02}:02:30 UTC",
        ]


def test_a_calendar_shows_only_the_run_that_it_moves(admin_client, calendar):
    form = stored(admin_client, {"cron": "0 6 * * WED"})
    form.fill(calendar="Office", on_closed_day="previous")
    assert lines(form, "effect") == ["Moved Wed 24 Mar, 06:00 UTC Tue 23 Mar, 06:00 UTC"]
    form.fill(on_closed_day="skip")
    assert lines(form, "effect") == ["Removed Wed 24 Mar, 06:00 UTC"]


def test_making_a_task_manual_removes_its_runs(admin_client):
    form = stored(admin_client, {"at": "2027-04-01 06:00"}).fill(launch="manual")
    assert lines(form, "effect") == ["Removed Thu 1 Apr, 06:00 UTC"]


def test_when_a_holiday_takes_all_ten_times_the_first_run_is_named(admin_client, calendar):
    form = scheduled(admin_client, kind="cron", cron="* * * * WED,THU")
    assert "on an open day" not in form.text_of("preview")
    form.fill(calendar="Office")
    assert "The first on an open day is Thu 25 Mar, 00:00 UTC." in form.text_of("preview")


def test_the_picker_says_whether_a_calendar_closes_weekends(admin_client, calendar):
    Calendar.objects.create(name="Bank", close_weekends=True)
    offered = admin_client.get("/tasks/add/").text
    assert "Bank (weekends closed)" in offered
    assert "Office (weekends open)" in offered


def watching(client):
    definition = {"name": "job", "command": "date", "watch": {"path": "/in"}}
    return WizardForm(client, save_task(definition, None).task)


def test_a_file_task_that_is_made_a_scheduled_one_gains_a_run_at_every_check(admin_client):
    form = watching(admin_client)
    assert "does not change when the folder is checked" in form.text_of("preview")
    text = form.fill(launch="scheduled").text_of("preview")
    assert "runs at every one of these times" in text
    assert "changes no" not in text
    assert lines(form, "effect")[1] == "Added Mon 22 Mar, 12:01 UTC"
    assert "no file will launch it" in form.fill(launch="manual").text_of("preview")
    assert lines(form, "effect") == []


def test_a_scheduled_task_that_is_made_a_file_task_loses_its_runs(admin_client):
    form = stored(admin_client, {"times": ["06:30"]}).fill(launch="file")
    assert lines(form, "effect")[0] == "Removed Tue 23 Mar, 06:30 UTC"


def test_a_schedule_that_will_be_skipped_for_another_is_flagged(admin_client):
    form = scheduled(admin_client, kind="cron", cron="0 6 * * *")
    form.add("parameters", name="region", source="variable")
    second = form.add("schedules", kind="cron", cron="0 6 * * MON")
    assert "skipped for overlap" not in form.text_of("preview")
    form.add(f"{second}-sets", "region", value="south")
    assert "skipped for overlap" in form.text_of("preview")
    assert "skipped for overlap" not in form.fill(overlap="queue").text_of("preview")


def test_an_end_that_is_added_to_an_interval_changes_no_run_before_it(admin_client, engine):
    form = stored(admin_client, {"every": "1d"})
    engine.plan()
    with time_machine.travel(datetime(2027, 3, 22, 18, tzinfo=UTC), tick=False):
        form.fill("schedules-0", end="2027-03-24")
        assert lines(form, "effect")[0] == "Removed Thu 25 Mar, 12:00 UTC"


def test_each_time_has_its_business_date_if_the_day_starts_later(admin_client):
    Project.objects.update(day_starts="07:00")
    form = scheduled(admin_client, times__first__time="02:00", days="weekdays")
    assert lines(form, "coming")[4:6] == [
        "Sat 27 Mar, 02:00 UTC Business date: Fri 26 Mar",
        "Tue 30 Mar, 02:00 UTC Business date: Mon 29 Mar",
    ]
    assert lines(form.fill(day_starts="00:00"), "coming")[4] == "Mon 29 Mar, 02:00 UTC"
    assert not lines(form.fill(day_starts="late"), "coming")


def test_a_cron_that_loses_a_run_to_the_closed_day_before_is_flagged(admin_client, calendar):
    form = scheduled(admin_client, kind="cron", cron="0 2 * * *").fill(calendar="Office")
    assert "closed day before" not in form.text_of("preview")
    form.fill(day_starts="07:00")
    assert "Thu 25 Mar, 02:00 UTC belongs to the closed day before" in form.text_of("preview")


@pytest.mark.parametrize("change", [{"day_starts": "07:00"}, {"time_zone": "America/Chicago"}])
def test_another_business_day_counts_the_executions_that_it_redates(admin_client, change):
    form = stored(admin_client, {"every": "24h", "start": "2027-03-01T02:00:00+00:00"})
    task = Task.objects.get()
    backfills.backfill(task, at("2027-03-18 00:00"), at("2027-03-19 12:00"), "admin")
    assert not lines(form, "redating")
    assert lines(form.fill(**change), "redating")[2].startswith("2 stored executions get another")
    assert "will be for Mon 22 Mar, instead of Tue 23 Mar" in lines(form, "redating")[1]
    assert sorted(each.business_date.day for each in task.executions.all()) == [18, 19]
    form.save()
    assert sorted(each.business_date.day for each in task.executions.all()) == [17, 18]


def test_a_move_to_a_project_with_another_day_is_told_beside_the_project(admin_client):
    Project.objects.create(name="ledger", day_starts="07:00")
    form = stored(admin_client, {"times": ["02:00"], "weekdays": ["mon"]}).fill(project="ledger")
    assert "In that project its business day starts at 07:00" in form.text_of("preview")
    assert lines(form, "effect")[:2] == [
        "Added Tue 23 Mar, 02:00 UTC",
        "Removed Mon 29 Mar, 02:00 UTC",
    ]
