"""What people have decided, as the manual says that it stands."""

from collections import defaultdict


class Decisions:
    def __init__(self):
        #: By name, and then by date or None for all dates: whether it is held.
        self._holds = defaultdict(dict)
        #: By name and date: the runs that had started when it was skipped, and so go on.
        self.skips = {}
        self.forced = set()
        #: By run: the revision of its task that was approved, and the outputs that it would read.
        self.approved = {}
        self.rejected = set()
        #: The outputs of each run that was set to OK.
        self.set_ok = {}
        #: The names and dates whose failures someone has taken off the dashboard.
        self.acknowledged = set()

    def hold(self, name, day, live_runs):
        if day is None:
            self._holds[name] = {each: True for each, held in self._holds[name].items() if held}
        self._holds[name][day] = True
        self.forced -= {r for r in live_runs if r.row.name == name and day in (None, r.date)}

    def release(self, name, day):
        if day is None:
            self._holds[name].clear()
        else:
            self._holds[name][day] = False

    def holds(self):
        return [(name, day) for name, its in self._holds.items() for day in its if its[day]]

    def is_held(self, run):
        holds = self._holds[run.row.name]
        return holds.get(run.date, holds.get(None, False)) and run not in self.forced

    def is_skipped(self, run):
        return run not in self.skips.get((run.row.name, run.date), [run])
