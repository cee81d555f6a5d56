from datetime import date

import pytest

from tasks.engine import controls
from tasks.engine.watches import file_checks
from tasks.models import Execution, Watch
from tests.support.factories import make_task


@pytest.fixture
def deliver(engine, clock, tmp_path):
    clock.set("2027-01-04 12:00")
    task = make_task("load", schedules=[{"every": "1m"}], launch="file")
    folder = tmp_path / "20261231"
    folder.mkdir()
    Watch.objects.create(task=task, path=str(folder), settle=0, date_in_name="%Y%m%d")

    def deliver(name):
        (folder / name).touch()
        for _check in range(2):
            clock.advance(minutes=1)
            engine.plan()
            file_checks.check(*file_checks.claim_due(engine.worker, {}))
        return Execution.objects.get(file=folder / name)

    return deliver


@pytest.mark.parametrize(("day", "purpose"), [(1, "repair"), (4, None), (5, None)])
def test_a_file_has_the_date_in_its_name(deliver, day, purpose):
    launched = deliver(f"A_2027010{day}.csv")
    assert (launched.business_date, launched.purpose) == (date(2027, 1, day), purpose)
    assert launched.status == "queued"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("A.csv", "no date"), ("20270101_20270103.csv", "several dates (2027-01-01, 2027-01-03)")],
)
def test_a_name_without_one_date_is_one_error_and_runs_nothing(deliver, engine, name, cause):
    error = deliver(name)
    assert error.detail == f"The name {name} has {cause} like %Y%m%d, so nothing was run."
    assert (error.status, engine.claim()) == ("error", [])
    assert error.task.standings.get().outcome == "failed"


def test_run_again_reads_the_name_by_a_corrected_pattern(deliver):
    error = deliver("A_2027-01-02.csv")
    Watch.objects.update(date_in_name="%Y-%m-%d")
    assert controls.run_again(error, "ana").business_date == date(2027, 1, 2)
