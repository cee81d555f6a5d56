"""What all gates have in common, shown with the built-in ones and with one that is new."""

from datetime import timedelta

import pytest
from django.utils import timezone

from servers.models import MaintenanceWindow, Server
from tasks.details import Wording
from tasks.engine import controls
from tasks.engine.controls import edits
from tasks.engine.queries import waits_for
from tasks.engine.queue import gates
from tasks.engine.queue.gate import Gate, unadmitted
from tasks.models import Execution, Task
from tests.support.factories import make_task

OTHER_IS_LIVE = Wording("test_other_is_live", "Waits for {name} to be idle.")


class NotBeside(Gate):
    """`not_beside: NAME` holds a task back while that other task has a live execution."""

    name = "not_beside"

    def __init__(self, waiters, now):
        self._busy = set(Execution.objects.live().values_list("task__name", flat=True))

    def blocker(self, waiter):
        other = self.setting(waiter.task)
        return OTHER_IS_LIVE(name=other) if other in self._busy else None

    @classmethod
    def after_endings(cls, ended, admit):
        names = [execution.task.name for execution in ended]
        waiters = unadmitted().filter(blocked_by=cls.name, task__gates__not_beside__in=names)
        admit(list(waiters.values_list("pk", flat=True)))


@pytest.fixture
def new_gate(monkeypatch):
    monkeypatch.setattr(gates, "ADMISSION", [NotBeside, *gates.ADMISSION])


def blocked(execution):
    stored = Execution.objects.get(pk=execution.pk)
    return stored.blocked_by, stored.blocked_since


def events(execution):
    return [str(event.coded_detail) for event in execution.events.all()]


def names(claimed):
    return [execution.task.name for execution in claimed]


def test_the_files_in_the_folder_are_the_gates():
    names = [gate.name for gate in gates.ADMISSION]
    assert names == ["hold", "waits", "skip", "approval", "overlap", "pools"]
    assert [gate.name for gate in gates.TIMED] == ["hold", "approval", "maintenance", "ping"]


@pytest.mark.parametrize(
    ("options", "gate"), [({}, "overlap"), ({"locks": ["disk"], "overlap": "allow"}, "locks")]
)
def test_a_waiter_says_what_blocks_it_and_since_when(engine, clock, options, gate):
    task, launched_at = make_task("load", **options), timezone.now()
    first, second, third = (controls.launch(task, "operator") for _ in range(3))
    assert [blocked(first), blocked(second)] == [(None, None), (gate, launched_at)]
    clock.advance(seconds=60)
    engine.finish(*engine.claim())
    assert [blocked(second), blocked(third)] == [(None, None), (gate, launched_at)]
    controls.stop(third, "operator")
    assert blocked(third) == (None, None)


def test_maintenance_is_noted_as_it_begins_and_ends(engine, clock):
    server, now = Server.objects.create(name="db1", type="ssh"), timezone.now()
    execution = controls.launch(make_task("load", server=server), "operator")
    minute = timedelta(minutes=1)
    MaintenanceWindow.objects.create(
        server=server, starts_at=now + minute, ends_at=now + 3 * minute
    )
    noted = []
    for _ in range(4):
        engine.sweep()
        noted.append(blocked(execution))
        clock.advance(minutes=1)
    assert noted == [(None, None), *[("maintenance", now + minute)] * 2, (None, None)]
    waited, released = events(execution)
    assert waited.startswith("Waits for its server's maintenance to end, at 2027-01-04")
    assert released == "Nothing holds it back any more."


def test_a_waiter_that_version_0_1_0_queued_gets_its_turn(engine):
    task = make_task("load")
    _first, second = (controls.launch(task, "operator") for _ in range(2))
    Execution.objects.update(blocked_by=None, blocked_since=None)
    engine.finish(*engine.claim())
    assert engine.claim() == [second]


@pytest.mark.usefixtures("new_gate")
def test_a_new_gate_blocks_explains_and_releases(engine):
    controls.launch(make_task("backup"), "operator")
    load = controls.launch(make_task("load", gates={"not_beside": "backup"}), "operator")
    (backup,) = engine.claim()
    assert blocked(load)[0] == "not_beside"
    assert waits_for(Execution.objects.all()) == {load.pk: "Waits for backup to be idle."}
    engine.finish(backup)
    assert engine.claim() == [load]
    assert events(load) == ["Waits for backup to be idle.", "Nothing holds it back any more."]


@pytest.mark.usefixtures("new_gate")
def test_what_waits_at_a_new_gate_holds_no_lock(engine):
    controls.launch(make_task("backup"), "operator")
    controls.launch(make_task("load", gates={"not_beside": "backup"}, locks=["disk"]), "operator")
    controls.launch(make_task("tidy", locks=["disk"]), "operator")
    backup, tidy = engine.claim()
    engine.finish(backup)
    assert engine.claim() == []
    engine.finish(tidy)
    assert names(engine.claim()) == ["load"]


@pytest.mark.usefixtures("new_gate")
def test_an_edit_brings_queued_work_before_a_new_gate_and_past_it(engine):
    controls.launch(make_task("backup"), "operator")
    engine.claim()
    controls.launch(make_task("load"), "operator")
    for setting, expected in (({"not_beside": "backup"}, []), (None, ["load"])):
        Task.objects.filter(name="load").update(gates=setting)
        edits.tasks_saved(Task.objects.filter(name="load"))
        assert names(engine.claim()) == expected


@pytest.mark.usefixtures("new_gate")
def test_an_execution_without_gates_asks_none_of_them(engine, monkeypatch):
    for gate in gates.ADMISSION:
        monkeypatch.setattr(gate, "__init__", lambda *_: pytest.fail("A gate was asked."))
    controls.launch(make_task("load"), "operator")
    assert engine.finish(*engine.claim()).status == "ok"
