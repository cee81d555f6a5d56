from datetime import date, time

import pytest
from django.utils import timezone

from tasks.db.lock import engine_transaction
from tasks.engine import controls
from tasks.engine.controls.forcing import force
from tasks.engine.controls.holds import hold
from tasks.engine.controls.skipping import skip_date, unskip_date
from tasks.engine.lifecycle import transitions
from tasks.engine.queue import drafts
from tasks.errors import Refused
from tasks.models import Attention, DateSkip, Deadline, Execution, Task
from tests.support.engine import Engine
from tests.support.factories import make_task

SUNDAY, MONDAY = date(2027, 1, 3), date(2027, 1, 4)
NIGHTLY = [{"times": ["01:00"]}]


@pytest.fixture
def chain(night):
    """extract, load and mail, each waiting for the one before. Returns load."""
    extract = make_task("extract", schedules=NIGHTLY)
    load = make_task("load", schedules=NIGHTLY, waits_for=[extract], deadline=time(2))
    make_task("mail", schedules=NIGHTLY, waits_for=[load])
    return load


def test_a_skip_ahead_keeps_its_place_and_only_its_date(night, chain):
    assert skip_date(chain, MONDAY, "ana", "No data today.").has_more_to_come
    assert night.at("2027-01-04 01:00") == night.at("2027-01-04 02:01") == ["extract"]
    assert not skip_date(chain, MONDAY, "bo").is_new
    assert night.end("extract") == ["mail"]
    assert night.ending("load") == "not_needed"
    assert night.why("load") == "Skipped for 2027-01-04 by ana: No data today."
    assert Deadline.objects.get().is_met
    assert not Attention.objects.exists()
    night.end("mail")
    night.at("2027-01-05 01:00")
    assert night.end("extract") == ["load"]


def test_a_queued_one_is_skipped_now_whatever_holds_it(night, chain):
    hold(chain, None, "ana")
    night.at("2027-01-04 01:00")
    skip_date(chain, MONDAY, "ana")
    assert night.running() == ["extract", "mail"]


def test_force_skips_one_whose_turn_has_not_come(night, chain):
    skip_date(chain, MONDAY, "ana")
    night.at("2027-01-04 01:00")
    assert night.end("extract", "error") == []
    force(night.last("load"), "ana")
    assert (night.running(), night.ending("load")) == (["mail"], "not_needed")


def test_its_turn_waits_for_no_file_hold_or_pause(night):
    load = make_task("load", schedules=NIGHTLY, waits_for=[{"file": "/nowhere/x"}])
    make_task("mail", waits_for=[load], start_when_ready=True)
    hold(load, None, "ana")
    controls.pause([load])
    skip_date(load, MONDAY, "ana")
    assert night.at("2027-01-04 01:00") == ["mail"]


@pytest.mark.parametrize("retries", [0, 1])
def test_a_failure_is_put_right_and_a_handler_is_not_needed_afterwards(night, retries):
    load = make_task("load", schedules=NIGHTLY, retries=retries)
    make_task("mail", schedules=NIGHTLY, waits_for=[load])
    make_task(
        "fix", schedules=[{"times": ["03:00"]}], waits_for=[{"awaited": load, "ends": "failure"}]
    )
    night.at("2027-01-04 01:00")
    night.end("load", "error")
    skip_date(load, MONDAY, "ana")
    assert night.running() == night.at("2027-01-04 03:00") == ["mail"]
    assert night.ending("load") == night.ending("fix") == "not_needed"
    assert not Attention.objects.exists()


def test_only_the_workers_on_which_it_failed_are_skipped(night, engine):
    west = Engine(engine.keeper, "west")
    load = make_task("load", schedules=NIGHTLY, run_on="every")
    make_task("mail", schedules=NIGHTLY, waits_for=[load])
    night.at("2027-01-04 01:00")
    west.finish(*west.claim(), "error")
    assert night.end("load") == []
    skip_date(load, MONDAY, "ana")
    assert night.running() == ["mail"]
    assert Execution.objects.get(reason="not_needed").target == "west"
    assert not Attention.objects.exists()


