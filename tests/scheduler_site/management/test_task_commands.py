import json
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from scheduler_site.management import following
from tasks.models import Execution, Task
from tests.support.definitions import apply, command, refusal

pytestmark = pytest.mark.django_db

GREET = {
    "name": "greet",
    "command": 'echo "hello $who"; echo careful >&2',
    "parameters": [{"name": "who", "source": "variable", "value": "world"}],
}
DAILY = {
    "name": "daily",
    "command": "true",
    "time_zone": "Europe/Madrid",
    "schedules": [{"cron": "0 6 * * *"}],
}


@pytest.fixture
def clock():
    with time_machine.travel(datetime(2027, 1, 4, 12, tzinfo=UTC), tick=False) as clock:
        yield clock


@pytest.fixture
def worked_while_waiting(engine, monkeypatch):
    """The test's own thread does a worker's job whenever `--wait` would sleep."""
    monkeypatch.setattr(following, "sleep", lambda seconds: engine.run_all())


def history(*arguments):
    return json.loads(command("history", "--json", *arguments)[0])


def test_run_prints_the_id_and_says_that_no_worker_is_alive():
    apply(GREET)
    stdout, stderr = command("run", "greet")
    assert stdout == f"{Execution.objects.get().pk}\n"
    assert "No worker is alive" in stderr


def test_history_and_log_tell_what_ran(engine):
    apply(GREET)
    number = int(command("run", "greet", "-p", "who=a=b")[0])
    engine.run_all()
    (row,) = history("greet")
    told = {
        key: row[key]
        for key in ("id", "task", "status", "exit_code", "worker", "parent", "parameters")
    }
    assert told == {
        "id": number,
        "task": "greet",
        "status": "ok",
        "exit_code": 0,
        "worker": "tests",
        "parent": None,
        "parameters": {"who": "a=b"},
    }
    assert datetime.fromisoformat(row["finished_at"]) >= datetime.fromisoformat(row["started_at"])
    assert sorted(command("log", number)[0].splitlines()) == ["careful", "hello a=b"]
    assert command("history")[0].splitlines()[1].split()[:3] == [str(number), "greet", "ok"]


def test_history_is_newest_first_and_limited():
    apply(GREET)
    numbers = [int(command("run", "greet")[0]) for _ in range(3)]
    assert [row["id"] for row in history("--limit", 2)] == numbers[:0:-1]


def test_wait_prints_the_output_instead_of_the_id(worked_while_waiting):
    apply(GREET)
    assert sorted(command("run", "greet", "--wait")[0].splitlines()) == ["careful", "hello world"]


def test_wait_prints_every_attempt(worked_while_waiting, tmp_path):
    once = "if [ -e mark ]; then echo second; else touch mark; echo first; exit 1; fi"
    apply(
        {
            "name": "flaky",
            "command": once,
            "directory": str(tmp_path),
            "retries": 1,
            "retry_delay": 0,
        }
    )
    assert command("run", "flaky", "--wait") == ("first\nsecond\n", "Attempt 2:\n")
    assert command("log", Execution.objects.get().pk, "--attempt", 1)[0] == "first\n"


@pytest.mark.parametrize("warns", [True, False])
@pytest.mark.parametrize("blocking", [True, False])
def test_wait_fails_if_a_step_did(worked_while_waiting, warns, blocking):
    parent = {
        "dependencies": [{"task": "bad", "blocking": blocking}],
        "warn_on_dependency_error": warns,
    }
    apply({"name": "bad", "command": "exit 3"}, GREET | parent)
    assert "bad failed" in refusal(command, "run", "greet", "--wait")


def test_wait_fails_on_an_error_and_not_on_a_warning(worked_while_waiting):
    apply(
        {"name": "bad", "command": "exit 3"},
        {"name": "odd", "command": "exit 3", "warning_codes": 3},
    )
    assert "error: Exit code 3" in refusal(command, "run", "bad", "--wait")
    assert "warning" in command("run", "odd", "--wait")[1]


def test_wait_takes_a_success_that_leaves_no_record(worked_while_waiting, engine):
    apply(GREET | {"log": "failures"})
    command("run", "greet", "--wait")
    assert Task.objects.get().state.last_status == "ok"


def test_stop_ends_a_queued_execution_once():
    apply(GREET)
    number = int(command("run", "greet")[0])
    command("stop", number)
    assert history()[0]["status"] == "stopped"
    assert "already ended" in refusal(command, "stop", number)


