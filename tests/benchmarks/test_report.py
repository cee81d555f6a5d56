from tests.benchmarks.figures import Figures
from tests.benchmarks.jobs import Journal, run
from tests.benchmarks.report import Report
from tests.benchmarks.table import TIMES

MACHINE = {"hardware": "2 cores", "software": "Python", "fsync": 0.0002, "busy": 0}


def rows(series, for_manual=False):
    figures = Figures(machines={"burst": MACHINE}, series=series)
    text = str(Report(figures, for_manual)).replace(TIMES, "x")
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]


def test_a_target_is_judged_by_the_medians():
    table = rows({"burst": {"floor": [1, 2, 9], "dueline": [2.6, 2, 30], "celery": [9, 9, 9]}})
    assert ["Dueline", "2.6 s (2 to 30)", "At most 1.3x the pool", "1.30x, met"] in table
    assert ["Celery", "9 s", "At least 4x Dueline", "3.46x, **missed**"] in table


def test_the_table_for_the_manual_compares_and_has_no_targets():
    table = rows({"burst": {"floor": [2], "dueline": [3]}}, for_manual=True)
    assert table[-2:] == [["Bare thread pool", "2 s", ""], ["Dueline", "3 s", "1.50x the pool"]]


def test_one_run_that_loses_a_task_misses_the_target():
    table = rows({"burst lost": {"dueline": [0, 0, 1]}})
    assert ["Dueline", "0 (0 to 1)", "None in any run", "**missed**"] in table


def test_a_target_is_not_met_without_the_figure_that_it_compares_with():
    table = rows({"launch": {"dueline": [0.004]}})
    assert ["Dueline", "4 ms", "At most 1.2x Celery", "not measured"] in table


def test_a_limit_is_judged_in_the_unit_of_the_figure():
    memory, cpu = {"dueline": [100e6]}, {"dueline": [0.009]}
    table = [row[1:] for row in rows({"idle memory of family": memory, "idle cpu of family": cpu})]
    assert ["100 MB", "Under 100 MB", "**missed**"] in table
    assert ["0.9%", "Under 1%", "met"] in table


def test_figures_measured_later_join_the_saved_ones(tmp_path):
    path = tmp_path / "figures.json"
    Figures(series={"burst": {"floor": [1], "dueline": [5]}}).save(path)
    figures = Figures.load(path)
    figures.record("burst", "dueline", [2])
    assert figures.series == {"burst": {"floor": [1], "dueline": [2]}}


def test_a_job_that_ran_twice_does_not_hide_one_that_never_ran(tmp_path):
    journal = Journal(tmp_path / "the journal")
    for number in (0, 2, 2):
        run(journal.job(number).command)
    assert (len(journal), sorted(journal.starts())) == (3, [0, 2])


def test_one_night_that_was_badly_predicted_misses_the_target():
    table = rows({"prediction error": {"dueline": [0.01, 0.02, 0.11]}})
    assert ["2% (1 to 11)", "At most 10% in each run", "**missed**"] in [row[1:] for row in table]
