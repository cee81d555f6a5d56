"""When a wait for a file is met, and what becomes of it when things change."""

import pytest
from django.db import connection

from tasks.engine import controls
from tasks.models import Execution, Property, Task
from tests.support.definitions import apply, save
from tests.support.factories import make_task
from tests.tasks.engine.waits.file_waits import (
    check_due,
    check_next,
    is_held,
    rows,
    sentence,
    waiter,
)

pytestmark = pytest.mark.usefixtures("clock")


def edit(*waits, **fields):
    save({"name": "load", "command": "true", "waits_for": list(waits), **fields})


def test_it_starts_at_the_moment_when_its_file_has_settled(engine, clock, tmp_path):
    path = tmp_path / "out/a.csv"
    load = waiter(path, settle=5)
    check_due(engine)
    assert sentence(load) == f"Waits for the file {path}, whose folder is not there yet."
    path.parent.mkdir()
    check_next(engine, clock)
    assert sentence(load) == f"Waits for the file {path}."
    path.write_text("half")
    check_next(engine, clock)
    assert sentence(load) == f"Waits for the file {path}, which may still be being written."
    path.write_text("the whole")
    assert [check_next(engine, clock), check_next(engine, clock)] == [3, 3]
    assert not engine.claim()
    assert check_next(engine, clock) == 2
    assert rows() == [0, 0, 1]
    engine.run_all()
    assert Execution.objects.get().status == "ok"
    assert rows() == [0, 0, 0]


def test_a_file_that_goes_and_comes_back_settles_anew(engine, clock, tmp_path):
    load = waiter(tmp_path / "a.csv", settle=5)
    (tmp_path / "a.csv").touch()
    check_due(engine)
    for old, new in ("a.csv", "away"), ("away", "a.csv"):
        (tmp_path / old).rename(tmp_path / new)
        check_next(engine, clock)
    assert is_held(load)


def test_one_settled_match_is_enough_and_a_hidden_file_is_none(engine, clock, tmp_path):
    load = waiter(tmp_path / "*.csv", settle=3)
    (tmp_path / ".upload.csv").touch()
    (tmp_path / "growing.csv").touch()
    check_due(engine)
    for size, is_still_held in (1, True), (2, False):
        (tmp_path / "growing.csv").write_text("x" * size)
        (tmp_path / "whole.csv").open("a").close()
        check_next(engine, clock)
        assert is_held(load) == is_still_held


def test_it_stays_met_through_an_edit_and_a_retry_but_not_for_a_later_waiter(
    engine, clock, tmp_path
):
    path, extract = tmp_path / "a.csv", make_task("extract")
    load = waiter(path)
    edit("extract", {"file": str(path), "settle": 0})
    path.touch()
    check_due(engine)
    path.unlink()
    edit({"file": str(path), "settle": 0}, "extract", command="false", retries=1, retry_delay=0)
    later = waiter(path, "later")
    check_due(engine)
    controls.launch(extract, "tests")
    engine.run_all()
    load.refresh_from_db()
    assert (load.status, load.attempt) == ("error", 2)
    assert is_held(later)


@pytest.mark.parametrize("failing", ["itself", "its dependency", "its second member"])
def test_a_resume_waits_again_only_if_none_of_its_work_was_done(engine, tmp_path, failing):
    path = tmp_path / "a.csv"
    path.touch()
    take, fail = f"rm {path}", make_task("fail", "false")
    work = {
        "itself": {"command": f"{take}; false"},
        "its dependency": {"command": take, "blocking": [fail]},
        "its second member": {"members": [make_task("take", take), fail]},
    }
    load = waiter(path, **work[failing])
    check_due(engine)
    engine.run_all()
    load.refresh_from_db()
    assert is_held(controls.resume(load, "tests")) == (failing == "itself")


