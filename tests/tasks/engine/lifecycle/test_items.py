"""`for_each`."""

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from tasks.engine import controls
from tasks.models import Execution, FanOut, Pool, Standing, Tally
from tests.support.factories import make_task

REGIONS = ["north", "south", "east", "west"]


def fan_out(command="true", options=None, **for_each):
    task = make_task("load", command, for_each={"values": REGIONS} | for_each, **options or {})
    return controls.launch(task, "operator")


def item_endings():
    items = Execution.objects.exclude(item=None).order_by("pk")
    return {row.item: row.reason or row.status for row in items}


def test_items_run_at_once_within_their_limit_and_count_as_one_execution(night):
    fan_out(at_once=2, options={"locks": ["db"], "blocking": [make_task("after")]})
    assert night.running() == ["north", "south"]
    assert night.end("south") == ["north", "east"]
    controls.pause([night.last("load").task])
    assert night.end("north") == ["east", "west"]
    night.end("east")
    assert night.end("west") == ["after"]
    night.end("after")
    assert night.ending("load") == "ok"
    assert Tally.objects.get(task__name="load").count == 1
    assert Standing.objects.filter(task__name="load").count() == 1


def test_each_item_has_its_own_retries_and_the_parent_none(night):
    fan_out(values=["north", "south"], options={"retries": 1, "retry_delay": 0})
    night.end("south")
    assert night.end("north", "error") == ["north"]
    assert night.end("north", "error") == []
    parent = night.last("load")
    assert (parent.status, parent.attempt, parent.detail) == ("error", 1, "The item north failed.")


@pytest.mark.parametrize("at_once", [2, None])
def test_after_too_many_failures_the_rest_is_skipped_and_resume_runs_only_that(
    night, engine, at_once
):
    root = fan_out(at_once=at_once, stop_after_failures=1)
    engine.run(*engine.claim())
    north, south = engine.claim(2)
    engine.finish(south, "error")
    engine.finish(north)
    endings = {"north": "ok", "south": "error", "east": "dependency", "west": "dependency"}
    assert (item_endings(), night.ending("load")) == (endings, "error")
    controls.resume(root, "operator")
    for name in ("south", "east", "west"):
        night.end(name)
    assert (night.ending("load"), Execution.objects.filter(item="north").count()) == ("ok", 1)


@pytest.mark.parametrize("how", ["stop", "deactivate"])
def test_items_that_never_ran_leave_no_green_parent(night, how):
    root = fan_out(at_once=1)
    night.running()
    if how == "stop":
        controls.stop(root, "operator")
    else:
        controls.set_active([root.task], False)
    assert night.end("north") == []
    assert (night.ending("load"), len(item_endings())) == ("stopped", 4)


def test_each_item_takes_its_own_share_of_a_pool(night):
    Pool.objects.create(name="warehouse", size=2)
    fan_out(options={"uses": {"warehouse": 1}})
    assert night.running() == ["north", "south"]
    assert night.end("north") == ["south", "east"]


def test_items_come_from_an_output_and_their_outputs_are_collected_across_a_resume(
    night, engine, tmp_path
):
    script = 'printf "files=a b\\nfiles=\\nfiles=c\\nfiles=c\\n" >> "$DUELINE_OUTPUT"'
    listing = make_task("list", script, outputs=["files"])
    load = make_task(
        "load",
        f'test "$file" = c -o -e {tmp_path}/fixed && echo "done=$file$files" >> "$DUELINE_OUTPUT"',
        for_each={"lines_of": "files", "as": "file"},
        parameters=[{"name": "files", "source": "output", "value": "list.files"}],
        outputs=["done"],
    )
    root = controls.launch(make_task("night", members=[listing, load]), "operator")
    engine.run_all()
    assert item_endings() == {"a b": "error", "c": "ok"}
    assert night.last("night").detail == "The item load / a b failed."
    (tmp_path / "fixed").touch()
    controls.resume(root, "operator")
    engine.run_all()
    assert (night.ending("night"), night.last("load").outputs) == ("ok", {"done": "a b\nc"})