def test_resume_passes_over_a_step_that_was_done_by_hand(engine):
    apply(
        {"name": "bad", "command": "exit 3"},
        GREET,
        {"name": "night", "group": {"members": ["bad", "greet"]}},
    )
    number = int(command("run", "night")[0])
    engine.run_all()
    resumed = int(command("resume", number, "--done", f"{history('bad')[0]['id']}=fixed")[0])
    engine.run_all()
    assert Execution.objects.get(pk=resumed).status == history("greet")[0]["status"] == "ok"


def test_list_shows_the_state_and_the_next_due_time(clock):
    apply(GREET, DAILY)
    command("pause", "daily", "--reason", "audit", "--until", "2027-01-05 09:00")
    command("deactivate", "greet")
    daily, greet = json.loads(command("list", "--json")[0])
    assert (daily["next_due_at"], daily["pause_reason"]) == ("2027-01-05T06:00:00+01:00", "audit")
    assert (greet["active"], greet["next_due_at"]) == (False, None)
    assert Task.objects.get(name="daily").paused_until == datetime(2027, 1, 5, 8, tzinfo=UTC)
    command("unpause", "daily")
    command("activate", "greet", "daily")
    assert [line.split()[2] for line in command("list")[0].splitlines()] == [
        "STATE",
        "active",
        "active",
    ]


def test_a_skipped_due_time_is_in_the_history_and_why_explains_it(clock, engine):
    apply(DAILY)
    command("skip_next", "daily")
    clock.shift(timedelta(hours=17))
    engine.plan()
    (row,) = history()
    assert (row["status"], row["due_at"], row["skip_count"]) == (
        "skipped",
        "2027-01-05T06:00:00+01:00",
        1,
    )
    assert "skipped" in command("why", "daily", "--at", "2027-01-05 06:00")[0]


def test_backfill_counts_first_and_includes_the_whole_last_day(clock):
    apply(DAILY)
    days = ("--from", "2027-01-01", "--to", "2027-01-03")
    stdout, stderr = command("backfill", "daily", *days, "--dry-run")
    assert (stdout.splitlines()[-1], stderr) == (
        "2027-01-03T06:00:00+01:00",
        "daily: 3 due times.\n",
    )
    assert not Execution.objects.exists()
    printed = command("backfill", "daily", *days)[0].split()
    assert printed == [str(row["id"]) for row in reversed(history())]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "gret"], "Did you mean “greet”?"),
        (["run", "greet", "-p", "other=1"], "not a variable"),
        (["run", "greet", "-p", "who"], "NAME=VALUE"),
        (["run", "\udcff"], "UTF-8"),
        (["log", "7"], "no execution 7"),
        (["log", "9" * 30], "whole number"),
        (["deactivate", "greet", "absent"], "no task"),
        (["skip_next", "daily", "greet"], "no due time"),
        (["pause", "greet", "--until", "2001-01-01"], "future"),
        (["why", "greet", "--at", "soon"], "soon"),
        (["apply", "absent.yaml"], "cannot be read"),
    ],
)
def test_bad_arguments_are_refused_and_change_nothing(arguments, message):
    apply(GREET, DAILY)
    before = list(Task.objects.values())
    assert message in refusal(command, *arguments)
    assert (list(Task.objects.values()), Execution.objects.count()) == (before, 0)


def test_wait_follows_a_real_worker_and_exits_with_its_outcome(site):
    site.apply({"name": "slow", "command": "echo one; sleep 0.5; echo two; exit 3"})
    site.worker()
    done = site.command("run", "slow", "--wait", exit_code=1)
    assert done.stdout == "one\ntwo\n"
    assert "Exit code 3" in done.stderr
    assert "Traceback" not in done.stderr


def test_over_a_thousand_tasks_and_calendars_are_exported_and_in_the_history(engine):
    names = [f"n{number}" for number in range(1001)]
    task = {"command": "true", "schedules": [{"every": "1d"}]}
    tasks = (task | {"name": name, "calendar": name} for name in names)
    apply(*tasks, calendars=[{"name": name} for name in names])
    engine.plan()
    assert len(json.loads(command("history", "--json", "--limit", 2000)[0])) == 1001
    assert command("export")[0].count("calendar: n") == 1001
