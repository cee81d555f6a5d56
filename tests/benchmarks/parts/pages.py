"""The main pages, for an administrator, with few tasks and with many."""

from contextlib import ExitStack
from functools import partial

from tests.benchmarks.contenders.dueline_worker import Dueline

TASKS, LARGE = 1000, 100_000
EXECUTIONS_EACH = 10
PAGES = {
    "Task list": "/tasks/",
    "Dashboard": "/",
    "Task page": "/tasks/{task}/",
    "History": "/history/",
}


def measure(bench):
    with ExitStack() as stack:
        measures = {}
        for contender, tasks in [("dueline", TASKS), ("large", LARGE)]:
            if bench.wants(contender):
                dueline = stack.enter_context(Dueline(bench, bench.size(tasks)))
                dueline.add_history(EXECUTIONS_EACH)
                measures[contender] = partial(_show_all, dueline)
        bench.take_turns(**measures)


def _show_all(dueline):
    return {
        name.lower(): dueline.inside.call("dueline_timings:page", address)
        for name, address in PAGES.items()
    }
