"""Nights that go wrong, for tests of attention, deadlines and reports."""

from tasks.models import Attention

NIGHTLY = [{"cron": "0 2 * * *"}]
HOURLY = [{"cron": "0 * * * *"}]


def end(engine, status="ok", **fields):
    """End all that can be claimed now. Returns the last execution."""
    ended = [engine.finish(execution, status, **fields) for execution in engine.claim()]
    return ended[-1] if ended else None


def due(engine, clock, moment, status="ok", **fields):
    """Go to the moment, and end what is due then."""
    clock.set(moment)
    engine.plan()
    engine.sweep()
    return end(engine, status, **fields)


def rows():
    stored = Attention.objects.values_list("task__name", "date", "kind")
    return sorted((name, f"{day:%m-%d}" if day else "", kind) for name, day, kind in stored)
