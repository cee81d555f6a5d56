"""The path that a met wait for a file gives to the work."""

import os

from tasks.engine import controls
from tasks.runtime.spec import ClaimedAttempt
from tests.support.factories import make_task
from tests.tasks.engine.waits.file_waits import check_due, check_next, waiter


def test_it_is_the_newest_match_that_has_settled(engine, clock, tmp_path):
    for name, modified in [("z.csv", 1), ("new.csv", 2), ("growing.csv", 3)]:
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (modified, modified))
    waiter(tmp_path / "*.csv", settle=1)
    check_due(engine)
    (tmp_path / "growing.csv").write_text("more")
    check_next(engine, clock)
    (claimed,) = engine.claim()
    assert (ClaimedAttempt.of(claimed).file, claimed.file) == (f"{tmp_path}/new.csv", "")


def test_a_task_that_waits_for_two_files_gets_neither(engine, tmp_path):
    for name in "ab":
        (tmp_path / name).touch()
    waits = [{"file": str(tmp_path / name), "settle": 0} for name in "ab"]
    controls.launch(make_task("load", waits_for=waits), "tests")
    check_due(engine)
    assert [ClaimedAttempt.of(each).file for each in engine.claim()] == [""]
