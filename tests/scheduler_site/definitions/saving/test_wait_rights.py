import pytest
from django.core.exceptions import PermissionDenied

from scheduler_site import operations
from scheduler_site.definitions.save import change_task
from scheduler_site.definitions.task.export import task_definition
from scheduler_site.definitions.task.visibility import visible_definition
from tasks.models import Membership, Project, Role, Task
from tests.support.definitions import apply, member, problems, save

LOAD = {"name": "load", "project": "ledger", "command": "true", "server": "db1"}
READS = {"parameters": [{"name": "sum", "source": "output", "value": "payroll.total"}]}


@pytest.fixture(autouse=True)
def projects(db):
    ssh = {"type": "ssh", "host": "db.example.com", "user": "batch", "password": "hush"}
    apply(
        {"name": "payroll", "project": "staff", "command": "true", "outputs": ["total"]},
        LOAD | {"name": "close"},
        servers=[ssh | {"name": "db1"}, ssh | {"name": "db2"}],
        projects=[{"name": "ledger", "servers": ["db1"]}, {"name": "staff", "unrestricted": True}],
    )


@pytest.fixture
def editor():
    return member("editor", "ledger")


def named(name):
    return Task.objects.get(name=name)


def test_waiting_needs_the_right_to_view_and_reading_the_right_to_view_output(editor):
    waiter = LOAD | {"waits_for": ["payroll"]}
    assert set(problems(waiter | READS, editor).values()) == {"There is no task named “payroll”."}
    role, staff = Role.objects.create(name="glance"), Project.objects.get(name="staff")
    Membership.objects.create(user=editor, role=role, project=staff)
    assert save(waiter, editor).created
    assert "right to view the output" in problems(waiter | READS, editor)["parameters[0].value"]
    Role.objects.filter(pk=role.pk).update(can_view_output=True)
    assert save(waiter | READS, editor).changed


def test_what_names_a_hidden_task_is_not_shown_and_survives_an_edit(editor):
    waits = ["payroll", "close", {"any": ["close", {"task": "payroll", "ends": "any"}]}]
    hidden = READS | {"waits_for": waits, "only_if": [{"task_succeeded": "payroll"}]}
    load = save(LOAD | hidden | {"wait_until": "2h"}).task
    shown = visible_definition(load, editor)
    assert "payroll" not in str(shown)
    assert not save(shown, editor).changed
    save(shown | {"waits_for": [], "retries": 1}, editor)
    assert task_definition(load).items() >= (hidden | {"waits_for": waits[::2]}).items()
    assert "no task named" in problems(shown | READS, editor)["parameters[0].value"]


def test_a_hidden_output_cannot_be_carried_into_another_project(editor):
    load = save(LOAD | READS | {"waits_for": ["payroll"]}).task
    apply(projects=[{"name": "mine", "unrestricted": True}])
    moved = visible_definition(load, member("editor", "mine")) | {"project": "mine"}
    assert "right to view the output" in problems(moved, editor)["parameters[0].value"]


def test_a_refusal_names_no_hidden_task(editor):
    save(LOAD)
    change_task(named("payroll"), {"waits_for": ["load"]}, None)
    change_task(named("close"), {"waits_for": ["payroll"]}, None)
    assert problems(LOAD | {"waits_for": ["close"]}, editor) == {
        "waits_for[0]": "This makes a cycle: load → close → (a hidden task) → load."
    }


def test_an_editor_sees_a_wait_for_a_deleted_task_and_can_remove_it(editor):
    load = save(LOAD | {"waits_for": ["close"]}).task
    operations.delete(None, [named("close")])
    assert visible_definition(load, editor)["waits_for"] == ["close"]
    assert not save(LOAD, editor).task.waits.exists()


def test_the_right_to_schedule_covers_the_start_of_the_day_but_no_wait():
    load, user = (
        save(LOAD | {"waits_for": ["close", "payroll"]}).task,
        member(["schedule"], "ledger"),
    )
    operations.delete(None, [named("close")])
    save(LOAD | {"name": "close"})
    assert change_task(load, {"day_starts": "07:00"}, user).changed
    with pytest.raises(PermissionDenied):
        change_task(load, {"waits_for": None}, user)


def test_a_file_wait_needs_the_grant_of_its_host_and_items_on_servers_need_none(editor):
    assert (
        "own host" in problems(LOAD | {"waits_for": [{"file": "/a"}]}, editor)["waits_for[0].file"]
    )
    elsewhere = LOAD | {"waits_for": [{"file": "/a", "server": "db2"}]}
    assert "no server named" in problems(elsewhere, editor)["waits_for[0].server"]
    assert "db2" in problems(elsewhere)["waits_for[0].server"]
    assert save(LOAD | {"server": None, "for_each": {"servers": "db*"}}, editor).created
