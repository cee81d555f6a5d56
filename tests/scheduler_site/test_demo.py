"""Loading the demo night. tests/test_install.py plays it on real workers."""

from datetime import date, timedelta

import pytest
from auditlog.models import LogEntry
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from scheduler_site import operations
from scheduler_site.definitions.apply import export_document
from scheduler_site.definitions.save import change_task
from scheduler_site.demo import AlreadyPlayed, load_examples, loading, next_step, start_night
from tasks.errors import Refused
from tasks.models import Execution, Project, Schedule, Task
from tasks.outlook.day import day_for
from tests.support.definitions import apply

MONDAY = date(2027, 1, 4)


@pytest.fixture(autouse=True)
def home(db, clock, settings, tmp_path):
    settings.DUELINE_HOME = tmp_path / 'a "home": #1 $HOME'
    settings.DUELINE_HOME.mkdir()
    clock.set("2027-01-04 10:00:20")
    return settings.DUELINE_HOME


def latest(name):
    return Execution.objects.without_items().filter(task__name=f"demo-{name}").latest("pk")


def until_it_fails(engine, clock):
    clock.advance(seconds=5)
    engine.plan()
    while claimed := engine.claim():
        for execution in claimed:
            if execution.item:
                engine.finish(execution, "error" if execution.item == "harbour" else "ok")
            elif execution.task.name in ("demo-count-cash", "demo-book-refunds"):
                engine.run(execution)
            else:
                outputs = {"refunds": "0"} if execution.task.name == "demo-close-tills" else {}
                engine.finish(execution, outputs=outputs)


@pytest.mark.parametrize(
    ("zone", "moment", "day"),
    [
        ("UTC", "2027-01-02 23:59:58", "2027-01-03"),
        ("UTC", "2027-12-24 23:57", "2027-12-24"),
        ("Pacific/Kiritimati", "2027-01-04 09:58", "2027-01-04"),
        # Three minutes before the clocks go forward, and before they go back.
        ("Europe/Madrid", "2027-03-28 00:57", "2027-03-28"),
        ("Europe/Madrid", "2027-10-31 00:57", "2027-10-31"),
    ],
)
def test_at_any_hour_the_night_is_on_one_date_with_its_deadline_ahead(
    engine, clock, settings, zone, moment, day
):
    settings.TIME_ZONE = zone
    clock.set(moment)
    assert start_night().isoformat() == day
    assert not Execution.objects.exists()

    predicted = day_for(None, day)
    assert predicted.verdict.startswith("0 of 9 done; ")
    assert predicted.as_json()["critical_path"][-1] == "demo-pay-suppliers"
    for row in predicted.deadlines:
        assert timedelta(minutes=5) <= row.deadline.at - timezone.now() <= timedelta(minutes=6.1)
    until_it_fails(engine, clock)
    clock.advance(hours=1)
    present = day_for(None)
    assert (present.date.isoformat(), present.total) == (day, 9)
    assert "demo-pay-suppliers has missed" in present.verdict
    assert present.verdict.endswith("because demo-count-cash failed.")
    assert "Press Resume" in next_step(present)


def test_whoever_loads_and_repairs_it_may_approve_unless_they_edit_it(engine, clock, admin_user):
    start_night(admin_user)
    assert LogEntry.objects.get(additional_data__action="load").actor == admin_user
    assert list(User.objects.all()) == [admin_user]
    assert "Watch demo-count-cash" in next_step(day_for(None))
    until_it_fails(engine, clock)
    operations.force(admin_user, latest("load-statement"))
    operations.resume(admin_user, latest("count-cash"), {"tolerance": "10"})
    engine.run(*[each for each in engine.claim() if each.task.name == "demo-count-cash"])
    engine.finish(latest("load-statement"))
    engine.finish(*engine.claim())
    assert "will ask for an approval" in next_step(day_for(None))
    while claimed := engine.claim():
        engine.finish(*claimed)

    payment = latest("pay-suppliers")
    assert "Press Approve" in next_step(day_for(None))
    assert not operations.approval_request(admin_user, payment).refusal
    change_task(payment.task, {"command": "echo more"}, admin_user)
    with pytest.raises(PermissionDenied, match="last changed what it runs"):
        operations.approve(admin_user, payment)
    operations.reject(admin_user, payment)
    assert "left its script" in next_step(day_for(None))


