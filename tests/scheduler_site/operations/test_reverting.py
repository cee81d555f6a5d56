import pytest
from auditlog.models import LogEntry
from django.core.exceptions import PermissionDenied

from scheduler_site import operations
from tasks.errors import Refused
from tasks.models import Task
from tests.support.definitions import command, member, refusal, save
from tests.support.screens import HTMX, words

pytestmark = pytest.mark.django_db

LOAD = {"name": "load", "command": "echo one"}


def stored():
    return Task.objects.get()


@pytest.fixture
def task():
    save(LOAD)
    return save(LOAD | {"command": "echo two", "retries": 3}).task


def test_it_shows_the_difference_and_saves_one_new_revision(task):
    dry = command("revert", "load", "--to", 1, "--dry-run")[0]
    assert {"-command: echo two", "+command: echo one", "-retries: 3"} <= set(dry.splitlines())
    assert stored().revision == 2
    done = command("revert", "load", "--to", 1, "--note", "Broke the night.")[0]
    assert done.endswith("Reverted load to revision 1, as revision 3.\n")
    assert "already. That was done by the command line" in command("revert", "load", "--to", 1)[0]
    assert (stored().revision, stored().config["command"], stored().retries) == (3, "echo one", 0)
    entry = LogEntry.objects.get(additional_data__action="revert")
    assert (entry.changes["to"][1], entry.changes["note"][1]) == ("1", "Broke the night.")


def test_a_revision_that_is_not_stored_is_named(task, api):
    assert "no revision 9 stored. Its newest is 2" in refusal(command, "revert", "load", "--to", 9)
    for to in (0, 10**30):
        assert api.faulty_fields("POST tasks/load/revert", {"to": to}) == ["to"]
    assert "+command: echo one" in api("POST tasks/load/revert", {"to": 1})["diff"]


def test_name_activity_and_secrets_stay():
    key = {"name": "key", "type": "secret"}
    task = save(LOAD | {"parameters": [key | {"value": "old-secret"}]}).task
    today = {"name": "loader", "command": "echo two", "active": False}
    save(today | {"parameters": [key | {"value": "new-secret"}]}, task=task)
    assert "-secret" not in command("revert", "loader", "--to", 1)[0]
    task = stored()
    assert (task.name, task.active, task.config["command"]) == ("loader", False, "echo one")
    assert task.parameters.get().secret == "new-secret"


def test_a_masked_value_is_not_saved_as_the_mask():
    save(LOAD | {"command": "login hunter2hunter2"})
    secret = {"name": "key", "type": "secret", "value": "hunter2hunter2"}
    save(LOAD | {"command": 'login "$key"', "parameters": [secret]})
    assert "has become a secret" in refusal(command, "revert", "load", "--to", 1)


def test_it_needs_the_right_to_edit_and_to_see_what_differs(task):
    with pytest.raises(PermissionDenied):
        operations.revert(member("operator", "default"), task, 1)
    blind = member(["view", "edit"], "default")
    with pytest.raises(Refused, match="may not view"):
        operations.revert(blind, task, 1)
    task = save(LOAD | {"command": "echo two"}).task
    operations.revert(blind, task, 2)
    assert (stored().retries, stored().config["command"]) == (3, "echo two")


def test_a_page_that_showed_another_difference_is_refused(task, admin_client):
    address = f"/tasks/{task.pk}/revisions/1/revert/"
    assert address in admin_client.get(f"/tasks/{task.pk}/revisions/1/").text
    assert "+command: echo one" in words(admin_client.get(address, headers=HTMX))
    save(LOAD | {"command": "echo three"})
    assert admin_client.post(address, {"seen": 2}).context["form"].errors
    assert stored().revision == 3
    for _double_click in range(2):
        assert admin_client.post(address, {"seen": 3}).url == f"/tasks/{task.pk}/"
    assert stored().revision == 4
