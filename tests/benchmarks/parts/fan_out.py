"""A `for_each` on a real worker, from its launch to its end."""

from functools import partial

from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.benchmarks.jobs import Journal

ITEMS, LARGE = 1000, 10_000


def measure(bench):
    bench.take_turns(
        dueline=partial(_run, bench, bench.size(ITEMS)),
        large=partial(_run, bench, bench.size(LARGE)),
    )


def _run(bench, items):
    with Dueline(bench) as dueline:
        journal = Journal(dueline.folder / "timed")
        dueline.call("store_fan_out", journal.job("'$item'").command, items)
        dueline.start()
        began = dueline.launch(0)
        assert journal.wait_for(items), "an item was lost"
        dueline.confirm(items + 1)
        return {"fan-out": dueline.call("last_end") - began}
