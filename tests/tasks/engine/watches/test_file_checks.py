import os

import pytest
from django.db import connection

from tasks.db.lock import holds_lock
from tasks.engine import controls
from tasks.engine.watches import arrivals, file_checks
from tasks.models import Execution, SeenFile, Task, Watch
from tests.support.definitions import apply
from tests.support.engine import Engine
from tests.support.factories import make_task


@pytest.fixture
def watch(engine, clock, tmp_path):
    task = make_task("load", schedules=[{"every": "1m"}], launch="file")
    return Watch.objects.create(task=task, path=str(tmp_path), pattern="*.csv")


@pytest.fixture
def look(engine, clock, watch):
    """Lets time pass, makes the checks that are due, and gives the files launched so far."""

    def look(after=60):
        clock.advance(seconds=after)
        engine.plan()
        for due in file_checks.claim_due(engine.worker, {}):
            file_checks.check(due)
        launched = Execution.objects.exclude(file="").order_by("pk")
        return [row.file.rpartition("/")[2] for row in launched]

    return look


def test_a_growing_file_and_a_renamed_one_launch_once_each(look, tmp_path):
    (tmp_path / "other.csv.part").write_text("half")
    for size in range(4):
        (tmp_path / "data.csv").write_text("x" * size)
        assert look() == []
    (tmp_path / "other.csv.part").rename(tmp_path / "other.csv")
    assert look() == ["data.csv"]
    assert look() == look() == ["data.csv", "other.csv"]


def test_a_file_is_checked_again_after_settling_whatever_the_schedule(look, tmp_path):
    (tmp_path / "data.csv").touch()
    assert (look(0), look(9), look(1)) == ([], [], ["data.csv"])


def test_the_oldest_file_launches_first_and_a_changed_one_again(look, tmp_path):
    for name, modified in [("a.csv", 2000), ("b.csv", 1000)]:
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (modified, modified))
    look()
    assert look() == ["b.csv", "a.csv"]
    os.utime(tmp_path / "b.csv", (3000, 3000))
    look()
    assert look() == ["b.csv", "a.csv", "b.csv"]


def test_existing_files_can_be_ignored(look, tmp_path):
    Watch.objects.update(existing="ignore", settle=0)
    (tmp_path / "old.csv").touch()
    look()
    (tmp_path / "new.csv").touch()
    assert look() == ["new.csv"]


def test_a_failed_check_is_one_error_and_never_an_empty_folder(look, tmp_path):
    Watch.objects.update(settle=0)
    (tmp_path / "data.csv").touch()
    look()
    away = tmp_path.rename(tmp_path.with_name(f"{tmp_path.name}-away"))
    look()
    look()
    away.rename(tmp_path)
    assert look() == ["data.csv"]
    assert "could not be checked" in Execution.objects.get(status="error").detail


def test_files_that_do_not_fit_the_queue_wait_for_room(engine, look, tmp_path, monkeypatch):
    monkeypatch.setattr(arrivals, "QUEUE_LIMIT", 2)
    Watch.objects.update(settle=0)
    for name in "abc":
        (tmp_path / f"{name}.csv").touch()
    assert len(look()) == 2
    engine.finish(*engine.claim())
    assert sorted(look(10)) == ["a.csv", "b.csv", "c.csv"]


def test_two_workers_never_launch_one_file_twice(engine, clock, watch, tmp_path):
    Watch.objects.update(settle=0)
    (tmp_path / "data.csv").touch()
    other = Engine(engine.keeper, "other")
    engine.plan()
    (slow,) = file_checks.claim_due(engine.worker, {})
    assert file_checks.claim_due(other.worker, {}) == []
    clock.advance(minutes=11)
    for due in [*file_checks.claim_due(other.worker, {}), slow]:
        file_checks.check(due)
    assert Execution.objects.count() == 1


@pytest.fixture
def after_comparing(monkeypatch):
    """Has something happen, once, between a check's comparison and its transaction."""

    def arrange(happen):
        compare = arrivals.compare

        def compare_and_dawdle(*arguments):
            monkeypatch.setattr(arrivals, "compare", compare)
            found = compare(*arguments)
            happen()
            return found

        monkeypatch.setattr(arrivals, "compare", compare_and_dawdle)

    return arrange


