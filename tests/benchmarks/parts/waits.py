"""What waiting costs: the start after the last need has ended, and a worker with many waiters."""

from functools import partial

from tests.benchmarks.contenders.dueline_worker import Dueline
from tests.benchmarks.jobs import Journal
from tests.benchmarks.parts.idle import at_rest

LINKS = 200
WAITERS = 10_000


def measure(bench):
    links, waiters = bench.size(LINKS), bench.size(WAITERS)
    bench.take_turns(
        dueline=lambda: (
            _chain(bench, links, "as a step", "store_chains")
            | _chain(bench, links, "as a waiter", "store_waiting_chain")
            | _chain(bench, links, "as a waiting step", "store_graph")
        )
    )
    bench.take_turns(dueline=partial(_idle, bench, waiters))


def _chain(bench, links, name, store):
    with Dueline(bench) as dueline:
        journal = Journal(dueline.folder / "timed")
        dueline.call(store, [[journal.job(link) for link in range(links)]])
        dueline.start()
        dueline.launch(0)
        assert journal.wait_for(links), "a link was lost"
        dueline.confirm(links)
        starts = journal.starts()
    return {name: (starts[links - 1] - starts[0]) / (links - 1)}


def _idle(bench, waiters):
    """The same tasks, before and after they are launched."""
    with Dueline(bench) as dueline:
        dueline.call("store_waiters", waiters)
        dueline.start()
        without = at_rest(dueline)["idle cpu"]
        assert dueline.call("launch_waiters") == waiters
        return {"added by waiters": at_rest(dueline)["idle cpu"] - without}
