"""Checks of a large watched folder on the worker's own host."""

from functools import partial

from tests.benchmarks.contenders.dueline_worker import Dueline

FILES, LARGE = 5000, 50_000


def measure(bench):
    with Dueline(bench) as dueline:

        def of(count):
            (folder := dueline.folder / str(count)).mkdir()
            for number in range(count):
                (folder / f"{number}.csv").touch()
            return partial(_check_twice, dueline, folder, count)

        bench.take_turns(dueline=of(bench.size(FILES)), large=of(bench.size(LARGE)))


def _check_twice(dueline, folder, count):
    first, following = dueline.inside.call("dueline_timings:two_checks", folder, count)
    return {"first check": first, "next check": following}
