import csv
import json

import pytest

from scheduler_site.management import following
from tests.support.definitions import apply, command, refusal

pytestmark = pytest.mark.django_db

EXTRACT = {
    "name": "extract",
    "command": 'echo "day=$DUELINE_BUSINESS_DATE" >> "$DUELINE_OUTPUT"',
    "outputs": ["day"],
    "day_starts": "07:00",
    "schedules": [{"times": ["01:00"]}],
}
LOAD = {"name": "load", "command": "true", "day_starts": "07:00", "waits_for": ["extract"]}


def history(*arguments):
    return json.loads(command("history", "--json", *arguments)[0])


def test_run_takes_a_date_and_the_history_shows_it_in_every_format(clock, engine):
    apply(EXTRACT)
    command("run", "extract", "--date", "2026-12-30")
    command("backfill", "extract", "--from", "2027-01-01", "--to", "2027-01-01")
    engine.run_all()

    (row,) = history("--date", "2026-12-30")
    assert (row["due_at"], row["outputs"]) == ("2026-12-31T01:00:00+00:00", {"day": "2026-12-30"})
    (line,) = csv.DictReader(command("history", "--csv", "--date", "2026-12-30")[0].splitlines())
    assert (list(line), json.loads(line["outputs"])) == (list(row), row["outputs"])
    assert "2027-01-01 (backfill)" in command("history")[0]
    assert "“2027-02-30” is not a date" in refusal(command, "run", "extract", "--date=2027-02-30")


def test_items_are_listed_only_by_their_parent(engine):
    apply({"name": "deploy", "command": "true", "for_each": {"values": ["a", "b"], "as": "host"}})
    parent = int(command("run", "deploy")[0])
    engine.run_all()
    assert [row["id"] for row in history("deploy")] == [parent]
    assert [row["item"] for row in history("--parent", parent)] == ["b", "a"]


def test_wait_says_what_it_waits_for_and_takes_not_needed_for_no_failure(engine, monkeypatch):
    apply(EXTRACT, LOAD | {"waits_for": [{"task": "extract", "ends": "failure"}]})

    def work(_seconds):
        command("run", "extract", "--date", "2026-12-30")
        engine.run_all()

    monkeypatch.setattr(following, "sleep", work)
    waiting, ending = command("run", "load", "--date", "2026-12-30", "--wait")[1].splitlines()
    assert "waits for extract" in waiting
    assert "of load was not needed" in ending


def test_list_and_next_give_business_dates_and_know_a_task_that_starts_when_ready(clock):
    clock.set("2027-01-04 12:00")
    apply(EXTRACT, LOAD | {"start_when_ready": True})
    _headings, extract, load = command("list")[0].splitlines()
    assert " for 2027-01-04 " in extract
    assert load.endswith("when ready")
    first = command("next", "--task", "extract", "--count", 1)[0]
    assert first == "2027-01-05T01:00:00+00:00 for 2027-01-04\n"
    assert "when its waits are met" in command("next", "--task", "load")[1]


@pytest.mark.parametrize(("day_starts", "first"), [("07:00", 2), ("00:00", 1)])
def test_a_backfill_takes_a_bare_date_for_a_business_date(api, clock, day_starts, first):
    apply(EXTRACT | {"day_starts": day_starts})
    expected = [f"2027-01-0{day}T01:00:00" for day in (first, first + 1)]

    def due_times(start, end):
        printed = command("backfill", "extract", "--from", start, "--to", end, "--dry-run")[0]
        return [line[:19] for line in printed.split()]

    assert due_times("2027-01-01", "2027-01-02") == expected
    assert due_times("2027-01-01 00:00", "2027-01-01 01:00") == ["2027-01-01T01:00:00"]
    body = {"start": "2027-01-01", "end": "2027-01-03", "dry_run": True}
    answer = api("POST tasks/extract/backfill", body)
    assert [each[:19] for each in answer["due_times"]] == expected


def test_the_next_run_passes_over_a_skip_and_a_pause(api, clock):
    def next_run():
        (row,) = json.loads(command("list", "--json")[0])
        state = api("GET tasks/extract/state")
        assert row["next_due_at"][:10] == state["next_due_at"][:10] == "2027-01-05"
        day = state["next_run_at"] and state["next_run_at"][:10]
        assert day == (row["next_run_at"] and row["next_run_at"][:10])
        assert f"{day} 01:00" in command("list")[0] if day else "2027" not in command("list")[0]
        return day

    clock.set("2027-01-04 12:00")
    apply(EXTRACT)
    assert next_run() == "2027-01-05"
    command("skip_next", "extract")
    assert next_run() == "2027-01-06"
    command("pause", "extract", "--until", "2027-01-07 12:00")
    assert next_run() == "2027-01-08"
    command("pause", "extract")
    assert next_run() is None
