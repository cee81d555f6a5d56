from datetime import date, time, timedelta
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone

from tasks import migrations
from tasks.engine import controls
from tasks.engine.controls import pruning
from tasks.models import Execution, Standing, Task, TaskState
from tasks.outlook.estimates import UNKNOWN, Basis, read_estimates
from tests.support.clock import at
from tests.support.factories import make_task
from tests.tasks.engine.waits.file_waits import check_due


def estimates():
    return read_estimates(Task.objects.all(), timezone.now())


def work(night, name, seconds, status="ok"):
    night.running()
    night.clock.advance(seconds=seconds)
    night.end(name, status, may_retry=True)


def run(night, task, *lengths, status="ok"):
    for seconds in lengths:
        controls.launch(task, "tests")
        work(night, task.name, seconds, status)


def test_expected_counts_until_there_are_three_successes(night):
    task = make_task("load", expected=1200)
    run(night, task, 10, 500)
    run(night, task, 7, status="error")
    assert estimates().duration(task.pk) == (1200, Basis.EXPECTED)
    run(night, task, 30, status="warning")
    assert estimates().duration(task.pk) == (30, Basis.HISTORY)
    assert not estimates().duration(task.pk).is_guess


def test_without_expected_a_short_history_is_a_guess(night):
    task = make_task("load")
    assert estimates().duration(task.pk) == UNKNOWN
    run(night, task, 10, 20)
    assert estimates().duration(task.pk) == (15, Basis.FEW)
    assert estimates().duration(task.pk).is_guess


def test_it_follows_recent_successes_and_outlives_their_pruning(night, monkeypatch):
    monkeypatch.setattr(pruning, "PAUSE", 0)
    task = make_task("load", log="failures")
    run(night, task, *[10] * 8, *[100] * 6)
    night.clock.advance(minutes=1)
    pruning.prune()
    assert not Execution.objects.exists()
    assert estimates().duration(task.pk) == (100, Basis.HISTORY)


def test_own_work_leaves_out_retries_and_dependencies(night):
    after = make_task("after")
    task = make_task("load", retries=1, retry_delay=0, blocking=[after])
    controls.launch(task, "tests")
    work(night, "load", 500, "error")
    work(night, "load", 20)
    work(night, "after", 300, "error")
    controls.resume(night.last("load"), "tests")
    night.engine.run(*night.engine.claim())
    work(night, "after", 40)
    assert night.ending("load") == "ok"
    assert estimates().duration(task.pk) == (20, Basis.FEW)
    assert estimates().duration(after.pk) == (40, Basis.FEW)


def test_a_fan_out_is_measured_by_its_items(night):
    task = make_task("load", for_each={"values": ["a", "b", "c"], "at_once": 1})
    controls.launch(task, "tests")
    for item, seconds in zip("abc", (10, 20, 90), strict=True):
        work(night, item, seconds)
    assert estimates().duration(task.pk).seconds == 20
    assert estimates().item_counts == {task.pk: 3}


def file_came(task, moment, purpose=""):
    moment = at(moment)
    Standing.objects.create(
        task=task,
        date=task.business_days.date_of(moment),
        key=str(moment),
        due_at=moment,
        finished_at=moment,
        execution_id=1,
        purpose=purpose,
        variant="file",
        outcome="succeeded",
        status="ok",
    )


def test_a_watch_is_expected_at_its_usual_times_on_its_usual_weekdays(db, clock):
    task = make_task("feed", launch="file", day_starts=time(7))
    assert estimates().arrivals(task, date(2027, 1, 4)) is None
    for day, first in [(5, "02:00"), (6, "02:10"), (7, "04:00")]:
        file_came(task, f"2027-01-0{day} {first}")
        file_came(task, f"2027-01-0{day} 05:00")
    file_came(task, "2027-01-08 06:00", purpose="repair")
    clock.set("2027-01-11 08:00")
    monday, known = date(2027, 1, 11), estimates()
    assert known.arrivals(task, monday) == [at("2027-01-12 02:10"), at("2027-01-12 05:00")]
    usual = [known.usually_arrives(task, monday + timedelta(days=n), monday) for n in range(7)]
    assert usual == [True] * 3 + [False] * 4


@pytest.mark.parametrize(
    ("rule", "waits", "due_at", "ready_at"),
    [
        ({"times": ["01:00"]}, [("04 01", 50), ("05 01", 90), ("06 01", 55)], "07 01", "07 01:55"),
        ({"cron": "0 * * * *"}, [("04 01", 9), ("04 02", 10), ("04 03", 30)], "04 15", "04 15:10"),
    ],
)
def test_an_awaited_file_is_expected_when_it_usually_comes(
    night, tmp_path, rule, waits, due_at, ready_at
):
    file = tmp_path / "rates.csv"
    entries = [{"file": str(file), "settle": 0}, {"file": str(tmp_path / "other"), "settle": 0}]
    task = make_task("load", schedules=[rule], waits_for=[entries])
    for hour, minutes in waits:
        night.at(f"2027-01-{hour}:00")
        night.clock.advance(minutes=minutes)
        file.touch()
        check_due(night.engine)
        night.end("load")
        file.unlink()
    # A launch by hand finds the file whenever it is made.
    file.touch()
    night.clock.advance(minutes=20)
    controls.launch(task, "tests")
    check_due(night.engine)
    due_at = at(f"2027-01-{due_at}:00")
    found = [
        estimates().file_ready_at(task, wait, due_at.date(), due_at) for wait in task.waits.all()
    ]
    assert found == [at(f"2027-01-{ready_at}"), None]


def test_a_file_that_was_there_before_its_step_is_not_taken_to_come_that_late(night, tmp_path):
    (file := tmp_path / "rates.csv").touch()
    load = make_task("load", waits_for=[{"file": str(file), "settle": 0}])
    make_task("night", members=[make_task("extract"), load], schedules=[{"times": ["01:00"]}])
    night.at("2027-01-04 01:00")
    work(night, "extract", 3600)
    check_due(night.engine)
    due_at = at("2027-01-05 01:00")
    assert estimates().file_ready_at(load, load.waits.get(), due_at.date(), due_at) == due_at


def test_the_upgrade_takes_its_durations_from_stored_successes(night):
    task = make_task("load")
    run(night, task, 10, 20, 90)
    run(night, task, 500, status="error")
    TaskState.objects.update(samples=None)
    (path,) = Path(migrations.__file__).parent.glob("*_expected_durations_and_tags.py")
    migration = import_module(f"tasks.migrations.{path.stem}")
    migration.sample_stored_successes(apps, SimpleNamespace(connection=connection))
    assert estimates().duration(task.pk) == (20, Basis.HISTORY)


def test_all_tasks_take_two_queries(db, django_assert_num_queries):
    tasks = [make_task(f"task-{n}", launch="file" if n % 2 else "manual") for n in range(6)]
    with django_assert_num_queries(2):
        read_estimates(tasks, timezone.now())
