"""The stored ledger: who reads an entry, who may write, and how long one lasts."""

import pytest
from django.utils import timezone

from dueline import Failure
from tasks.engine.controls import pruning
from tasks.models import Execution, LedgerEntry
from tasks.runtime.spec import ClaimedAttempt
from tasks.worker.ledger import StoredLedger
from tests.support.definitions import apply, command


@pytest.fixture
def begin(engine):
    apply({"name": "send", "command": "true", "keep": 1, "overlap": "allow"})

    def begin():
        command("run", "send")
        (row,) = engine.claim()
        return row, StoredLedger(ClaimedAttempt.of(row), engine.worker.pk, bool)

    return begin


@pytest.mark.parametrize(("status", "left"), [("error", {"a/1": {"n": 1}}), ("ok", {})])
def test_only_a_failure_leaves_its_entries_to_others(engine, begin, status, left):
    (first, ledger), (_second, other) = begin(), begin()
    ledger.write({"a/1": {"n": 0}, "a/2": {}, "A/3": {}})
    ledger.write({"a/1": {"n": 1}, "a/2": None})
    assert (ledger.read("a/"), other.read()) == ({"a/1": {"n": 1}}, {})
    engine.finish(first, status)
    assert other.read("a/") == left
    with pytest.raises(Failure, match="given up"):
        ledger.write({"a/4": {}})


@pytest.mark.parametrize(("status", "left"), [("error", ["lasting"]), ("ok", [])])
def test_pruning_spares_the_lasting_entries_of_a_failure(engine, clock, begin, status, left):
    first, ledger = begin()
    ledger.write({"lasting": {}, "other": {}}, lasting=["lasting"])
    engine.finish(first, status)
    engine.finish(begin()[0], status)
    clock.set(timezone.now() + 2 * pruning.GRACE)
    pruning.prune()
    assert not Execution.objects.filter(pk=first.pk).exists()
    assert [each.key for each in LedgerEntry.objects.all()] == list(begin()[1].read()) == left
