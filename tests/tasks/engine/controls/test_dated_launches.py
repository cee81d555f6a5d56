"""Launches for a business date. The clock starts on Monday 4 January 2027."""

from datetime import date, time

import pytest
from django.core.exceptions import ValidationError

from tasks.engine import controls
from tasks.engine.controls import backfills, pruning
from tasks.errors import Refused
from tasks.models import Execution, Standing
from tests.support.clock import at
from tests.support.definitions import save
from tests.support.factories import make_task

MONDAY, TUESDAY, SATURDAY = date(2027, 1, 4), date(2027, 1, 5), date(2027, 1, 9)


@pytest.fixture(autouse=True)
def monday_noon(engine, clock):
    clock.set("2027-01-04 12:00")


def by_region(*schedules, **keys):
    parameters = [{"name": name, "source": "variable", "value": "-"} for name in ("region", "mode")]
    task = {"name": "load", "command": "true", "overlap": "allow", "parameters": parameters}
    rules = [rule | {"parameters": {"region": region}} for rule, region in schedules]
    return save(task | {"schedules": rules, "day_starts": "07:00"} | keys).task


@pytest.mark.parametrize(
    ("now", "day", "due", "variant", "purpose"),
    [
        ("01-11 09:15", MONDAY, "01-05 02:00", None, "repair"),
        ("01-05 01:00", MONDAY, "01-04 18:00", None, "repair"),
        ("01-05 09:15", TUESDAY, "01-05 09:15", "hand", None),
        ("01-11 03:15", SATURDAY, "01-10 03:15", "hand", "repair"),
        ("01-04 19:00", TUESDAY, "01-05 19:00", "hand", "repair"),
    ],
)
def test_it_takes_the_last_due_time_that_has_passed(clock, now, day, due, variant, purpose):
    task = by_region(({"times": ["18:00", "02:00"], "weekdays": "mon-fri"}, "north"))
    clock.set(f"2027-{now}")
    launched = controls.launch(task, "ana", date=day)
    assert (launched.business_date, launched.due_at) == (day, at(f"2027-{due}"))
    assert (launched.variant, launched.purpose) == (variant, purpose)
    assert launched.given == ({} if variant else {"region": "north"})


def test_a_launch_ahead_of_a_due_time_does_not_stand_for_it(engine, clock):
    task = by_region(({"times": ["12:00"]}, "north"))
    controls.launch(task, "ana", {"region": "north"}, date=TUESDAY)
    clock.set("2027-01-05 12:00:30")
    engine.plan()
    for execution in engine.claim():
        engine.finish(execution)
    assert sorted(task.standings.values_list("variant", flat=True)) == ["", "hand"]


@pytest.mark.parametrize(
    "given",
    [
        {"date": date(202, 1, 4)},
        {"date": date(2207, 1, 4)},
        {"date": MONDAY, "due_at": at("2027-01-04")},
    ],
)
def test_an_absurd_date_and_one_with_a_due_time_are_refused(given):
    with pytest.raises(ValidationError) as refusal:
        controls.launch(make_task("load"), "ana", **given)
    assert list(refusal.value.message_dict) == ["date"]
    assert not Execution.objects.exists()


def test_runs_that_share_a_due_time_get_the_same_variants_however_launched(engine, clock):
    daily = {"times": ["18:00"]}
    task = by_region((daily | {"weekdays": "tue"}, "east"), (daily, "north"), (daily, "south"))

    def variants(executions):
        return {row.given["region"]: row.variant for row in executions}

    clock.set("2027-01-04 18:00")
    engine.plan()
    planned = [engine.finish(execution, "error") for execution in engine.claim()]
    assert variants(planned) == {"north": None, "south": "2"}
    again = backfills.backfill(task, at("2027-01-04"), at("2027-01-05"), "ana")
    assert variants(again) == variants(planned)
    assert controls.launch(task, "ana", {"region": "south"}, date=MONDAY).variant == "2"
    clock.set("2027-01-05 18:00")
    engine.plan()
    tuesday = task.executions.filter(business_date=TUESDAY)
    assert variants(tuesday) == {"east": None, "north": "2", "south": "3"}


def test_the_planner_does_not_run_again_what_was_launched_during_an_outage(engine, clock):
    daily = {"times": ["18:00"]}
    task = by_region((daily, "north"), (daily, "south"), missed="all")
    clock.set("2027-01-06 09:00")
    controls.launch(task, "ana", {"mode": "careful"}, date=MONDAY)
    engine.plan()
    runs = sorted((row.date.day, row.given["region"]) for row in task.executions.all())
    assert runs == [(4, "north"), (4, "south"), (5, "north"), (5, "south")]


def test_it_puts_the_failed_due_time_right_and_resume_knows_of_it(engine, clock):
    task = by_region(({"times": ["18:00"]}, "north"))
    clock.set("2027-01-04 18:00")
    engine.plan()
    failed = engine.finish(*engine.claim(), "error")
    clock.set("2027-01-05 09:00")
    controls.launch(task, "ana", date=MONDAY)
    engine.finish(*engine.claim())
    assert Standing.objects.get().outcome == "succeeded"
    with pytest.raises(Refused, match="nothing to resume"):
        controls.resume(failed, "ana")


def test_a_key_holds_for_one_date_even_after_pruning(engine, clock, monkeypatch):
    monkeypatch.setattr(pruning, "PAUSE", 0)
    task = by_region(({"times": ["18:00"]}, "north"), log="failures")
    clock.set("2027-01-06 09:00")
    first = controls.launch(task, "ana", request_key="k", date=MONDAY)
    engine.finish(*engine.claim())
    for is_pruned in (False, True):
        again = controls.launch(task, "ana", request_key="k", date=MONDAY)
        assert (again.pk, again.date, again.is_pruned) == (first.pk, MONDAY, is_pruned)
        with pytest.raises(Refused, match="for the date 2027-01-04"):
            controls.launch(task, "ana", request_key="k", date=TUESDAY)
        with pytest.raises(Refused, match="for the date 2027-01-04"):
            controls.launch(task, "ana", {"region": "north"}, request_key="k")
        with pytest.raises(Refused, match="other values"):
            controls.launch(task, "ana", {"region": "south"}, request_key="k", date=MONDAY)
        clock.advance(minutes=1)
        pruning.prune()


def test_an_item_is_not_run_again_alone(engine):
    parent = controls.launch(make_task("load", for_each={"values": ["a"]}), "ana")
    engine.finish(*engine.claim(), phase="for_each")
    item = engine.finish(*engine.claim(), "error")
    with pytest.raises(Refused, match=f"Resume execution {parent.pk}"):
        controls.run_again(item, "ana")


def test_what_was_not_needed_is_resumed_only_if_a_dependency_failed(engine):
    task = make_task("load", blocking=[make_task("publish")], day_starts=time(7))
    for status in ("ok", "error"):
        root = controls.launch(task, "ana")
        engine.finish(*engine.claim(), "skipped", phase="only_if")
        engine.finish(*engine.claim(), status)
        if status == "ok":
            with pytest.raises(Refused, match="was not needed"):
                controls.resume(root, "ana")
    assert controls.resume(root, "ana").resumed_from_id == root.pk
