import pytest
from django.contrib.auth.models import Group, User

from calendars.models import Calendar
from servers.models import Server
from tasks.models import Project, Property, Role, SqlMaintain, SystemSettings
from tests.support.screens import words

STALE = "Someone else has changed"
BOX = {"name": "box", "type": "ssh", "host": "127.0.0.1", "user": "batch", "password": "word"}
#: The address, the model, a valid form, and a field with two more values for it.
FORMS = [
    ("/servers/{}/", Server, BOX, "user", "first", "second"),
    ("/servers/{}/", Server, BOX, "password", "first", "second"),
    ("/calendars/{}/edit/", Calendar, {"name": "office"}, "description", "first", "second"),
    ("/properties/{}/", Property, {"key": "pin", "secret": True}, "value", "first", "second"),
    ("/maintains/{}/", SqlMaintain, {"name": "count"}, "sql", "SELECT 1", "SELECT 2"),
    ("/projects/{}/", Project, {"name": "pay"}, "description", "first", "second"),
    ("/roles/{}/", Role, {"name": "launcher"}, "name", "first", "second"),
    ("/groups/{}/", Group, {"name": "night"}, "name", "first", "second"),
    ("/users/{}/", User, {"username": "operator"}, "last_name", "first", "second"),
]


def opened(client, address):
    return {"seen": client.get(address).context["form"]["seen"].value()}


@pytest.mark.parametrize(("address", "model", "valid", "field", "first", "second"), FORMS)
def test_a_second_editor_is_told_and_overwrites_nothing(
    admin_client, address, model, valid, field, first, second
):
    row = model.objects.create(**valid)
    address = address.format(row.pk)
    form = valid | opened(admin_client, address)
    assert admin_client.post(address, form | {field: first}).status_code == 302
    refused = admin_client.post(address, form | {field: second})
    assert STALE in words(refused)
    assert form["seen"] in refused.text
    row.refresh_from_db()
    assert getattr(row, field) == first

    admin_client.post(address, form | opened(admin_client, address) | {field: second})
    row.refresh_from_db()
    assert getattr(row, field) == second


def test_a_member_who_joined_on_another_page_is_not_dropped(admin_client, admin_user):
    group = Group.objects.create(name="night")
    form = {"name": "nights"} | opened(admin_client, f"/groups/{group.pk}/")
    admin_user.groups.add(group)
    assert STALE in words(admin_client.post(f"/groups/{group.pk}/", form))
    assert group.user_set.exists()


def test_only_what_the_form_shows_counts_as_a_change(admin_client):
    form = {"timeout": "1h", "keep": 5, "run_as": "admin", "slot_wait": "none"}
    form |= opened(admin_client, "/settings/")
    admin_client.post("/workers/standby/")
    assert admin_client.post("/settings/", form).status_code == 302
    assert STALE in words(admin_client.post("/settings/", form | {"keep": 6}))
    system = SystemSettings.load()
    assert (system.keep, system.standby) == (5, True)


def test_a_default_report_that_was_changed_meanwhile_keeps_what_was_typed(admin_client):
    project = Project.objects.get()
    form = {"type": "broadcast", "when": "error", "users": "admin"}
    admin_client.post(f"/projects/{project.pk}/reports/add/", form)
    address = f"/projects/{project.pk}/reports/{project.default_reports.get().pk}/"
    admin_client.post(address, form | {"title": "first"})
    refused = admin_client.post(address, form | {"title": "second"})
    assert STALE in words(refused)
    assert 'value="second"' in refused.text
    assert project.default_reports.get().title == "first"
