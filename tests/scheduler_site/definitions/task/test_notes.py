"""What is saved, but with a note."""

from datetime import UTC, datetime

import pytest
import time_machine
import yaml

from scheduler_site import operations
from scheduler_site.definitions.task.notes import RUN_VARIABLES
from tasks.models import Task
from tests.support.definitions import apply, apply_text, member, save

pytestmark = pytest.mark.django_db

REGION = [{"name": "region", "source": "variable"}]
MAIL = {"name": "mail", "type": "smtp", "host": "127.0.0.1", "sender": "dueline@example.com"}


def notes(user=None, **keys):
    work = {} if keys.keys() & {"http", "maintain", "group"} else {"command": "date"}
    return save({"name": "job", **work, **keys}, user).notes


def reading(key):
    return [{"name": "branch", "source": "property", "value": key}]


def test_a_misspelt_property_key_gets_the_nearest_that_the_project_may_use():
    apply(
        properties=[{"key": "books.branch"}, {"key": "boots.brunch"}],
        projects=[{"name": "books", "worker_host": True, "properties": ["books.*"]}],
    )
    assert notes(project="books", parameters=reading("books.branch")) == []
    assert notes(project="books", parameters=reading("books.brunch")) == [
        "There is no property “books.brunch”: the task fails, unless its worker sets one. "
        "Did you mean “books.branch”?"
    ]


def test_a_property_of_the_environment_or_the_same_file_needs_no_note(monkeypatch):
    monkeypatch.setenv("DUELINE_PROPERTY_DB_HOST", "127.0.0.1")
    assert notes(parameters=reading("db.host")) == []
    task = {"name": "job", "command": "date", "parameters": reading("new")}
    assert apply_text(yaml.safe_dump({"tasks": [task], "properties": [{"key": "new"}]}))[1] == ""


@pytest.mark.parametrize(
    "keys",
    [
        {"http": "http://127.0.0.1/${regoin}"},
        {"http": {"url": "http://127.0.0.1/", "headers": {"X-Region": "${regoin}"}}},
        {"http": {"url": "http://127.0.0.1/", "body": '{"a": ${regoin}}'}},
        {"http": {"url": "http://127.0.0.1/", "token": "${regoin}"}},
        {"preconditions": [{"file_exists": "/in/${regoin}.csv"}]},
        {"reports": [{"type": "notify", "url": "json://127.0.0.1/", "title": "${regoin}"}]},
        {"reports": [{"type": "notify", "url": "json://127.0.0.1/", "message": "${regoin}"}]},
    ],
)
def test_an_unknown_placeholder_is_noted(keys):
    (note,) = notes(parameters=REGION, **keys)
    assert note.startswith("“${regoin}” is no parameter")
    assert note.endswith("Did you mean “region”?")
    assert notes(parameters=[{"name": "regoin"}], **keys) == []


def test_what_is_no_placeholder_or_is_known_needs_no_note():
    http = {"url": "http://127.0.0.1/$${a}/${DUELINE_DUE_DATE}", "user": "u", "password": "${b}"}
    report = {"type": "notify", "url": "json://127.0.0.1/", "title": "${taskName} ${status}"}
    assert notes(http=http, reports=[report]) == []
    assert notes(command="echo ${HOME} $PATH") == []


def test_the_known_variables_are_those_that_a_run_gets(engine):
    command = " && ".join(f'test -n "${name}"' for name in RUN_VARIABLES)
    task = save({"name": "job", "command": command}).task
    execution = operations.launch(None, task)
    task.executions.update(file="/in/a")
    engine.run_all()
    execution.refresh_from_db()
    assert execution.status == "ok"


def test_a_note_tells_nothing_of_work_that_the_user_may_not_view():
    notes(http="http://127.0.0.1/${internal}")
    assert notes(member(["edit"], "default"), http={"hidden": True}, description="New") == []


def test_a_renamed_parameter_that_the_command_still_reads_is_noted():
    notes(command='load "$day" "$days"', parameters=[{"name": "day"}, {"name": "da"}])
    assert notes(command='load "$day" "$days"', parameters=[{"name": "date"}]) == [
        "It still reads $day, which is no parameter any more."
    ]


def test_an_attachment_that_cannot_work_is_noted():
    apply(servers=[MAIL], maintains=[{"name": "count", "sql": "select 1"}])
    report = {"type": "email", "server": "mail", "to": "ops@example.com", "attach_result": True}
    on_success = [report | {"when": "ok"}]
    assert notes(maintain="count", reports=on_success) == []
    assert notes(reports=on_success) == []
    assert "keeps none" in notes(reports=on_success, log="status")[0]
    assert "only a success" in notes(maintain="count", reports=[report])[0]
    check = [{"output_contains": ": 0 rows"}]
    assert notes(maintain="count", reports=[report], postconditions=check) == []


def test_a_condition_that_can_never_be_met_is_noted():
    apply({"name": "extract", "command": "date"}, projects=[{"name": "own", "worker_host": True}])
    waits = [{"task_succeeded": "extract"}]
    assert notes(preconditions=waits) == []
    assert "in another project" in notes(preconditions=waits, project="own")[0]
    operations.delete(None, [Task.objects.get(name="extract")])
    assert notes(preconditions=waits) == [
        "There is no task “extract”, so this one is always skipped."
    ]


def test_an_empty_group_is_noted():
    assert notes(group={}) == ["This group has no members, so it runs nothing of its own."]


def test_a_task_that_loses_its_watch_is_told_that_its_checks_become_runs():
    assert notes(watch={"path": "/in"}) == []
    (note,) = notes(schedules=[{"every": "1m"}])
    assert "runs at every due time instead: Every minute" in note


def south(**rule):
    return rule | {"parameters": {"region": "south"}}


@time_machine.travel(datetime(2027, 1, 4, 12, tzinfo=UTC), tick=False)
@pytest.mark.parametrize(
    ("schedules", "first"),
    [
        ([{"times": "06:00"}, south(cron="0 6 * * *")], "2027-01-05 06:00"),
        ([{"cron": "* * * * *"}, south(cron="0 6 31 12 *")], "2027-12-31 06:00"),
        ([{"cron": "0 6 * * MON"}, south(cron="0 6 13 * *")], "2027-09-13 06:00"),
        ([{"every": "1h"}, south(every="1d")], "2027-01-04 12:00"),
    ],
)
def test_two_schedules_at_one_time_with_other_values_are_noted(schedules, first):
    (note,) = notes(parameters=REGION, schedules=schedules)
    assert note.startswith("Schedule 2 is due together with schedule 1")
    assert first in note
    assert notes(parameters=REGION, schedules=schedules, overlap="queue") == []


def test_schedules_that_make_one_run_or_never_meet_need_no_note():
    assert notes(parameters=REGION, schedules=[south(times="06:00"), south(cron="0 * * * *")]) == []
    assert notes(parameters=REGION, schedules=[{"times": "06:00"}, south(times="06:01")]) == []
