import pytest
from django.db import OperationalError

from tasks.engine import controls, specs
from tasks.engine.controls import attempts
from tasks.engine.lifecycle import outcomes
from tasks.models import Execution, Task
from tasks.worker.dispatcher import Dispatcher
from tasks.worker.slots import Slots
from tasks.worker.writer import Writer
from tests.support.definitions import save
from tests.support.factories import make_task
from tests.support.parts import wait_for


@pytest.fixture
def dispatch(engine):
    """One pass, and then the storing of what it started. Gives each task's status and attempts."""
    writer = Writer()
    slots = Slots(engine.registration, engine.keeper, writer)
    dispatcher = Dispatcher(engine.worker, slots, writer)

    def dispatch():
        dispatcher.dispatch()
        wait_for(lambda: not slots.runs())
        writer.write()
        return {row.task.name: (row.status, row.attempt) for row in Execution.objects.all()}

    return dispatch


def launch(*names):
    for name in names:
        controls.launch(make_task(name), "operator")


def test_what_was_claimed_before_a_database_error_is_started_by_the_next_pass(
    dispatch, monkeypatch
):
    def fail(_):
        raise OperationalError("gone")

    launch("task")
    with monkeypatch.context() as patch, pytest.raises(OperationalError):  # noqa: PT012
        patch.setattr(attempts, "load_specs", fail)
        dispatch()
    assert dispatch() == {"task": ("ok", 1)}


def test_an_edit_just_after_the_claim_changes_the_steps_with_the_type(dispatch, monkeypatch):
    load = specs.load

    def edit_first(task_ids):
        monkeypatch.setattr(attempts, "load_specs", load)
        save({"name": "night", "group": {"members": ["member"]}})
        return load(task_ids)

    make_task("member")
    launch("night")
    monkeypatch.setattr(attempts, "load_specs", edit_first)
    assert dispatch() == {"night": ("waiting", 1), "member": ("queued", 0)}


def test_a_task_that_cannot_be_prepared_holds_up_no_other(dispatch):
    launch("broken", "sound")
    Task.objects.filter(name="broken").update(time_zone="Mars/Olympus")
    assert dispatch() == {"broken": ("error", 1), "sound": ("ok", 1)}


def test_a_result_that_cannot_be_stored_loses_only_its_own_values(dispatch, monkeypatch):
    launch("odd", "sound")
    take = outcomes.copy_result

    def refuse_one(execution, result):
        if (execution.task.name, result.exit_code) == ("odd", 0):
            raise ValueError("does not fit")
        take(execution, result)

    monkeypatch.setattr(outcomes, "copy_result", refuse_one)
    assert dispatch() == {"odd": ("ok", 1), "sound": ("ok", 1)}
    assert dict(Execution.objects.values_list("task__name", "detail")) == {
        "odd": "What it returned could not be stored: ValueError.",
        "sound": "",
    }