def test_after_an_edit_only_the_new_file_counts(engine, clock, tmp_path):
    (tmp_path / "new").mkdir()
    load = waiter(tmp_path / "a.csv")
    edit({"file": f"{tmp_path}/new/a.csv", "settle": 0})
    assert rows() == [1, 1, 1]
    (tmp_path / "a.csv").touch()
    check_due(engine)
    assert is_held(load)
    (tmp_path / "new/a.csv").touch()
    check_next(engine, clock)
    assert not is_held(load)


@pytest.mark.parametrize("waits", [[], ["extract"]])
def test_an_edit_that_takes_the_file_out_ends_its_checks(engine, tmp_path, listings, waits):
    make_task("extract")
    waiter(tmp_path / "a.csv")
    edit(*waits)
    check_due(engine)
    assert (rows(), listings) == ([0, 0, 0], [])


def test_a_stop_ends_the_checks_with_the_last_waiter(engine, tmp_path):
    first, second = (waiter(tmp_path / "a.csv", name) for name in ("first", "second"))
    controls.stop(first, "tests")
    assert rows() == [1, 1, 1]
    controls.stop(second, "tests")
    assert rows() == [0, 0, 0]


def test_what_a_released_worker_ends_or_prunes_leaves_no_rows(engine, clock, tmp_path, listings):
    ended, pruned = (waiter(tmp_path / name, name) for name in ("ended", "pruned"))
    Execution.objects.update(status="skipped", finished_at=ended.created_at)
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM tasks_executionevent")
        cursor.execute("DELETE FROM tasks_execution WHERE id = %s", [pruned.pk])
    check_due(engine)
    assert (rows(), listings) == ([0, 0, 0], [])


@pytest.mark.parametrize("first", ["file", "task"])
def test_any_goes_on_with_the_file_or_the_task(engine, tmp_path, first):
    feed = make_task("feed")
    load = make_task("load", waits_for=[[{"file": f"{tmp_path}/a.csv", "settle": 0}, feed]])
    execution = controls.launch(load, "tests")
    if first == "file":
        (tmp_path / "a.csv").touch()
        check_due(engine)
    else:
        controls.launch(feed, "tests")
        engine.run(*engine.claim())
    assert rows()[:2] == [0, 0]
    assert engine.claim() == [execution]


def test_wait_until_times_out_all_waiters_of_a_file_for_one_cause(engine, clock, tmp_path):
    for name, file, settle in ("a", "one", 0), ("b", "one", 30), ("c", "two", 0):
        waiter(tmp_path / file, name, settle=settle, wait_until_seconds=60)
    clock.advance(seconds=61)
    engine.sweep()
    a, b, c = Execution.objects.order_by("pk")
    assert {(each.status, each.phase) for each in (a, b, c)} == {("timeout", "wait")}
    assert a.coded_detail.cause == b.coded_detail.cause != c.coded_detail.cause
    assert a.coded_detail.cause.startswith("file:")
    assert rows() == [0, 0, 0]


def test_each_date_waits_for_its_own_file_across_midnight(engine, clock, tmp_path):
    path = f"{tmp_path}/${{DUELINE_BUSINESS_DATE:%Y/%m}}/A_${{DUELINE_BUSINESS_DATE:%d}}.csv"
    clock.set("2027-01-31 23:00")
    edit({"file": path, "settle": 0}, schedules=[{"times": "23:50"}])
    for moment in ("2027-01-31 23:50", "2027-02-01 23:50"):
        clock.set(moment)
        engine.plan()
    january, february = Execution.objects.order_by("due_at")
    (tmp_path / "2027/01").mkdir(parents=True)
    (tmp_path / "2027/01/A_31.csv").touch()
    check_due(engine)
    engine.run_all()
    assert Execution.objects.get(status="ok") == january
    assert f"{tmp_path}/2027/02/A_01.csv" in sentence(february)