def test_a_comparison_is_dropped_if_another_worker_has_checked_since(
    engine, clock, look, tmp_path, after_comparing
):
    def take_over():
        clock.advance(minutes=11)
        (due,) = file_checks.claim_due(Engine(engine.keeper, "other").worker, {})
        file_checks.check(due)

    Watch.objects.update(settle=0)
    (tmp_path / "data.csv").touch()
    look()
    (tmp_path / "data.csv").write_text("second version")
    after_comparing(take_over)
    assert look() == look() == ["data.csv", "data.csv"]


def test_a_comparison_is_dropped_if_the_task_was_edited_since(look, tmp_path, after_comparing):
    (tmp_path / "data.csv").touch()
    after_comparing(lambda: Task.objects.update(revision=99))
    look()
    assert not SeenFile.objects.exists()
    look(0)
    assert look() == ["data.csv"]


def test_a_pause_after_the_comparison_holds_the_file_back(watch, look, tmp_path, after_comparing):
    Watch.objects.update(settle=0)
    (tmp_path / "data.csv").touch()
    after_comparing(lambda: controls.pause([watch.task], "", None))
    assert look() == []
    controls.unpause([watch.task])
    assert look() == ["data.csv"]


def test_waiting_for_the_lock_does_not_settle_a_file(clock, look, tmp_path, after_comparing):
    (tmp_path / "data.csv").touch()
    after_comparing(lambda: clock.advance(seconds=20))
    assert (look(), look(0)) == ([], ["data.csv"])


def test_a_settled_file_that_the_pattern_no_longer_takes_stands_in_nobodys_way(
    look, tmp_path, monkeypatch
):
    monkeypatch.setattr(arrivals, "QUEUE_LIMIT", 1)
    for name in ("a.csv", "b.csv", "c.csv"):
        (tmp_path / name).touch()
    look()
    Watch.objects.update(pattern="c.*")
    assert look() == ["c.csv"]


def test_under_the_lock_no_more_files_are_read_than_can_launch(
    look, tmp_path, monkeypatch, calls_under_lock
):
    def count_rows(execute, sql, parameters, many, context):
        if holds_lock() and sql.startswith("SELECT") and "tasks_seenfile" in sql:
            execute(sql, parameters, many, context)
            rows_read.append(len(context["cursor"].fetchall()))
        return execute(sql, parameters, many, context)

    monkeypatch.setattr(arrivals, "QUEUE_LIMIT", 2)
    for number in range(30):
        (tmp_path / f"{number}.csv").touch()
    rows_read, comparisons = [], calls_under_lock(arrivals, "compare")
    with connection.execute_wrapper(count_rows):
        assert [len(look(after)) for after in (0, 10, 10)] == [0, 2, 2]
    assert comparisons == [False] * 3
    assert rows_read == [3, 1]


def test_a_pattern_changed_and_changed_back_launches_nothing_again(look, tmp_path):
    Watch.objects.update(settle=0)
    (tmp_path / "data.csv").touch()
    for pattern in ("*.csv", "*.txt", "*.csv"):
        Watch.objects.update(pattern=pattern)
        assert look() == ["data.csv"]


def test_a_file_is_launched_with_the_overrides_of_the_schedule_that_found_it(
    engine, clock, tmp_path
):
    shift = {"name": "shift", "source": "variable", "value": "day"}
    checks = [{"times": "01:00", "parameters": {"shift": "night"}}, {"times": "09:00"}]
    watch = {"path": str(tmp_path), "settle": 0}
    apply(
        {
            "name": "load",
            "command": "true",
            "parameters": [shift],
            "schedules": checks,
            "watch": watch,
        }
    )
    for hour in ("01", "09"):
        (tmp_path / hour).touch()
        clock.set(f"2027-01-04 {hour}:00")
        engine.plan()
        file_checks.check(*file_checks.claim_due(engine.worker, {}))
        engine.run_all()
    assert [row.parameters["shift"] for row in Execution.objects.order_by("pk")] == ["night", "day"]