def test_a_date_has_one_night_and_the_next_date_gets_another(engine, clock, admin_user):
    assert load_examples()
    until_it_fails(engine, clock)
    before = export_document(), Execution.objects.count()
    clock.advance(hours=1)
    with pytest.raises(AlreadyPlayed, match="2027-01-04 is there already"):
        start_night()
    assert not load_examples()
    assert (export_document(), Execution.objects.count()) == before

    clock.set("2027-01-05 08:00")
    assert start_night() == date(2027, 1, 5)
    until_it_fails(engine, clock)
    assert "demo-pay-suppliers may miss 08:06, because demo-count-cash" in day_for(None).verdict
    # No worker has judged Monday's deadline yet, and the new one must not replace it.
    assert "of 9 done; demo-pay-suppliers has missed 10:06" in day_for(None, MONDAY).verdict
    assert latest("pay-suppliers").task.gates["approval"]["by"] == ["admin"]
    clock.advance(days=1)
    assert start_night() == date(2027, 1, 6)


def test_tasks_that_were_edited_get_no_further_night(clock):
    start_night()
    change_task(Task.objects.get(name="demo-pay-suppliers"), {"command": "./pay.sh"}, None)
    before = export_document()
    clock.advance(days=1)

    with pytest.raises(Refused, match="were edited"):
        start_night()
    assert export_document() == before


def test_once_its_tasks_are_deleted_it_plays_again_on_the_same_date(engine, clock, home):
    start_night()
    until_it_fails(engine, clock)
    statement = home / "demo" / "bank-2027-01-04.csv"
    statement.parent.mkdir(parents=True)
    statement.touch()
    operations.delete(None, Task.objects.all())
    clock.advance(hours=1)

    assert start_night() == MONDAY
    assert not statement.exists()
    assert day_for(None).verdict.startswith("0 of 9 done; demo-pay-suppliers should make 11:06")


def test_the_bank_writes_into_the_home_whatever_its_name(engine, home):
    start_night()
    bank = Task.objects.get(name="demo-bank")
    change_task(bank, {"command": bank.config["command"].replace("sleep 30", "")}, None)
    operations.launch(None, bank)
    engine.run_all()

    assert (home / "demo" / "bank-2027-01-04.csv").read_text().startswith("airport,")


def test_it_leaves_the_examples_of_the_last_release_alone():
    old = {"name": "shop-post-ledger", "project": "examples", "command": "true"}
    apply(old, projects=[{"name": "examples", "worker_host": True}])

    assert load_examples()
    assert export_document()["tasks"][-1] == old


def test_a_task_that_has_one_of_its_names_is_neither_changed_nor_launched():
    apply({"name": "demo-bank", "command": "./transfer.sh"})
    before = export_document()

    with pytest.raises(Refused, match="your own tasks: demo-bank"):
        start_night()
    assert (export_document(), Execution.objects.count()) == (before, 0)


def test_a_project_of_its_name_gets_no_grant():
    Project.objects.create(name="demo-shop")

    with pytest.raises(Refused, match="does not fit this home"):
        start_night()
    assert not Task.objects.exists()


def test_a_host_that_saves_it_slowly_still_gets_its_night(clock, monkeypatch):
    def slowly(*arguments, apply=loading.apply_document):
        clock.advance(seconds=5)
        return apply(*arguments)

    monkeypatch.setattr(loading, "apply_document", slowly)
    start_night()

    assert Schedule.objects.filter(next_due_at__gt=timezone.now()).count() == 5


def test_only_an_administrator_loads_it():
    with pytest.raises(PermissionDenied):
        load_examples(User.objects.create_user("editor"))