def test_a_value_is_text_and_never_a_glob(engine, clock, tmp_path):
    region = {"name": "region", "source": "variable"}
    path = f"{tmp_path}/${{region}}/${{region}}_*.csv"
    load = waiter(path, parameters=[region], variables={"region": "[n]*"})
    (tmp_path / "[n]*").mkdir()
    for name, is_still_held in ("north_1.csv", True), ("[n]*_1.csv", False):
        (tmp_path / "[n]*" / name).touch()
        check_next(engine, clock)
        assert is_held(load) == is_still_held


def test_a_date_parameter_counts_the_workdays_of_the_tasks_calendar(engine, tmp_path):
    day = {"name": "day", "type": "date", "value": "business-1wd", "format": "%d.%m."}
    load = {"name": "load", "command": "true", "calendar": "bank", "parameters": [day]}
    apply(
        load | {"waits_for": [{"file": "/in/${day}_${day:%Y}"}]},
        calendars=[{"name": "bank", "dates": ["2027-01-01"]}],
    )
    execution = controls.launch(Task.objects.get(), "tests")
    assert sentence(execution) == "Waits for the file /in/31.12._2026."


def test_it_follows_a_property_that_is_defined_or_changed_meanwhile(
    engine, clock, tmp_path, monkeypatch
):
    monkeypatch.setattr("tasks.engine.watches.awaited_folders._PATHS_REVIEWED", 1)
    (tmp_path / "a.csv").touch()
    names = ("first", "second", "third", "last")
    waiters = [
        waiter("${inbox}/a.csv", name, parameters=[{"name": "inbox"} | _property(name)])
        for name in names
    ]
    assert sentence(waiters[-1]) == (
        "Waits for the file ${inbox}/a.csv, which cannot be checked. "
        "The property last is not defined."
    )
    for value in (tmp_path / "wrong", tmp_path):
        Property.objects.update_or_create(key="last", defaults={"value": str(value)})
        for _turn in range(len(names) + 1):
            clock.advance(minutes=1)
            check_due(engine)
    assert [is_held(each) for each in waiters] == [True, True, True, False]


def _property(key):
    return {"source": "property", "value": key}


@pytest.mark.parametrize(
    ("parameter", "problem"),
    [
        ({"value": ""}, "does not end in a file's name"),
        ({"value": "x" * 5000}, "is too long"),
        ({"source": "output", "value": "extract.name"}, "which a path cannot use"),
    ],
)
def test_a_value_that_makes_no_path_blocks_it(engine, tmp_path, listings, parameter, problem):
    load = waiter(f"{tmp_path}/${{name}}", parameters=[{"name": "name"} | parameter])
    check_due(engine)
    assert "which cannot be checked." in sentence(load)
    assert sentence(load).endswith(f"{problem}.")
    assert not listings


def test_a_secret_in_the_path_is_neither_shown_nor_stored_in_the_clear(engine, clock, tmp_path):
    key = {"name": "key", "type": "secret", "secret": "hunter2/swordfish"}
    load = waiter(f"{tmp_path}/${{key}}*.csv", parameters=[key], settle=60)
    (tmp_path / "hunter2").touch()
    check_due(engine)
    said = [sentence(load)]
    stored = _all_tables()
    (tmp_path / "hunter2").unlink()
    (tmp_path / "hunter2").mkdir()
    (tmp_path / "hunter2/swordfish.csv").touch()
    check_next(engine, clock)
    said.append(sentence(load))
    start = f"Waits for the file {tmp_path}/${{key}}*.csv, which"
    assert said == [
        f"{start} cannot be checked. Cannot list {tmp_path}/********: Not a directory.",
        f"{start} may still be being written.",
    ]
    stored += _all_tables()
    assert "hunter2" not in stored
    assert "swordfish" not in stored
    clock.advance(seconds=60)
    check_due(engine)
    assert not is_held(load)


def _all_tables():
    with connection.cursor() as cursor:
        tables = connection.introspection.table_names(cursor)
        return repr([(cursor.execute(f'SELECT * FROM "{t}"'), cursor.fetchall()) for t in tables])