def test_a_file_that_failed_is_put_right(night):
    feed = make_task("feed", launch="file")
    now = timezone.now()
    with engine_transaction():
        fields = {"trigger": "file", "variant": "file", "file": "/in/a.csv"}
        transitions.enqueue(drafts.runs(feed, "file:1", now, now, **fields), now)
    controls.launch(make_task("load", waits_for=[feed]), "ana")
    assert night.end("feed", "error") == []
    skip_date(feed, MONDAY, "ana")
    assert night.running() == ["load"]
    assert not Attention.objects.exists()


def test_due_times_that_a_pause_has_skipped_are_all_not_needed(night):
    load = make_task("load", schedules=[{"times": ["01:00", "02:00"]}])
    for name, at in (("early", "01:00"), ("late", "02:00")):
        make_task(name, schedules=[{"times": [at]}], waits_for=[load])
    controls.pause([load])
    assert night.at("2027-01-04 01:00") == night.at("2027-01-04 02:00") == []
    skip_date(load, MONDAY, "ana")
    assert night.running() == ["early", "late"]
    assert not skip_date(load, MONDAY, "bo").is_new


@pytest.mark.parametrize(
    "fields", [{}, {"launch": "file"}, {"schedules": NIGHTLY, "active": False}], ids=str
)
def test_a_task_that_nothing_launches_releases_its_waiters_until_that_is_taken_back(night, fields):
    feed = make_task("feed", **fields)
    wait = {"awaited": feed, "count": 2 if "launch" in fields else 1}
    controls.launch(make_task("load", waits_for=[wait]), "ana")
    skip_date(feed, MONDAY, "ana")
    assert night.last("load").admitted
    unskip_date(feed, MONDAY, "ana")
    assert night.running() == []
    assert not unskip_date(feed, MONDAY, "bo")[1]


def test_a_past_date_that_never_ran_can_be_skipped(night, chain):
    controls.launch(Task.objects.get(name="mail"), "ana", date=SUNDAY)
    assert night.running() == []
    skip_date(chain, SUNDAY, "ana")
    assert night.running() == ["mail"]


def test_a_skip_that_is_taken_back_in_time_leaves_no_trace(night, chain):
    with pytest.raises(Refused, match="load is not skipped for 2027-01-04"):
        unskip_date(chain, MONDAY, "ana")
    skip_date(chain, MONDAY, "ana")
    night.at("2027-01-04 01:00")
    unskip_date(chain, MONDAY, "ana")
    assert night.end("extract") == ["load"]


@pytest.mark.parametrize("mode", ["sequential", "parallel"])
def test_a_workflow_goes_on_past_a_skipped_step_in_order(night, mode):
    a = make_task("a")
    b = make_task("b", waits_for=[a])
    c = make_task("c", waits_for=[b])
    group = make_task("night", members=[a, b, c], config={"mode": mode})
    skip_date(b, MONDAY, "ana")
    controls.launch(group, "ana")
    assert night.running() == ["a"]
    assert night.end("a") == ["c"]
    night.end("c")
    assert night.last("night").has_succeeded


def test_a_failed_step_is_passed_by_a_resume(night):
    a, b = make_task("a"), make_task("b")
    root = controls.launch(make_task("night", members=[a, b]), "ana")
    night.end("a", "error")
    assert skip_date(a, MONDAY, "ana").workflow_ids == [root.pk]
    controls.resume(root, "ana")
    assert night.running() == ["b"]
    night.end("b")
    assert not Attention.objects.exists()


def test_a_cancelled_step_releases_nobody_before_its_turn(night):
    a, b = make_task("a"), make_task("b")
    controls.launch(make_task("night", members=[a, b]), "ana")
    controls.launch(make_task("mail", waits_for=[b]), "ana")
    night.end("a", "error")
    skip_date(b, MONDAY, "ana")
    assert night.running() == []


