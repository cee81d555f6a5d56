"""The stored ledger: who reads an entry, who may write, and how long one lasts."""

from contextlib import suppress

import pytest
from django.utils import timezone

from dueline import Context, Failure
from servers.files.local import LocalFiles
from tasks.engine.controls import pruning
from tasks.models import Execution, LedgerEntry
from tasks.runtime.spec import ClaimedAttempt
from tasks.worker.ledger import StoredLedger
from tests.support.definitions import apply, command
from tests.tasks.actions.transfer.conftest import transfer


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


def test_a_key_is_claimed_by_one_running_attempt_at_a_time(engine, begin):
    (first, ledger), (_second, other) = begin(), begin()
    assert [each.claim("a") for each in (ledger, other, ledger)] == [True, False, True]
    assert other.claim("b")
    engine.finish(first, "error")
    assert other.claim("a")
    with pytest.raises(Failure, match="given up"):
        ledger.claim("c")


def test_a_second_run_does_not_send_what_the_first_has_yet_to_delete(
    transactional_db, begin, end, monkeypatch
):
    source, target = end("local", "out"), end("local", "in")
    source.put(a=b"1")
    first, second = (Context(ledger=begin()[1]) for _ in range(2))
    second.interrupted = lambda: b"Waits for another run" in second.output.data("stdout")
    remove = LocalFiles.remove

    def run_the_second_and_remove(store, path):
        monkeypatch.setattr(LocalFiles, "remove", remove)
        # The partner takes what has arrived.
        (target.folder / "a").unlink()
        with suppress(Failure):
            transfer(source, target, second, after="delete")
        remove(store, path)

    monkeypatch.setattr(LocalFiles, "remove", run_the_second_and_remove)
    transfer(source, target, first, after="delete")
    assert (source.files, target.files) == ({}, {})
