"""`backfill --missing` runs only what is known not to have succeeded."""

import pytest

from scheduler_site import operations
from tasks.engine import controls
from tasks.engine.controls import backfills, pruning
from tasks.models import Execution, Standing, SystemSettings, Task
from tests.support.clock import at
from tests.support.definitions import command, save
from tests.support.engine import Engine
from tests.support.factories import make_task
from tests.support.screens import words
from tests.support.troubles import NIGHTLY

pytestmark = pytest.mark.django_db

RANGE = ("--from", "2027-01-04", "--to", "2027-01-06")


def play(night, *endings, first_day=4):
    for day, status in enumerate(endings, start=first_day):
        night.at(f"2027-01-{day:02} 02:00")
        night.end("load", status)


def survey(start="2027-01-04 00:00", end="2027-01-09 00:00"):
    found = backfills.survey(Task.objects.get(name="load"), at(start), at(end))
    return [due_at.day for due_at in found.missing], found.succeeded, found.unknown


@pytest.fixture
def prune(monkeypatch, clock):
    monkeypatch.setattr(pruning, "PAUSE", 0)

    def prune():
        clock.advance(seconds=30)
        pruning.prune()
        pruning.tidy()

    return prune


def test_only_the_failed_day_runs_also_after_pruning(night, prune):
    make_task("load", schedules=NIGHTLY, keep=0)
    play(night, "ok", "error", "warning")
    prune()
    assert not Execution.objects.exists()
    assert "3 due times. 2 had succeeded" in command("backfill", "load", *RANGE, "--dry-run")[1]
    stdout, stderr = command("backfill", "load", *RANGE, "--missing", "--note", "Resent.")
    assert stderr == "load: 1 due time. Left out: 2 that had succeeded.\n"
    queued = Execution.objects.get()
    assert (stdout, queued.date.day) == (f"{queued.pk}\n", 5)
    assert queued.events.get(code="noted").values["text"] == "Resent."
    assert command("backfill", "load", *RANGE, "--missing")[0] == stdout
    night.end("load")
    assert command("backfill", "load", *RANGE, "--missing")[0] == ""


def test_a_repeat_does_not_rerun_what_has_just_failed_and_a_full_backfill_is_no_repeat(night):
    make_task("load", schedules=NIGHTLY)
    play(night, "error", "error", "ok")
    first = command("backfill", "load", *RANGE, "--missing")[0]
    night.end("load", "error")
    assert command("backfill", "load", *RANGE, "--missing")[0] == first
    assert len(command("backfill", "load", *RANGE)[0].split()) == 3


def test_skips_stops_and_days_before_the_task_are_missing(night):
    task = make_task("load", schedules=NIGHTLY)
    play(night, "stopped")
    controls.pause([task])
    night.at("2027-01-05 02:00")
    night.at("2027-01-06 02:00")
    assert survey("2027-01-02 00:00") == ([2, 3, 4, 5, 6], 0, 0)
    controls.launch(task, "ana", date=at("2027-01-05 02:00").date())
    night.end("load")
    assert survey("2027-01-02 00:00") == ([2, 3, 4, 6], 1, 0)


def test_what_may_have_run_or_may_yet_is_unknown(night):
    make_task("load", schedules=NIGHTLY)
    night.at("2027-01-04 02:00")
    night.end("load", "lost", may_be_running=True)
    assert night.last("load").admitted
    night.clock.set("2027-01-05 02:01")
    assert survey() == ([], 0, 2)


def test_a_date_that_succeeded_under_an_earlier_schedule_is_unknown(night):
    task = {"name": "load", "command": "true"}
    save(task | {"schedules": NIGHTLY})
    play(night, "ok", "error")
    night.clock.set("2027-01-05 12:00")
    save(task | {"schedules": [{"times": ["03:00"]}]})
    assert survey() == ([5], 0, 1)


@pytest.mark.parametrize(("keep", "known"), [(0, ([], 0, 2)), (10, ([5], 1, 0))])
def test_beyond_the_record_only_stored_executions_tell(night, prune, keep, known):
    make_task("load", schedules=NIGHTLY, keep=keep)
    play(night, "ok", "error")
    night.clock.set("2028-03-01 00:00")
    prune()
    assert not Standing.objects.exists()
    assert survey(end="2027-01-05 12:00") == known


def test_what_was_pruned_before_the_upgrade_is_unknown(night, prune):
    make_task("load", schedules=NIGHTLY, keep=0)
    play(night, "ok", "ok")
    prune()
    Standing.objects.all().delete()
    SystemSettings.objects.update(record_began_at=at("2027-01-05 02:00:10"))
    assert survey() == ([], 0, 2)


def test_only_the_worker_that_failed_runs_it_again(night, shared_keeper):
    other = Engine(shared_keeper, "other")
    task = make_task("load", schedules=NIGHTLY, run_on="every")
    night.clock.set("2027-01-04 02:00")
    night.engine.plan()
    night.engine.finish(*night.engine.claim())
    other.finish(*other.claim(), "error")
    queued = operations.backfill(None, task, at("2027-01-04 00:00"), at("2027-01-04 03:00"), True)
    assert [execution.target for execution in queued] == ["other"]


def test_the_dialog_and_the_route_say_how_many_had_succeeded(night, admin_client, api):
    task = make_task("load", schedules=NIGHTLY)
    play(night, "ok", "error", "ok")
    days = {"start": "2027-01-04T00:00", "end": "2027-01-06T12:00"}
    answer = api("POST tasks/load/backfill", days | {"missing": True, "dry_run": True})
    assert (answer["due_times"], answer["succeeded"]) == (["2027-01-05T02:00:00Z"], 2)
    address = f"/tasks/{task.pk}/backfill/"
    assert admin_client.get(address).context["form"]["missing"].value() is True
    assert "2 of them have succeeded already" in words(admin_client.post(address, days))
    counted = admin_client.post(address, days | {"missing": "on"})
    assert "Left out: 2 that had succeeded." in words(counted)
    form = days | {name: counted.context[name] for name in ("counted", "newest")}
    # Unticking the box asks for another count, and launches nothing yet.
    assert "3 due times" in words(admin_client.post(address, form))
    admin_client.post(address, form | {"missing": "on"})
    assert [row.date.day for row in Execution.objects.live()] == [5]