@pytest.mark.parametrize(
    ("for_each", "lines", "ending"),
    [
        ({"lines_of": "files"}, "\n \n", "not_needed"),
        ({"lines_of": "files"}, "\n".join(map(str, range(10_001))), "error"),
        ({"servers": "web-*"}, "", "error"),
    ],
    ids=["no lines", "too many", "no server"],
)
def test_no_item_runs_if_there_are_none_or_too_many(night, for_each, lines, ending):
    options = {"parameters": [{"name": "files", "value": lines}], "retries": 1}
    fan_out(values=[], options=options, **for_each)
    assert (night.running(), night.ending("load")) == ([], ending)


def test_an_items_ending_takes_as_many_queries_however_many_items_there_are(night, engine):
    counts = []
    for size in (20, 200):
        values = [f"{size}-{number}" for number in range(size)]
        task = make_task(f"load-{size}", for_each={"values": values, "at_once": 1})
        controls.launch(task, "operator")
        night.end(values[0])
        running = Execution.objects.get(item=values[1])
        with CaptureQueriesContext(connection) as queries:
            engine.finish(running)
        counts.append(len(queries))
    assert counts[0] == counts[1]


@pytest.mark.parametrize("how", ["stop", "late result"])
def test_a_lost_item_keeps_its_tasks_turn_and_locks_after_its_parent_has_ended(night, engine, how):
    root = fan_out(values=["north", "south"], options={"locks": ["db"]})
    night.end("north", "lost", may_be_running=True)
    night.end("south")
    assert night.ending("load") == "error"
    lost = Execution.objects.get(item="north")
    controls.launch(make_task("rival", locks=["db"]), "operator")
    controls.resume(root, "operator")
    assert night.running() == []
    assert night.why("load") == f"Waits for the lost execution {lost.pk}. Stop that one to go on."
    if how == "stop":
        controls.stop(root, "operator")
    else:
        engine.finish(lost, "error")
    assert night.running() == ["rival"]
    assert night.end("rival") == ["north"]


def test_a_lost_item_makes_the_next_due_time_skip(night):
    make_task("load", for_each={"values": ["north"]}, schedules=[{"cron": "* * * * *"}])
    night.at("2027-01-04 00:01:00")
    night.end("north", "lost", may_be_running=True)
    assert (night.at("2027-01-04 00:02:00"), night.ending("load")) == ([], "overlap")


def test_deactivating_skips_all_further_items_at_once(night):
    root = fan_out(values=list(map(str, range(100))), at_once=1)
    night.running()
    controls.set_active([root.task], False)
    with CaptureQueriesContext(connection) as queries:
        night.end("0")
    assert (len(item_endings()), night.last("load").has_failed) == (100, True)
    assert len(queries) < 100


def test_failures_are_counted_only_when_enough_may_have_failed(night):
    fan_out(values=list("abcdefghij"), at_once=1, stop_after_failures=4)
    with CaptureQueriesContext(connection) as queries:
        for name in "abcdef":
            running = night.end(name, "ok" if name in "bc" else "error")
    assert (running, item_endings()["g"]) == ([], "dependency")
    assert sum(query["sql"].startswith("SELECT COUNT(*)") for query in queries) == 2


def test_items_that_were_listed_in_a_failed_transaction_are_forgotten(night, engine):
    fan_out(values=list("abcdefghij"), at_once=1)
    (parent,) = engine.claim()
    with transaction.atomic():
        engine.finish(parent, phase="for_each")
        transaction.set_rollback(True)
    FanOut.objects.update(values=["north"])
    engine.finish(parent, phase="for_each")
    assert night.running() == ["north"]


def test_stopping_the_parent_skips_the_items_that_are_only_queued(night, engine):
    root = fan_out(values=["north", "south"])
    engine.run(*engine.claim())
    (north,) = engine.claim(1)
    controls.stop(root, "operator")
    engine.finish(north, "stopped")
    assert item_endings() == {"north": "stopped", "south": "dependency"}
    assert night.ending("load") == "stopped"
