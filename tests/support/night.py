"""A night on the hand-ticked engine, told by the names of its tasks."""

import pytest

from tasks.engine.queries import waits_for
from tasks.models import Execution


class Night:
    def __init__(self, engine, clock):
        self.engine, self.clock = engine, clock

    def at(self, moment):
        """Move the clock, plan and sweep. Returns the names of what is running then."""
        self.clock.set(moment)
        self.engine.plan()
        self.engine.sweep()
        return self.running()

    def running(self):
        """Start all that may start, but run nothing. Groups and fan-outs go on to their steps."""
        while claimed := self.engine.claim():
            for execution in claimed:
                if execution.task.is_group or (execution.task.item_name and execution.item is None):
                    self.engine.run(execution)
        rows = Execution.objects.filter(status="running").order_by("pk")
        return [row.item or row.task.name for row in rows]

    def end(self, name, status="ok", **fields):
        """End the oldest running execution of this task or item. Returns what is running then."""
        self.running()
        rows = Execution.objects.filter(status="running").order_by("pk")
        row = next(row for row in rows if (row.item or row.task.name) == name)
        self.engine.finish(row, status, **fields)
        return self.running()

    def last(self, name):
        return Execution.objects.without_items().filter(task__name=name).latest("pk")

    def ending(self, name):
        last = self.last(name)
        return last.reason or last.status

    def why(self, name, reader=None):
        last = self.last(name)
        return waits_for([last], reader).get(last.pk, last.detail)


@pytest.fixture
def night(engine, clock):
    clock.set("2027-01-04 00:00:30")
    return Night(engine, clock)
