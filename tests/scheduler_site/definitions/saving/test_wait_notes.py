import json
from datetime import date, timedelta

import pytest

from scheduler_site.definitions.saving import due_dates
from tasks.engine.queries import DueDates
from tasks.models import Execution, Task
from tests.support.definitions import apply, apply_text, save

pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("clock")]

BANK = {"name": "bank", "close_weekends": True, "dates": ["2027-03-17"]}


def task(name, at, *awaited, weekdays=None, **keys):
    schedules = [{"times": [at], "weekdays": weekdays}] if at else []
    keys |= {"schedules": schedules, "waits_for": list(awaited), "time_zone": "UTC"}
    return {"name": name, "command": "true", **keys}


def test_the_first_date_on_which_the_awaited_task_is_not_due_is_noted_on_either_side():
    apply(task("extract", "20:00", calendar="bank"), calendars=[BANK])
    load = task("load", "21:00", "extract", weekdays="mon-fri")
    (note,) = save(load).notes
    assert note.startswith("On 2027-03-17, “load” is due and “extract” is not, so it is skipped.")
    assert "On 2027-01-08" in save(task("extract", "20:00", weekdays="mon-thu")).notes[0]
    assert save(load | {"waits_for": [{"task": "extract", "if_not_due": "go"}]}).notes == []
    assert save(load | {"waits_for": [{"any": ["extract", {"file": "/in/a"}]}]}).notes == []


def test_the_note_follows_steps_and_tasks_that_start_when_ready_as_the_engine_does():
    night = task("night", "20:00", calendar="bank", command=None, group={"members": ["step"]})
    ready = task("ready", None, "step", start_when_ready=True)
    apply(night, task("step", None), ready, calendars=[BANK])
    assert "On 2027-03-17" in save(task("load", "21:00", "ready", weekdays="wed")).notes[0]
    pk = Task.objects.get(name="ready").pk
    days = [date(2027, 3, 17) - timedelta(weeks=back) for back in (0, 1)]
    assert [DueDates([pk]).is_due(pk, day) for day in days] == [False, True]


def test_a_task_that_is_due_much_later_is_noted_until_the_day_starts_between_them():
    save(task("extract", "23:00"))
    load = task("load", "01:00", "extract")
    assert "“extract” is due 22h after “load”" in save(load).notes[0]
    assert save(load | {"day_starts": "07:00"}).notes == []


def test_a_big_file_is_compared_only_so_far_and_says_so(monkeypatch):
    monkeypatch.setattr(due_dates, "MAX_COMPARED_SCHEDULES", 1)
    save(task("extract", "20:00"))
    assert save(task("same-dates", "21:00", "extract")).notes == []
    assert "not compared" in save(task("load", "21:00", "extract", weekdays="mon")).notes[0]


def test_a_cron_that_loses_runs_to_a_closed_business_day_is_noted():
    cron = task("load", None, calendar="bank") | {"schedules": [{"cron": "0 2 * * MON-FRI"}]}
    apply(cron, calendars=[BANK])
    notes = apply_text("projects: [{name: default, day_starts: 07:00}]")[1]
    assert "lose runs that now belong to a closed day" in notes
    assert "2027-01-04 02:00" in save(cron | {"retries": 1}).notes[0]
    assert save(task("load", "02:00", calendar="bank", weekdays="mon-fri")).notes == []


def test_a_handler_that_other_steps_follow_is_noted():
    handler = task("mend", None, {"task": "a", "ends": "failure"})
    apply(task("a", None), handler, task("b", None))
    group = {"name": "g", "group": {"members": ["a", "mend", "b"], "continue_on_error": True}}
    assert "“mend” handles a failure" in save(group).notes[0]
    assert save(group | {"group": {"members": ["a", "b", "mend"]}}).notes == []


def test_a_dry_run_says_how_many_executions_a_new_start_of_the_day_redates(engine, clock):
    save(task("load", "02:00"))
    clock.set("2027-01-04 02:00")
    engine.plan()
    engine.run_all()
    project = "projects: [{name: default, day_starts: 07:00}]"
    own = json.dumps({"tasks": [task("load", "02:00", day_starts="07:00")]})
    for text in (project, own):
        assert "gives 1 stored execution another business date" in apply_text(text, "--dry-run")[1]
    assert Execution.objects.get().date == date(2027, 1, 4)
    apply_text(project)
    assert Execution.objects.get().date == date(2027, 1, 3)
    save(task("load", "02:00", day_starts="00:00"))
    assert Execution.objects.get().date == date(2027, 1, 4)


def test_a_pattern_that_matches_no_server_is_noted():
    web = {"name": "web-1", "type": "ssh", "host": "web.example.com", "user": "me", "password": "x"}
    apply(servers=[web])
    assert save(task("a", None, for_each={"servers": "web-*"})).notes == []
    assert "matches no" in save(task("a", None, for_each={"servers": "db-*"})).notes[0]


def test_crons_that_differ_in_their_hour_are_due_on_other_dates_once_the_day_starts_later():
    def cron(name, hour, *awaited):
        schedules = [{"cron": f"0 {hour} * * MON-FRI"}]
        return task(name, None, *awaited, day_starts="07:00") | {"schedules": schedules}

    save(cron("extract", 22))
    assert save(cron("report", 23, "extract")).notes == []
    assert "On 2027-01-03, “load” is due" in save(cron("load", 2, "extract")).notes[0]