@pytest.mark.parametrize("kind", [{"members": True}, {"for_each": {"values": ["x"]}}], ids=str)
def test_members_and_items_do_not_run(night, kind):
    kind = {"members": [make_task("member")]} if "members" in kind else kind
    task = make_task("night", schedules=NIGHTLY, **kind)
    skip_date(task, MONDAY, "ana")
    assert night.at("2027-01-04 01:00") == []
    assert Execution.objects.get().is_not_needed


@pytest.mark.parametrize("when", ["ahead", "queued", "retry", "failed", "paused"])
def test_its_dependencies_run_once_and_its_own_work_does_not(night, engine, tmp_path, when):
    log = tmp_path / "log"
    after = make_task("after", f"echo after >> {log}")
    retries = int(when == "retry")
    task = make_task(
        "load", f"echo load >> {log}", schedules=NIGHTLY, blocking=[after], retries=retries
    )
    if when == "ahead":
        skip_date(task, MONDAY, "ana")
    elif when == "paused":
        controls.pause([task])
    night.clock.set("2027-01-04 01:00")
    engine.plan()
    if when in ("retry", "failed"):
        night.end("load", "error")
    hold(task, None, "ana")
    assert skip_date(task, MONDAY, "ana").is_new == (when != "ahead")
    engine.run_all()
    assert (log.read_text(), night.ending("load")) == ("after\n", "not_needed")
    assert not Attention.objects.exclude(kind="paused").exists()


def test_skipping_again_ends_the_retry_of_what_had_started(night):
    task = make_task("load", schedules=[{"times": ["01:00", "05:00"]}], retries=1, retry_delay=60)
    night.at("2027-01-04 01:00")
    assert skip_date(task, MONDAY, "ana").running_ids
    night.end("load", "error")
    assert skip_date(task, MONDAY, "ben").is_new
    assert night.ending("load") == "not_needed"
    assert not skip_date(task, MONDAY, "ana").is_new


def test_a_workflow_whose_dependency_failed_is_given_up_and_nothing_runs_again(night):
    task = make_task("load", schedules=NIGHTLY, blocking=[make_task("after")])
    night.at("2027-01-04 01:00")
    night.end("load")
    night.end("after", "error")
    assert skip_date(task, MONDAY, "ana").given_up
    assert (night.running(), night.ending("load")) == ([], "not_needed")


def test_a_reader_of_its_output_fails(night, engine):
    extract = make_task("extract", outputs=["rows"])
    rows = {"name": "rows", "source": "output", "value": "extract.rows"}
    controls.launch(make_task("load", waits_for=[extract], parameters=[rows]), "ana")
    skip_date(extract, MONDAY, "ana")
    engine.run_all()
    assert night.ending("load") == "error"


def test_a_date_that_is_running_or_done_is_refused(night):
    task = make_task("load", schedules=NIGHTLY)
    night.at("2027-01-04 01:00")
    with pytest.raises(Refused, match="has started, so it cannot be skipped"):
        skip_date(task, MONDAY, "ana")
    night.end("load")
    with pytest.raises(Refused, match="load is done for 2027-01-04"):
        skip_date(task, MONDAY, "ana")
    assert not task.dateskips.exists()


def test_a_held_resume_on_a_skipped_date_takes_no_lock(night):
    load = make_task("load", schedules=NIGHTLY, locks=["disk"], blocking=[make_task("mail")])
    night.at("2027-01-04 01:00")
    night.end("load")
    night.end("mail", "error")
    DateSkip.objects.create(task=load, date=MONDAY, by="ana", at=timezone.now())
    Task.objects.filter(pk=load.pk).update(last_skipped_date=MONDAY)
    hold(load, None, "ana")
    controls.resume(night.last("load"), "ana")
    resumed = night.last("load")
    assert (resumed.blocked_by, resumed.admitted) == ("hold", False)
