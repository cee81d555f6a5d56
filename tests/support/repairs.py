"""For nights in which workflows are resumed."""

from collections import Counter

import pytest

from tasks.models import Execution


def finish(night):
    """Let all succeed. Returns how often each task or item has done its own work in all."""
    while running := night.running():
        night.end(running[0])
    rows = Execution.objects.filter(attempt__gt=0).exclude(task__type="group")
    return Counter(row.item or row.task.name for row in rows if "own" not in row.resume_plan)


@pytest.fixture
def carried_work_runs_at_once(night, monkeypatch):
    """An execution whose own work is done already only hands on, as it does under a worker."""
    running = night.running

    def run_carried():
        running()
        rows = Execution.objects.filter(status="running", resume_plan__has_key="own")
        if row := rows.first():
            night.engine.run(row)
            return run_carried()
        return running()

    monkeypatch.setattr(night, "running", run_carried)
